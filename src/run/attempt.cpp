#include "run/attempt.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "graph/kernel_step.h"
#include "graph/libraries.h"
#include "graph/regions.h"
#include "graph/sweep.h"
#include "oracle/difference.h"
#include "oracle/oracle.h"
#include "oracle/views.h"
#include "run/unrolling.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// Plain error measures take a slow pass, so larger outputs get them only on request.
constexpr int64_t kMostMeasuredElements = 1 << 16;

/// Whether the backend lacks the case in its precision, as eager PyTorch does.
bool refuses_alike(const Outcome& failure, const Evaluation& eager) {
  if (failure.verdict != Verdict::error || !eager.widened) return false;
  const auto says = [&](std::string_view words) { return contains(failure.message, words); };
  return failure.stage == Stage::exporting || says(trim(eager.refusal)) ||
         std::ranges::any_of(std::array{"Half", "half", "Float16", "float16", "complex32"}, says);
}

/// A random result must change from call to call, and differ from the case's other ones.
void check_variety(const Evaluation& eager, const std::vector<Tensor>& got,
                   const std::vector<Tensor>& again, Judgement& judgement) {
  for (const size_t output : judgement.varying) {
    std::string twin;
    if (output < again.size() && got[output].bytes() == again[output].bytes())
      twin = "in the next call";
    for (const size_t other : judgement.varying) {
      if (other < output && got[output].bytes() == got[other].bytes() &&
          eager.outputs[output].bytes() != eager.outputs[other].bytes()) {
        twin = fmt::format("as output {}", other);
      }
    }
    if (twin.empty()) continue;
    judgement.verdict = Verdict::wrong;
    judgement.message = fmt::format("not random: output {} is the same {}", output, twin);
    return;
  }
}

/// The worst of the samples' judgements. Of other values than its own, only a `wrong` counts.
Attempt judge_samples(const Prepared& prepared, const Execution& execution, const Rules& rules,
                      const Execution* baseline, bool differences) {
  const Case& c = *prepared.task.c;
  Attempt worst{result_for(prepared.task), true, {}, execution.outputs};
  Result& result = worst.result;
  // In a pack, a case has as many samples as the one with the most.
  for (size_t sample = 0; sample < prepared.evaluations.size(); ++sample) {
    const Evaluation& eager = prepared.evaluations[sample];
    const auto& got = execution.outputs.at(sample);
    const auto* expected = baseline != nullptr ? &baseline->outputs.at(sample) : nullptr;
    Judgement judgement = judge(*prepared.unrolled[sample], eager, got, rules,
                                *prepared.references[sample], expected);
    if (sample == 0 && judgement.verdict != Verdict::wrong &&
        prepared.inputs.size() > prepared.evaluations.size()) {
      check_variety(eager, got, execution.outputs.back(), judgement);
    }
    const bool revalued = sample >= prepared.own_samples;
    const auto is_small = [](const Tensor& each) { return each.numel() <= kMostMeasuredElements; };
    if (differences || (!revalued && std::ranges::all_of(got, is_small))) {
      result.differences.push_back(
          measure_difference(got, expected != nullptr ? *expected : eager.outputs));
    }
    if (revalued && (judgement.verdict != Verdict::wrong || result.verdict == Verdict::wrong))
      continue;
    result.units = std::max(result.units, judgement.units);
    if (judgement.verdict == Verdict::inconclusive && !judgement.powerless) worst.powerless = false;
    add_worth_trying(worst.worth_trying, judgement.worth_trying);
    if (sample > 0 && judgement.verdict >= result.verdict) continue;
    result.verdict = judgement.verdict;
    result.sample = prepared.task.revalued ? static_cast<int>(sample) : prepared.draws[sample];
    result.message = judgement.message.empty()
                         ? ""
                         : sample_prefix(c, revalued ? 0 : result.sample) + judgement.message;
    result.mismatch = std::move(judgement.mismatch);
    if (revalued) result.differences = {measure_difference(got, eager.outputs)};
  }
  worst.powerless = worst.powerless && result.verdict == Verdict::inconclusive;
  return worst;
}

/// The names of inputs and weights, as what the backend is given has them.
std::vector<std::string> names_as_given(const Case& c, std::vector<std::string> names) {
  if (!c.original || !c.original->weights) return names;
  for (std::string& name : names) {
    const auto there = c.original->weights->find(name);
    if (there != c.original->weights->end()) name = there->second;
  }
  return names;
}

/// A file returns no buffer, so eager PyTorch's stand in. Later calls show what it has kept.
void leave_out_state(const Prepared& prepared, Execution& execution) {
  for (size_t sample = 0; sample < execution.outputs.size(); ++sample) {
    const Evaluation& eager = prepared.evaluations[sample % prepared.evaluations.size()];
    std::vector<Tensor>& got = execution.outputs[sample];
    for (size_t i = 0; i < eager.outputs.size() && i <= got.size(); ++i) {
      const Place place = eager.place_of(i);
      const Input* input = find_input(*prepared.task.c, place.of);
      if (place.role == Place::Role::written && (input == nullptr || input->spec.constant))
        got.insert(got.begin() + static_cast<ptrdiff_t>(i), eager.outputs[i]);
    }
  }
}

