#include "lint/fixed_model.h"

#include <fmt/format.h>

#include "graph/edit.h"
#include "support/error.h"

namespace opcliff {
namespace {

/// The new model against the old, in eager mode, with its changed outputs changed back.
Result compare_in_eager(Session& session, const Model& old, Case fixed, const Fixes& fixes) {
  for (const size_t place : fixes.changed_outputs) {
    const TensorType& type = *type_of(old.graph, old.shapes, old.graph.outputs.at(place));
    Ref& output = fixed.outputs.at(place);
    Shape shape = type.shape;
    // A length that depends on values is not known here.
    if (!shape.empty()) shape[0] = -1;
    for (const Step& step : {Step{"", "aten::reshape.default", {None{}, int_list(shape)}},
                             Step{"", "aten::to.dtype", {None{}, type.dtype}}}) {
      fixed.steps.push_back({unused_name(fixed, "restored"), step.op, {output, step.args[1]}});
      output = {fixed.steps.back().name};
    }
  }
  // The inputs that are not weights come first, in the same order.
  for (size_t i = 0; i < fixed.inputs.size() && !fixed.inputs[i].spec.constant; ++i) {
    fixed.inputs[i].spec = old.graph.inputs.at(i).spec;
    fixed.inputs[i].stream = old.graph.inputs[i].name;
  }
  const Backend eager = session.registry.resolve("torch_cpu_fp32");
  const Task task{std::make_shared<const Case>(std::move(fixed)), &eager, Task::Mode::probe, &eager,
                  std::make_shared<const Case>(old.graph)};
  return run_one(session.runner, task);
}

}  // namespace

FixedModel write_fixed(Session& session, ModelFile& file, const std::vector<std::string>& inputs,
                       const std::vector<Rule>& rules, const fs::path& path) {
  const Model old = file.read({});
  const Fixes fixes = fix(file, rules);
  const Draft draft{fs::path(session.guardian.scratch()) / "fixed.pt2"};
  file.save(draft.path);
  ModelFile saved(session.guardian, session.installation, draft.path, inputs);
  const Result result = compare_in_eager(session, old, saved.read({}).graph, fixes);
  if (result.verdict != Verdict::pass) {
    throw Error(
        fmt::format("{} was not written, as the new model was not shown to equal the old in eager "
                    "mode ({}: {})",
                    path.string(), name(result.verdict), headline(result)));
  }
  std::vector<Hit> left =
      lint(saved, rules, eager_in(session.workers, session.installation.python));
  write_copy(path, draft.path);
  return {fixes, std::move(left)};
}

}  // namespace opcliff
