#include "model/handover.h"

#include <fmt/format.h>

#include "support/text.h"

namespace opcliff {
namespace {

std::shared_ptr<const Original> module_of(const Model& form, const Calling& calling,
                                          bool every_number) {
  Step step{"model", "", {}, {}, Construct{calling.module}};
  if (every_number) step.module->kwargs.push_back({"every_number", true});
  for (const Input& input : calling.calls.at(0)) step.args.emplace_back(Ref{input.name});
  std::map<std::string, std::string> weights;
  for (const auto& [name, own] : form.own_names) weights[name] = std::string(kModulePrefix) + own;
  return std::make_shared<const Original>(
      Original{{std::move(step)}, {{"model"}}, calling.imports, std::move(weights)});
}

Handover hand_over_program(const Model& form, const Intake& intake) {
  if (form.all_steps.empty()) return {intake.run(form.graph)};
  Original whole{form.all_steps, form.graph.outputs};
  narrow(whole.steps, intake.held_in);
  Case c = form.graph;
  c.original = std::make_shared<const Original>(std::move(whole));
  return {intake.run(c), as_given(c)};
}

/// A backend that exports makes the same program of the module, so only the others miss anything.
Handover in_place_of_module(const Model& form, const Intake& intake, const std::string& why) {
  Handover handover = hand_over_program(form, intake);
  if (!intake.exports && handover.result.verdict != Verdict::invalid) {
    handover.uncompared = fmt::format(
        "the module itself, as it cannot be sent to another process ({}; define it in a file that "
        "Python can import, and keep only what can be pickled in it)",
        one_line(why, 200));
  }
  return handover;
}

}  // namespace

Handover hand_over(const Model& form, const Calling& calling, const Intake& intake) {
  if (!calling.unsaved.empty()) return in_place_of_module(form, intake, calling.unsaved);
  if (calling.module.empty()) return hand_over_program(form, intake);
  const bool has_graph = calling.no_graph.empty();
  // A number that is a constant of the graph may yet be computed by a compiled module.
  const bool every_number = !intake.exports && (calling.gives_numbers || !has_graph);
  Case by_graph = form.graph;
  by_graph.original = module_of(form, calling, every_number);
  Case itself = as_given(by_graph);
  if (has_graph && !every_number) {
    const Result eagerly = intake.run_eagerly(by_graph);
    if (eagerly.verdict == Verdict::pass) return {intake.run(by_graph), std::move(itself)};
    const bool raises =
        eagerly.verdict == Verdict::error || eagerly.verdict == Verdict::unsupported;
    if (raises && intake.held_in != Dtype::float32) {
      Handover handover = hand_over_program(form, intake);
      handover.remark =
          fmt::format("the module does not run in {0}, so this is its exported graph in {0}",
                      name(intake.held_in));
      return handover;
    }
  }
  Result result = intake.run(itself);
  // Its first call has run where it was made, so a failure of that is one of the other process.
  if (has_graph && result.verdict == Verdict::invalid &&
      (form.graph.later_calls.empty() || contains(result.message, calling.module))) {
    return in_place_of_module(form, intake, replace_all(result.message, calling.module, "it"));
  }
  return {std::move(result), std::move(itself)};
}

}  // namespace opcliff