Execution execute_side(const Executor& executor, const Prepared& prepared, const Case& c,
                       const Backend& backend, bool fresh) {
  std::optional<Case> original;
  if (c.original || c.autocast) original = as_given(c);
  if (original && backend.exports) original = with_autocast_inside(std::move(*original));
  const Case& given = original ? *original : c;
  const bool own = &c == prepared.task.c.get();
  std::vector<Inputs> samples = prepared.inputs;
  for (size_t sample = 0; (!own || c.original) && sample < samples.size(); ++sample) {
    samples[sample] =
        inputs_under(prepared.rules, given, executor.settings().seed, prepared.draws[sample]);
  }
  Job job{given, samples, backend, prepared.rules.precision, executor.budget(prepared.task.seconds),
          fresh};
  job.budget.run_seconds = prepared.task.run_seconds;
  job.device_bytes = prepared.footprint.device;
  if (!prepared.evaluations.empty()) {
    const Evaluation& eager = prepared.evaluations[0];
    job.observe = names_as_given(c, eager.mutated);
    job.backward = {names_as_given(c, eager.differentiated), prepared.upstreams};
  }
  // The other side of a pair may have other inputs.
  std::erase_if(job.observe, [&](const auto& name) {
    return !own && find_input(*prepared.task.c, name) != nullptr && find_input(c, name) == nullptr;
  });
  job.artifact = prepared.task.artifact.get();
  job.trusts_sizes = prepared.task.trusts_sizes;
  job.is_last = is_quarantined(executor, prepared.task);
  job.watched = fresh ? Watched::no : prepared.task.watched;
  Execution execution = executor.execute(job);
  if (job.artifact != nullptr) leave_out_state(prepared, execution);
  return execution;
}

/// `name` may be that of a later call, as "x@2" is.
bool may_overwrite(const Case& c, const std::string& name) {
  return setting_lists(c, kMayOverwrite,
                       name == kUpstreamGradient ? "upstream" : name.substr(0, name.find('@')));
}

/// A kernel need not give a view where its reference does, and may give its scratch space back.
bool is_misuse_by_kernel(const Case& c, const Mismatch& aliasing) {
  const std::vector<std::string> shared = split(text_of(aliasing.got), ' ');
  return shared.size() > 1 && (shared[0] != "input" || !may_overwrite(c, shared[1]));
}

/// What is wrong with the memory of the results or the inputs, though no value is.
std::optional<Mismatch> misuse_of_memory(const Executor& executor, const Prepared& prepared,
                                         const Execution& execution) {
  const Case& c = *prepared.task.c;
  const bool is_kernel = prepared.task.backend->runs_kernels;
  // The kernel's settings are in the step that the backend was given.
  const Case given = is_kernel ? as_given(c) : Case();
  if (auto write = stray_write(given, execution)) return write;
  const auto keeps_views = [&] { return executor.keeps_views(*prepared.task.backend); };
  for (size_t i = 0; i < std::min(prepared.own_samples, execution.views.size()); ++i) {
    const Evaluation& eager = prepared.evaluations[i];
    // In another dtype than the backend's, a cast is a copy on one side only.
    if (eager.widened) continue;
    auto found = find_aliasing(*prepared.unrolled[i], eager, execution.views[i], keeps_views);
    if (found && is_kernel && !is_misuse_by_kernel(given, *found)) found.reset();
    if (!found && c.compare_strides) found = find_other_strides(eager, execution.views[i]);
    if (found) return found;
  }
  return std::nullopt;
}

Attempt against_baseline(const Executor& executor, const Prepared& prepared,
                         const Execution& execution, const Execution& baseline) {
  const Task& task = prepared.task;
  const std::optional<Outcome> other = early_end(baseline);
  if (!other || early_end(execution)) {
    Attempt compared = assess(executor, prepared, execution, &baseline);
    // The format of results says `pass` of a baseline that ran.
    compared.result.baseline =
        other.value_or(Outcome{.verdict = Verdict::pass, .milliseconds = baseline.milliseconds});
    return compared;
  }
  // The first side of a pair runs on the backend under test, so its failure is the backend's.
  const bool pair = task.baseline == task.backend;
  Result result = result_for(task, *other);
  result.milliseconds = execution.milliseconds;
  if (!pair) result.verdict = Verdict::invalid;
  result.message.insert(
      0, pair ? task.baseline_case->id + ": "
              : fmt::format("the baseline {} gave nothing to compare with: ", task.baseline->name));
  result.baseline = other;
  return {std::move(result)};
}

}  // namespace

