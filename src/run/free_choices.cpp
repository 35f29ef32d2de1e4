#include "run/free_choices.h"

#include <algorithm>

#include "graph/calls.h"
#include "oracle/traits.h"
#include "result/symptoms.h"

namespace opcliff {
namespace {

bool leaves_a_choice(const Evaluation& eager) {
  return std::ranges::any_of(eager.steps, [](const auto& step) {
    return std::ranges::any_of(step.second.calls, [](const Call& call) {
      const Freedom freedom = freedom_of(call);
      return freedom == Freedom::overwrites || freedom == Freedom::cast ||
             (freedom == Freedom::ties && !gives_first_index(call));
    });
  });
}

/// Whether equal values are likely among its floats.
bool is_prone_to_ties(const Case& c) {
  const auto is_prone = [](const Input& input) {
    const TensorSpec& spec = input.spec;
    if (input.number || !is_inexact(spec.type.dtype)) return false;
    const auto* normal = std::get_if<Normal>(&spec.fill);
    return is_16_bit(spec.type.dtype) || !spec.sprinkle.empty() ||
           std::holds_alternative<Full>(spec.fill) || std::holds_alternative<RandInt>(spec.fill) ||
           (normal != nullptr && normal->mean > 16 * normal->deviation);
  };
  return std::ranges::any_of(c.inputs, is_prone) || std::ranges::any_of(later_inputs(c), is_prone);
}

}  // namespace

std::optional<Result> allow_free_choices(const Executor& executor, const Prepared& prepared,
                                         const Result& wrong) {
  const Task& task = prepared.task;
  const Case& c = *task.c;
  if (wrong.verdict != Verdict::wrong || !wrong.mismatch || wrong.mismatch->bad == 0 ||
      c.original || prepared.parts || !leaves_a_choice(prepared.evaluations.at(0)))
    return std::nullopt;
  // A graph has the sizes of one call.
  auto graph =
      c.later_calls.empty()
          ? executor.export_graph({c, task.backend->python, Dtype::float32, executor.budget()},
                                  prepared.inputs.at(0), false)
          : std::nullopt;
  if (graph) {
    Task again = task;
    graph->original = std::make_shared<const Original>(
        Original{c.steps, c.outputs, {}, std::map<std::string, std::string>()});
    again.c = std::make_shared<const Case>(std::move(*graph));
    const Prepared followed = prepare(executor, again, 0);
    bool fresh = task.isolated;
    Result result = followed.rejection ? Result() : attempt(executor, followed, fresh).result;
    result.ops = wrong.ops;
    if (result.verdict == Verdict::wrong) return std::nullopt;
    // That was another run, and speaks for the wrong one only if the kernel repeats its answer.
    if (!followed.rejection && !is_death(result.verdict) &&
        result.verdict != Verdict::unsupported &&
        same_answer(wrong, attempt(executor, prepared, fresh).result))
      return result;
  }
  if (!is_prone_to_ties(c)) return std::nullopt;
  return result_for(task, {Verdict::inconclusive, Stage::compare,
                           "the reference chooses among equal values, and opcliff cannot follow it "
                           "there; the results differ, as they may"});
}

}  // namespace opcliff
