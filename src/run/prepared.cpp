#include "run/prepared.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/calls.h"
#include "graph/sweep.h"
#include "process/system.h"
#include "run/admission.h"
#include "run/quantising.h"
#include "run/unrolling.h"
#include "support/text.h"
#include "tensor/range.h"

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
void size_up(const Executor& executor, Prepared& prepared, const MakeRoom& make_room) {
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
  const bool is_kernel = task.backend->runs_kernels;
  const bool has_parts = is_giant(*task.c) && !task.c->original && !task.backend->quantises() &&
                         !task.artifact &&
                         (is_one_call(*task.c) || (is_kernel && has_giant_gradients(*task.c)));
  if (shapes && has_parts)
    prepared.parts = PartCheck::plan(executor, task, *shapes, prepared.rules);
  // A backward pass holds about as much again, and is run for each layout of its gradients.
  const int runs = (std::max(settings.samples, samples_of(*task.c)) + (task.c->backward ? 3 : 0)) *
                   calls_of(*task.c);
  const auto estimate = [&] {
    return estimate_footprint(task, shapes ? &*shapes : nullptr, runs, prepared.parts != nullptr);
  };
  const auto most_judged = static_cast<double>(std::min(settings.memory_limit, kMostProbeBytes));
  if (has_parts && is_kernel && !prepared.parts && task.baseline == nullptr &&
      estimate().host > std::min(task.most_host_bytes, most_judged))
    prepared.parts = check_for_strays(executor, task, prepared.rules);
  prepared.footprint = estimate();
  if (prepared.parts) prepared.evaluations.push_back(std::move(shapes).value_or(Evaluation()));
  // On a CPU, that memory is the backend's own, and no measure of the time for judging by parts.
  if (prepared.footprint.host > task.most_host_bytes &&
      (!prepared.parts || task.backend->accelerator)) {
    prepared.rejection = {{Verdict::skipped, Stage::exporting, kTooSlowToJudge}};
    return;
  }
  // A giant case asks for memory on purpose, so the user's limit is a reason to leave it out.
  int64_t limit = is_giant(*task.c) ? settings.memory_limit : INT64_MAX;
  if (task.mode == Task::Mode::probe) limit = std::min(limit, kMostProbeBytes);
  const Footprint& footprint = prepared.footprint;
  const auto most = static_cast<double>(limit);
  const double wanted = footprint.host <= most ? footprint.host : footprint.host - footprint.noise;
  if (make_room && wanted <= most) make_room({wanted, footprint.device});
  const int64_t free = available_memory();
  const int64_t allowed = std::min(free, limit);
  prepared.rules.can_measure = footprint.host <= static_cast<double>(allowed);
  if (footprint.host - footprint.noise <= static_cast<double>(allowed)) return;
  prepared.rejection = {
      {Verdict::skipped, Stage::exporting,
       fmt::format("needs about {} of memory, and {} is {}",
                   bytes_text(static_cast<int64_t>(std::min(prepared.footprint.host, 0x1p62))),
                   bytes_text(allowed), allowed == free ? "free" : "the limit")}};
}

void add_inputs(Prepared& prepared, Inputs inputs, int sample, Upstream upstream) {
  prepared.inputs.push_back(std::move(inputs));
  prepared.draws.push_back(sample);
  prepared.upstreams.push_back(upstream);
}

EagerJob eager_job_for(const Executor& executor, const Prepared& prepared, const Case& c) {
  const Task& task = prepared.task;
  return {c, task.backend->python, prepared.rules.precision,
          executor.budget(std::min(task.seconds, task.run_seconds))};
}

/// The inputs are added even if the reference rejects them.
std::optional<Rejection> add_sample(const Executor& executor, Prepared& prepared, Inputs inputs,
                                    int sample, Upstream upstream = Upstream::contiguous) {
  const Task& task = prepared.task;
  EagerRun run = evaluate_unrolled(executor, eager_job_for(executor, prepared, *task.c), inputs,
                                   false, upstream);
  add_inputs(prepared, std::move(inputs), sample, run.evaluation.upstream);
  if (run.rejection) return std::move(run.rejection);
  prepared.unrolled.push_back(run.unrolled ? run.unrolled : task.c);
  prepared.references.push_back(std::move(run.reference));
  prepared.evaluations.push_back(std::move(run.evaluation));
  return std::nullopt;
}

void add_further_samples(const Executor& executor, Prepared& prepared) {
  const Case& c = *prepared.task.c;
  const uint64_t seed = executor.settings().seed;
  const auto add = [&](Inputs inputs, Upstream upstream) {
    if (prepared.rejection || !add_sample(executor, prepared, std::move(inputs), 0, upstream))
      return;
    // Where the reference rejects it, the case's own sample stands in.
    prepared.inputs.pop_back();
    prepared.draws.pop_back();
    prepared.upstreams.pop_back();
    prepared.rejection = add_sample(executor, prepared, prepared.inputs[0], 0);
  };
  for (const Case& other : prepared.task.revalued ? *prepared.task.revalued : std::vector<Case>())
    add(inputs_under(prepared.rules, other, seed, 0), Upstream::contiguous);
  if (prepared.rejection) return;
  if (c.backward && c.backward->upstream == Upstream::each) {
    for (const Upstream each : {Upstream::transposed, Upstream::expanded})
      add(prepared.inputs[0], each);
  }
  if (is_random(prepared.evaluations[0]))
    add_inputs(prepared, prepared.inputs[0], 0, prepared.upstreams[0]);
}

