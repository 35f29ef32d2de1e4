#include "model/file_parity.h"

#include <fmt/format.h>

#include <utility>

#include "graph/calls.h"
#include "graph/libraries.h"
#include "model/fitting.h"
#include "support/text.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

/// For a file that is quantised where its model is not.
void blame_quantisation(Result& result) {
  if (!result.mismatch || result.mismatch->kind != Mismatch::Kind::values) return;
  result.verdict = Verdict::inconclusive;
  result.message = fmt::format(
      "the file is quantised and the model is not, so this may be the scheme's own loss: {}; give "
      "the quantised model that the file was made from",
      describe(*result.mismatch));
  result.mismatch.reset();
}

/// Both sides would read zeros or infinities there, and agree whatever the file does with it.
std::optional<std::string> input_beyond_precision(const FileCheck& check, const Case& c) {
  for (int call = 0; call < calls_of(c); ++call) {
    for (const Input& input : inputs_in_call(c, call)) {
      if (input.spec.constant || input.spec.type.dtype != Dtype::float32) continue;
      if (!fits_range_of(check.facts.precision, input_values(input, check.seed), kInfinityStandIn))
        return input.name;
    }
  }
  return std::nullopt;
}

/// A file with 16-bit parts is compared with the model in that precision. If the model loses its
/// answer there, as when a value overflows, the two may agree on what the user never gets from it.
std::optional<std::string> loss_to_precision(const FileCheck& check, const Case& c) {
  if (const auto input = input_beyond_precision(check, c))
    return fmt::format("the input {} is out of range", *input);
  const Dtype narrow = check.facts.precision;
  for (int sample = 0; sample < samples_of(c); ++sample) {
    const auto own = check.eager.evaluate_in(Dtype::float32, Dtype::float32, c, sample);
    const auto rounded = check.eager.evaluate_in(Dtype::float32, narrow, c, sample);
    const auto narrowed = check.eager.evaluate_in(narrow, narrow, c, sample);
    if (!own || !rounded || !narrowed) return "eager PyTorch cannot show what the model loses";
    const auto agrees = [&](const Evaluation& other, double share) {
      return std::ranges::equal(other.outputs, own->outputs, [&](const Tensor& a, const Tensor& b) {
        return is_roughly(a, b, share);
      });
    };
    // The file has run on rounded inputs, which must stand for the user's own.
    if (!agrees(*rounded, 16 * epsilon(narrow)))
      return "the model gives another answer on inputs that are held";
    if (!agrees(*narrowed, 1.0 / 8)) return "the model itself gives another answer";
  }
  return std::nullopt;
}

}  // namespace

StudiedModel with_calls_for_a_file(StudiedModel subject, const EagerRuns& eager, uint64_t seed) {
  const Case& graph = subject.fixed.graph;
  std::vector<std::string> state = subject.state.written;
  std::erase_if(state, [&](const auto& name) { return !find_input(graph, name)->spec.constant; });
  if (state.empty()) return subject;
  auto& calls = subject.calling.calls;
  Case model = calls.size() > 1 && subject.symbolic ? subject.symbolic->graph : graph;
  for (Input& input : model.inputs) input.sweep.clear();
  if (calls.size() == 1 && subject.state.second)
    calls = calls_to_show_state(graph, state, *subject.state.second, eager, seed);
  if (const auto hidden = state_that_no_result_shows(model, state, calls, eager)) {
    subject.fidelity.uncompared.push_back(
        fmt::format("whether the file keeps {}, as no result of {} depends on that (give calls in "
                    "which one does)",
                    subject.fixed.labels.at(*hidden), plural(std::ssize(calls), "call")));
  }
  return subject;
}

Result check_file(const FileCheck& check, const StudiedModel& subject, const Demands& demands,
                  Intake intake) {
  const Rules& rules = check.backend.rules;
  const ArtifactFacts& facts = check.facts;
  const auto file = std::make_shared<const Artifact>(fit_file(check.file, facts, subject, rules));
  Backend as_saved = check.backend;
  as_saved.rules.precision = coarser(rules.precision, facts.precision);
  intake.has_file = true;
  intake.run = [&](const Case& c) {
    const Task task{.c = std::make_shared<const Case>(c),
                    .backend = &as_saved,
                    .mode = Task::Mode::suspect,
                    .artifact = file};
    const std::string misfit = misfit_of(*file, facts, c, rules);
    if (!misfit.empty()) {
      return result_for(task,
                        {Verdict::skipped, Stage::load, "the file does not take them: " + misfit});
    }
    Result ran = run_one(check.runner, task);
    if (!is_right(ran.verdict) || as_saved.rules.precision == rules.precision) return ran;
    if (const auto lost = loss_to_precision(check, c)) {
      ran.verdict = Verdict::inconclusive;
      ran.message = fmt::format("{} in {} (scale its values, or save the file in float32)", *lost,
                                name(facts.precision));
    }
    return ran;
  };
  Result result =
      check_parity(with_calls_for_a_file(subject, check.eager, check.seed), demands, intake).result;
  if (as_saved.rules.precision != rules.precision) {
    result.message += fmt::format("{}judged in {}, which the file has",
                                  result.message.empty() ? "" : "; ", name(facts.precision));
  }
  if (facts.quantised && !is_quantised(subject.fixed.graph)) blame_quantisation(result);
  return result;
}

Parity beside_a_fresh_conversion(Result of_file, Parity fresh) {
  const Verdict verdict = fresh.result.verdict;
  of_file.remark =
      verdict == Verdict::pass || verdict == Verdict::fallback
          ? "a fresh conversion of the model is right, so the file is stale or was made in another "
            "way"
          : fmt::format("a fresh conversion of the model is {}{}: {}", name(verdict),
                        verdict == of_file.verdict ? " too" : "", headline(fresh.result));
  of_file.message += "; " + of_file.remark;
  if (!is_fault(verdict)) return {std::move(of_file)};
  fresh.of_failing = std::exchange(fresh.result, std::move(of_file));
  return fresh;
}

}  // namespace opcliff
