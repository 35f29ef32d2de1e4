#include <fmt/format.h>

#include "cli/commands.h"
#include "report/terminal.h"
#include "session/model_pieces.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct HarvestFlags {
  ModelOptions model;
  std::string output;

  explicit HarvestFlags(const Flags& flags) {
    add_flags(flags, model);
    flags.required("--output", output, "FILE", "The suite to write");
  }
};

int harvest_model(const HarvestFlags& given) {
  refuse_overwriting(given.model.files(), {{"--output", given.output}});
  Session session;
  const auto [cases, steps] = cut_model(session, given.model.path, given.model.inputs);
  save_suite(given.output, cases, given.model.files());
  const auto pairs = std::ranges::count_if(cases, [](const Case& c) { return c.steps.size() > 1; });
  print(stdout,
        fmt::format("{} and {}, from {}\nnext: opcliff run {} --backends onnx_cpu_fp32\n",
                    plural(std::ssize(cases) - pairs, "distinct operator"), plural(pairs, "pair"),
                    plural(steps, "step"), shell_quote(given.output)));
  return 0;
}

}  // namespace

Action define_harvest(const Flags& flags) {
  return [given = std::make_shared<HarvestFlags>(flags)] { return harvest_model(*given); };
}

}  // namespace opcliff
