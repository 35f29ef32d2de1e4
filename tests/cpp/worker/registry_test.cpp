#include "worker/registry.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace opcliff {
namespace {

TEST(Registry, ADeviceIsUnpackedOnlyOnThePlatformsThatItNames) {
  Json runtime = Json::parse(R"({"key": "r", "title": "R", "extra": "", "pack": 32, "missing": [],
      "exports": true, "takes_integers": false, "has_torch_tensors": false,
      "keeps_state": true, "artifact": "",
      "maps_inputs": false, "cacheable": true, "versions": {}, "options": {}})");
  Json device = Json::parse(R"({"accelerator": false, "varied": [], "hunts_variants": true,
      "platforms": ["linux", "darwin"], "scalars_as_vectors": false, "dtypes": {},
      "precisions": ["fp32"], "only_converts_on": [], "unpacked_on": ["darwin"]})");
  runtime["devices"]["gpu"] = device;
  device["unpacked_on"].clear();
  runtime["devices"]["cpu"] = device;
  const auto packs_on = [&](const char* platform) {
    const Json description = {
        {"python", "3"}, {"platform", platform}, {"runtimes", Json::array({runtime})}};
    std::vector<int> packs;
    for (const Backend& backend : backends_in(description, {})) packs.push_back(backend.pack);
    return packs;
  };
  EXPECT_THAT(packs_on("linux"), testing::ElementsAre(32, 32));
  EXPECT_THAT(packs_on("darwin"), testing::ElementsAre(1, 32));
}

}  // namespace
}  // namespace opcliff