std::optional<Outcome> early_end(const Execution& execution) {
  if (execution.failure || !execution.outputs.empty()) return execution.failure;
  return Outcome{Verdict::converted, Stage::load,
                 "converted, but cannot be executed on this platform"};
}

void make_wrong(Result& result, Mismatch mismatch) {
  result.has_right_values = result.verdict == Verdict::pass;
  result.verdict = Verdict::wrong;
  result.message = describe(mismatch);
  result.mismatch = std::move(mismatch);
}

std::optional<Mismatch> stray_write(const Case& c, const Execution& execution) {
  if (!execution.overrun.empty())
    return Mismatch{.kind = Mismatch::Kind::overrun, .got = execution.overrun[0]};
  for (const std::string& name : execution.clobbered) {
    if (!may_overwrite(c, name)) return Mismatch{.kind = Mismatch::Kind::clobbered, .got = name};
  }
  return std::nullopt;
}

void demote_if_off_device(Result& result) {
  if (result.verdict != Verdict::pass || !result.off_device) return;
  result.verdict = Verdict::fallback;
  result.message = "right, but the device or delegate asked for ran none of it";
}

Attempt assess(const Executor& executor, const Prepared& prepared, const Execution& execution,
               const Execution* baseline) {
  const Settings& settings = executor.settings();
  const Task& task = prepared.task;
  const Evaluation& eager = prepared.evaluations[0];
  if (const auto end = early_end(execution)) {
    Result result = result_for(prepared.task, *end);
    result.placement = execution.placement;
    if (refuses_alike(result, eager)) result.verdict = Verdict::unsupported;
    return {std::move(result)};
  }
  if (prepared.task.backend->custom && has_tracked_result(eager, eager.views) &&
      !has_tracked_result(eager, execution.views.at(0))) {
    return {result_for(prepared.task, {Verdict::unsupported, Stage::run,
                                       "its results are outside autograd, so have no gradients"})};
  }
  Rules rules = prepared.rules;
  if (eager.widened || execution.took_float32 || (baseline != nullptr && baseline->took_float32)) {
    rules.allow_either(rules.precision, Dtype::float32);
  }
  Attempt judged = judge_samples(prepared, execution, rules, baseline, settings.differences);
  Result& result = judged.result;
  if (!task.c->later_calls.empty()) result.calls = differences_by_call(eager, execution.outputs[0]);
  result.placement = execution.placement;
  std::set<Mark> reached;
  for (const auto& marks : execution.reached) reached.insert(marks.begin(), marks.end());
  result.reached.assign(reached.begin(), reached.end());
  result.integer_kernels = execution.integer_kernels;
  result.off_device = execution.ran_nothing_on_device();
  result.milliseconds = execution.milliseconds;
  // An overrun is there in every run, and the wrong values that come with it may not be.
  if (auto misuse = result.verdict == Verdict::wrong && execution.overrun.empty()
                        ? std::nullopt
                        : misuse_of_memory(executor, prepared, execution)) {
    make_wrong(result, std::move(*misuse));
  }
  if (is_fault(result.verdict)) return judged;
  if (!settings.allow_all_zero && all_zero(execution.outputs[0])) {
    result.verdict = Verdict::error;
    result.message = "every output is zero, which --no-allow-all-zero-output refuses";
  }
  demote_if_off_device(result);
  if (result.verdict == Verdict::pass && task.backend->quantises() && !task.artifact &&
      !is_quantised(*task.c)) {
    result.verdict = Verdict::fallback;
    result.message = "right, but the backend's quantiser left all of it in floats";
  }
  return judged;
}

bool is_quarantined(const Executor& executor, const Task& task) {
  return task.may_corrupt && executor.fresh_is_cheap(*task.backend);
}

Attempt attempt(const Executor& executor, const Prepared& prepared, bool& fresh) {
  const Task& task = prepared.task;
  if (prepared.parts) return prepared.parts->run(prepared.footprint, fresh);
  const Execution execution = execute_side(executor, prepared, *task.c, *task.backend, fresh);
  const bool asked_for_fresh = std::exchange(fresh, execution.fresh);
  if (prepared.rejection) {
    const bool died = execution.failure && execution.failure->verdict == Verdict::crash;
    Result result = result_for(task, died ? *execution.failure : prepared.rejection->outcome);
    if (died) result.message += ", on a case that eager PyTorch rejects with an exception";
    return {std::move(result)};
  }
  if (task.baseline == nullptr) return assess(executor, prepared, execution);
  const Execution baseline =
      execute_side(executor, prepared, *task.baseline_case, *task.baseline, asked_for_fresh);
  fresh = fresh && baseline.fresh;
  return against_baseline(executor, prepared, execution, baseline);
}

}  // namespace opcliff