/// Makes the task's case one that its backends can be given, or else leaves it out. Gives why eager
/// PyTorch has no gradient, if one was asked for.
std::string admit(const Executor& executor, Prepared& prepared) {
  Task& task = prepared.task;
  const uint64_t seed = executor.settings().seed;
  const bool has_numbers = std::ranges::any_of(task.c->inputs, &Input::number);
  if (!task.c->backward && !has_numbers && !task.backend->accelerator && task.baseline == nullptr)
    return {};
  const bool pair = task.baseline != nullptr && task.baseline == task.backend;
  if (pair && task.c->backward) {
    prepared.rejection = {
        {Verdict::skipped, Stage::exporting, "opcliff compares no gradients of a pair"}};
    return {};
  }
  auto [c, refusal, tracked] = choose_gradients(*task.c, [&](const Case& trial) {
    return evaluate_unrolled(executor, eager_job_for(executor, prepared, trial),
                             make_inputs(trial, seed, 0));
  });
  for (const Backend* backend : {task.backend, task.baseline}) {
    if (backend == nullptr || prepared.rejection) continue;
    if (auto outcome = refusal_of(*backend, c, seed)) prepared.rejection = {std::move(*outcome)};
    if (backend->exports) c = with_fixed_numbers_inlined(std::move(c), seed);
  }
  const bool shared = task.baseline_case == task.c;
  task.c = std::make_shared<const Case>(std::move(c));
  if (shared) task.baseline_case = task.c;
  return refusal;
}

/// Gives what eager PyTorch made of the case before that, if there was anything to do. A quantiser
/// fails on an invalid case too, which is then not the backend's failure.
std::optional<Evaluation> quantise_if_valid(const Executor& executor, Prepared& prepared) {
  if (prepared.rejection || !is_to_be_quantised(prepared.task)) return std::nullopt;
  if (auto limit = limit_on_quantising(prepared.task)) {
    prepared.rejection = {std::move(*limit)};
    return std::nullopt;
  }
  const std::shared_ptr<const Case> c = prepared.task.c;
  EagerRun run = evaluate_unrolled(executor, eager_job_for(executor, prepared, *c),
                                   make_inputs(*c, executor.settings().seed, 0));
  auto failure = run.rejection ? run.rejection->outcome : quantise(executor, prepared.task);
  if (failure) prepared.rejection = {std::move(*failure)};
  return std::move(run.evaluation);
}

}  // namespace

Inputs inputs_under(const Rules& rules, const Case& c, uint64_t seed, int sample) {
  Inputs inputs = make_inputs(c, seed, sample);
  const Dtype narrow = rules.working(Dtype::float64);
  if (!rules.substitutes.contains(Dtype::float64) || is_giant(c)) return inputs;
  const std::vector<Input> later = later_inputs(c);
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = i < c.inputs.size() ? c.inputs[i] : later[i - c.inputs.size()];
    if (!input.number && real_dtype(inputs[i].dtype()) == Dtype::float64)
      inputs[i] = rounded_within(narrow, inputs[i]);
  }
  return inputs;
}

Prepared prepare(const Executor& executor, const Task& task, size_t index,
                 const MakeRoom& make_room) {
  const Settings& settings = executor.settings();
  Prepared prepared{task, index, rules_of_task(task, settings)};
  if (auto outcome = misfit_of(*task.backend, *task.c)) {
    prepared.rejection = {std::move(*outcome)};
    return prepared;
  }
  if (may_be_large(*task.c)) size_up(executor, prepared, make_room);
  if (prepared.parts || prepared.rejection) return prepared;
  const std::string no_gradient = admit(executor, prepared);
  const std::optional<Evaluation> floats = quantise_if_valid(executor, prepared);
  const Case& c = *prepared.task.c;
  const int samples = std::max(settings.samples, samples_of(c));
  for (int sample = 0; sample < samples && !prepared.rejection; ++sample) {
    prepared.rejection = add_sample(executor, prepared,
                                    inputs_under(prepared.rules, c, settings.seed, sample), sample);
    if (prepared.rejection) prepared.rejection->outcome.message.insert(0, sample_prefix(c, sample));
  }
  if (prepared.rejection && prepared.footprint.host > 0 && prepared.rejection->overran) {
    prepared.rejection->outcome.verdict = Verdict::skipped;
  }
  if (!prepared.rejection && floats) {
    if (auto change = change_of_types(*floats, prepared.evaluations[0]))
      prepared.rejection = {std::move(*change)};
  }
  prepared.own_samples = prepared.evaluations.size();
  add_further_samples(executor, prepared);
  if (!prepared.rejection && !no_gradient.empty()) {
    prepared.evaluations[0].uncompared.push_back(
        fmt::format("any gradient, as {} (leave out --grad)", one_line(no_gradient, 200)));
  }
  return prepared;
}

}  // namespace opcliff
