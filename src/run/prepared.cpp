#include "run/prepared.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/sweep.h"
#include "process/system.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// A periodic input takes a mapping for each period, and a process may have only so many.
constexpr int64_t kMostInputBytes = int64_t{128} << 30U;
/// One try of a search that took more would also take minutes.
constexpr int64_t kMostProbeBytes = int64_t{24} << 30U;

/// Both sides of a comparison get inputs in the coarser of their precisions.
Rules rules_of_task(const Task& task, const Settings& settings) {
  Rules rules = task.backend->rules;
  rules.tolerance = settings.tolerance;
  if (task.baseline == nullptr) return rules;
  const Rules& other = task.baseline->rules;
  rules.allow_either(rules.precision, other.precision);
  for (const auto& [from, substitutes] : other.substitutes) {
    for (const Dtype to : substitutes) rules.allow_either(from, to);
  }
  rules.precision = coarser(rules.precision, other.precision);
  rules.scalars_as_vectors = rules.scalars_as_vectors || other.scalars_as_vectors;
  return rules;
}

bool is_random(const Evaluation& eager) {
  return std::ranges::any_of(eager.steps, [](const auto& step) {
    return std::ranges::any_of(step.second.calls, &Call::random);
  });
}

/// Decides how a large case is judged, and leaves it out if that takes more memory than is free.
void size_up(const Executor& executor, Prepared& prepared) {
  const Settings& settings = executor.settings();
  const Task& task = prepared.task;
  if (input_bytes(*task.c) > kMostInputBytes) {
    prepared.rejection = {
        {Verdict::skipped, Stage::exporting,
         fmt::format("needs about {} for its inputs, and no more than {} can be mapped",
                     bytes_text(input_bytes(*task.c)), bytes_text(kMostInputBytes))}};
    return;
  }
  auto shapes =
      executor.trace({*task.c, task.backend->python, prepared.rules.precision, executor.budget()});
  if (shapes && is_giant(*task.c))
    prepared.rows = RowCheck::plan(executor, task, *shapes, prepared.rules);
  prepared.footprint = estimate_footprint(task, shapes ? &*shapes : nullptr,
                                          std::max(settings.samples, samples_of(*task.c)),
                                          prepared.rows.has_value());
  if (prepared.rows) prepared.evaluations.push_back(std::move(*shapes));
  const int64_t free = available_memory();
  // A giant case asks for memory on purpose, so the user's limit is a reason to leave it out.
  int64_t allowed = is_giant(*task.c) ? std::min(free, settings.memory_limit) : free;
  if (task.mode == Task::Mode::probe) allowed = std::min(allowed, kMostProbeBytes);
  const Footprint& footprint = prepared.footprint;
  prepared.rules.can_measure = footprint.host <= static_cast<double>(allowed);
  if (footprint.host - footprint.noise <= static_cast<double>(allowed)) return;
  prepared.rejection = {
      {Verdict::skipped, Stage::exporting,
       fmt::format("needs about {} of memory, and {} is {}",
                   bytes_text(static_cast<int64_t>(std::min(prepared.footprint.host, 0x1p62))),
                   bytes_text(allowed), allowed == free ? "free" : "the limit")}};
}

std::optional<Rejection> add_sample(const Executor& executor, Prepared& prepared,
                                    const Case& values, int sample) {
  const Task& task = prepared.task;
  prepared.inputs.push_back(make_inputs(values, executor.settings().seed, sample));
  EagerRun run = executor.evaluate(
      {*task.c, task.backend->python, prepared.rules.precision, executor.budget(task.seconds)},
      prepared.inputs.back(), false);
  if (run.rejection) return std::move(run.rejection);
  prepared.references.push_back(std::move(run.reference));
  prepared.evaluations.push_back(std::move(run.evaluation));
  return std::nullopt;
}

}  // namespace

Prepared prepare(const Executor& executor, const Task& task, size_t index) {
  const Settings& settings = executor.settings();
  Prepared prepared{task, index, rules_of_task(task, settings)};
  const Case& c = *task.c;
  if (may_be_large(c)) size_up(executor, prepared);
  if (prepared.rows) return prepared;
  const int samples = std::max(settings.samples, samples_of(c));
  for (int sample = 0; sample < samples && !prepared.rejection; ++sample) {
    prepared.rejection = add_sample(executor, prepared, c, sample);
    if (prepared.rejection) prepared.rejection->outcome.message.insert(0, sample_prefix(c, sample));
  }
  if (prepared.rejection && prepared.footprint.host > 0 && prepared.rejection->overran) {
    prepared.rejection->outcome.verdict = Verdict::skipped;
  }
  for (const Case& other : task.revalued ? *task.revalued : std::vector<Case>()) {
    // Where the reference rejects the other values, the case's own stand in for them.
    if (prepared.rejection || !add_sample(executor, prepared, other, 0)) continue;
    prepared.inputs.pop_back();
    prepared.rejection = add_sample(executor, prepared, c, 0);
  }
  if (!prepared.rejection && is_random(prepared.evaluations[0])) {
    prepared.inputs.push_back(prepared.inputs[0]);
  }
  return prepared;
}

}  // namespace opcliff
