#include "run/bench.h"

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
Rules rules_for(const Task& task, const Settings& settings) {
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

}  // namespace

/// Decides how a large case is judged, and leaves it out if that takes more memory than is free.
void Bench::size_up(Prepared& prepared) const {
  const Task& task = prepared.task;
  if (input_bytes(*task.c) > kMostInputBytes) {
    prepared.rejection = {
        {Verdict::skipped, Stage::exporting,
         fmt::format("needs about {} for its inputs, and no more than {} can be mapped",
                     bytes_text(input_bytes(*task.c)), bytes_text(kMostInputBytes))}};
    return;
  }
  auto shapes =
      trace_shapes(pool_, task.backend->python, budget(), *task.c, prepared.rules.precision);
  if (shapes && is_giant(*task.c)) {
    prepared.rows =
        RowCheck::plan(pool_, task, *shapes, prepared.rules, budget(task.seconds), settings_.seed);
  }
  prepared.footprint = estimate_footprint(task, shapes ? &*shapes : nullptr,
                                          std::max(settings_.samples, samples_of(*task.c)),
                                          prepared.rows.has_value());
  if (prepared.rows) prepared.evaluations.push_back(std::move(*shapes));
  const int64_t free = available_memory();
  // A giant case asks for memory on purpose, so the user's limit is a reason to leave it out.
  int64_t allowed = is_giant(*task.c) ? std::min(free, settings_.memory_limit) : free;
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

std::optional<Rejection> Bench::add_sample(Prepared& prepared, const Case& values,
                                           int sample) const {
  const Task& task = prepared.task;
  prepared.inputs.push_back(make_inputs(values, settings_.seed, sample));
  auto reference =
      std::make_unique<WorkerReference>(pool_, task.backend->python, budget(task.seconds), *task.c,
                                        prepared.inputs.back(), prepared.rules.precision);
  auto answer = reference->evaluate();
  if (auto* rejection = std::get_if<Rejection>(&answer)) return std::move(*rejection);
  prepared.references.push_back(std::move(reference));
  prepared.evaluations.push_back(std::move(std::get<Evaluation>(answer)));
  return std::nullopt;
}

Prepared Bench::prepare(const Task& task, size_t index) const {
  Prepared prepared{task, index, rules_for(task, settings_)};
  const Case& c = *task.c;
  if (may_be_large(c)) size_up(prepared);
  if (prepared.rows) return prepared;
  const int samples = std::max(settings_.samples, samples_of(c));
  for (int sample = 0; sample < samples && !prepared.rejection; ++sample) {
    prepared.rejection = add_sample(prepared, c, sample);
    if (prepared.rejection) prepared.rejection->outcome.message.insert(0, sample_prefix(c, sample));
  }
  if (prepared.rejection && prepared.footprint.host > 0 && prepared.rejection->overran) {
    prepared.rejection->outcome.verdict = Verdict::skipped;
  }
  for (const Case& other : task.revalued ? *task.revalued : std::vector<Case>()) {
    // Where the reference rejects the other values, the case's own stand in for them.
    if (prepared.rejection || !add_sample(prepared, other, 0)) continue;
    prepared.inputs.pop_back();
    prepared.rejection = add_sample(prepared, c, 0);
  }
  if (!prepared.rejection && is_random(prepared.evaluations[0])) {
    prepared.inputs.push_back(prepared.inputs[0]);
  }
  return prepared;
}

Execution Bench::execute(const Job& job) const {
  Parcel parcel;
  Json request = case_request("backend.execute", job.c, job.samples, job.rounded_to, parcel);
  request["backend"] = to_wire(job.backend);
  request["observe"] = job.observe;
  request["device_bytes"] = job.device_bytes;
  request["repeats"] = settings_.repeats;
  const auto worker = pool_.backend_worker(job.backend, job.fresh);
  Execution execution{.fresh = worker->uses++ == 0};
  Reply reply = worker->call(request, job.budget, parcel.seal());
  execution.failure = std::move(reply.failure);
  if (execution.failure) return execution;

  const Json& body = reply.body;
  body.at("placement").get_to(execution.placement);
  execution.took_float32 = body.at("float32");
  execution.on_device = body.value("on_device", std::vector<bool>());
  execution.clobbered = body.value("clobbered", std::vector<std::string>());
  execution.milliseconds = body.value("milliseconds", std::vector<double>());
  execution.build_seconds = reply.build_seconds;
  execution.run_seconds = reply.run_seconds;
  size_t next = 0;
  for (const size_t count : body.value("counts", std::vector<size_t>())) {
    auto& outputs = execution.outputs.emplace_back();
    for (size_t i = 0; i < count; ++i) outputs.push_back(reply.tensors.at(next++));
  }
  return execution;
}

}  // namespace opcliff
