#include "worker/registry.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace opcliff {
namespace {

Json described_device() {
  return Json::parse(R"({"accelerator": false, "varied": [], "hunts_variants": true,
      "platforms": ["linux", "darwin"], "scalars_as_vectors": false, "dtypes": {}, "projects": {},
      "precisions": ["fp32"], "only_converts_on": [], "unpacked_on": [],
      "packages": {"fp32": {"extra": "", "missing": [], "cacheable": true, "versions": {},
                            "environment": "", "python": ""}}})");
}

std::vector<Backend> backends_with(const Json& devices, const char* platform = "linux") {
  Json runtime = Json::parse(R"({"key": "r", "title": "R", "pack": 32, "exports": true,
      "takes_integers": false, "has_autograd": false, "keeps_state": true, "artifact": "",
      "maps_inputs": false, "options": {}})");
  runtime["devices"] = devices;
  return backends_in({{"python", "3"},
                      {"platform", platform},
                      {"variables", Json::array({"R_*"})},
                      {"runtimes", Json::array({runtime})}},
                     {.python = "usual"});
}

TEST(Registry, ADeviceIsUnpackedOnlyOnThePlatformsThatItNames) {
  Json devices = {{"cpu", described_device()}, {"gpu", described_device()}};
  devices["gpu"]["unpacked_on"].push_back("darwin");
  const auto packs_on = [&](const char* platform) {
    std::vector<int> packs;
    for (const Backend& backend : backends_with(devices, platform)) packs.push_back(backend.pack);
    return packs;
  };
  EXPECT_THAT(packs_on("linux"), testing::ElementsAre(32, 32));
  EXPECT_THAT(packs_on("darwin"), testing::ElementsAre(32, 1));
}

TEST(Registry, ABackendHasTheVariablesOfTheDescription) {
  EXPECT_THAT(backends_with({{"cpu", described_device()}})[0].variables,
              testing::ElementsAre("R_*"));
}

TEST(Registry, AnOptionThatKeepsFloat64HoldsResultsToIt) {
  Json devices = {{"cpu", described_device()}};
  devices["cpu"]["dtypes"]["float64"].push_back("float32");
  Backend usual = backends_with(devices)[0];
  usual.options = {{.name = "wide", .value = "no", .default_value = "no", .keeps_float64 = true}};
  const Backend wide = with_option(usual, "wide", "yes");
  EXPECT_EQ(usual.rules.working(Dtype::float64), Dtype::float32);
  EXPECT_EQ(wide.rules.working(Dtype::float64), Dtype::float64);
  EXPECT_EQ(with_option(wide, "wide", "no").rules.working(Dtype::float64), Dtype::float32);
}

TEST(Registry, APlainNameFindsTheRuntimesOwnEnvironment) {
  Json devices = {{"cpu", described_device()}};
  Json& packages = devices["cpu"]["packages"]["fp32"];
  packages["environment"] = "r";
  packages["missing"].push_back("r-torch");
  EXPECT_EQ(backends_with(devices)[0].problem, "r-torch is not installed; run `opcliff install r`");
  packages["missing"].clear();
  packages["python"] = "own";
  const Backend made = backends_with(devices)[0];
  EXPECT_EQ(made.name + " " + made.python + made.problem, "r_cpu_fp32 own");
}

}  // namespace
}  // namespace opcliff
