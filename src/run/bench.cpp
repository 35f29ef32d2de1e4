#include "run/bench.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/sweep.h"
#include "oracle/lineage.h"
#include "oracle/oracle.h"
#include "process/system.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// An error beyond this, in noise units, passes only because a long sum explains it.
constexpr double kPlainRounding = 9;
/// Plain error measures take a slow pass, so larger outputs get them only on request.
constexpr int64_t kMostMeasuredElements = 1 << 16;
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

Outcome outcome_of(const Execution& execution) {
  if (execution.failure) return *execution.failure;
  if (execution.outputs.empty()) {
    return {Verdict::converted, Stage::load, "converted, but cannot be executed on this platform"};
  }
  return {.milliseconds = execution.milliseconds};
}

}  // namespace

Result result_for(const Task& task, Outcome outcome) {
  Result result{std::move(outcome), task.c->id, task.backend->name};
  for (const Step& step : task.c->steps) {
    if (std::ranges::count(result.ops, target_of(step)) == 0) result.ops.push_back(target_of(step));
  }
  return result;
}

Budget Bench::budget_for(const Task& task) const {
  return {std::min(budget().seconds, task.seconds), budget().memory};
}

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
        RowCheck::plan(pool_, task, *shapes, prepared.rules, budget_for(task), settings_.seed);
  }
  prepared.footprint = estimate_footprint(task, shapes ? &*shapes : nullptr,
                                          std::max(settings_.samples, samples_of(*task.c)),
                                          prepared.rows.has_value());
  if (prepared.rows) prepared.evaluations.push_back(std::move(*shapes));
  const int64_t free = available_memory();
  // A giant case asks for memory on purpose, so the user's limit is a reason to leave it out.
  int64_t allowed = is_giant(*task.c) ? std::min(free, settings_.memory_limit) : free;
  if (task.mode == Task::Mode::probe) allowed = std::min(allowed, kMostProbeBytes);
  if (prepared.footprint.host <= static_cast<double>(allowed)) return;
  prepared.rejection = {
      {Verdict::skipped, Stage::exporting,
       fmt::format("needs about {} of memory, and {} is {}",
                   bytes_text(static_cast<int64_t>(std::min(prepared.footprint.host, 0x1p62))),
                   bytes_text(allowed), allowed == free ? "free" : "the limit")}};
}

Prepared Bench::prepare(const Task& task, size_t index) const {
  Prepared prepared{task, index, rules_for(task, settings_)};
  const Case& c = *task.c;
  if (may_be_large(c)) size_up(prepared);
  if (prepared.rows) return prepared;
  const auto add_sample = [&](const Case& values, int sample) -> std::optional<Rejection> {
    auto reference = std::make_unique<WorkerReference>(
        pool_, task.backend->python, budget_for(task), c,
        make_inputs(values, settings_.seed, sample), prepared.rules.precision);
    auto answer = reference->evaluate();
    prepared.references.push_back(std::move(reference));
    if (auto* rejection = std::get_if<Rejection>(&answer)) return std::move(*rejection);
    prepared.evaluations.push_back(std::move(std::get<Evaluation>(answer)));
    return std::nullopt;
  };
  const int samples = std::max(settings_.samples, samples_of(c));
  for (int sample = 0; sample < samples && !prepared.rejection; ++sample) {
    prepared.rejection = add_sample(c, sample);
    if (prepared.rejection) prepared.rejection->outcome.message.insert(0, sample_prefix(c, sample));
  }
  if (prepared.rejection && prepared.footprint.host > 0 && prepared.rejection->overran) {
    prepared.rejection->outcome.verdict = Verdict::skipped;
  }
  for (const Case& other : task.revalued ? *task.revalued : std::vector<Case>()) {
    // Where the reference rejects the other values, the case's own stand in for them.
    if (prepared.rejection || !add_sample(other, 0)) continue;
    prepared.references.pop_back();
    prepared.rejection = add_sample(c, 0);
  }
  return prepared;
}

Execution Bench::execute(const Case& c, std::span<const Inputs> samples, const Backend& backend,
                         Dtype rounded_to, const std::vector<std::string>& observe,
                         const Budget& budget, bool fresh, double device_bytes) const {
  Parcel parcel;
  Json request = case_request("backend.execute", c, samples, rounded_to, parcel);
  request["backend"] = to_wire(backend);
  request["observe"] = observe;
  request["device_bytes"] = device_bytes;
  request["repeats"] = settings_.repeats;
  const auto worker = pool_.backend_worker(backend, fresh);
  Execution execution{.fresh = worker->uses++ == 0};
  Reply reply = worker->call(request, budget, parcel.seal());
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

Execution Bench::execute(const Prepared& prepared, const Case& c, const Backend& backend,
                         bool fresh) const {
  std::vector<Inputs> samples;
  for (const auto& reference : prepared.references) {
    const auto sample = static_cast<int>(samples.size());
    samples.push_back(&c == prepared.task.c.get() ? reference->inputs()
                                                  : make_inputs(c, settings_.seed, sample));
  }
  std::vector<std::string> observe;
  if (!prepared.evaluations.empty()) observe = prepared.evaluations[0].mutated;
  std::erase_if(observe, [&](const auto& name) { return find_input(c, name) == nullptr; });
  return execute(c, samples, backend, prepared.rules.precision, observe, budget_for(prepared.task),
                 fresh, prepared.footprint.device);
}

/// Some of eager PyTorch's kernels leave early on an empty tensor, with the wrong shape.
bool Bench::is_other_empty_shape(const Prepared& prepared, const Mismatch& mismatch,
                                 const std::vector<Tensor>& got) const {
  const auto output = static_cast<size_t>(mismatch.output);
  const Evaluation& eager = prepared.evaluations[0];
  const Case& c = *prepared.task.c;
  if (mismatch.kind != Mismatch::Kind::shape || samples_of(c) > 1 || got[output].numel() > 0 ||
      eager.outputs[output].numel() > 0) {
    return false;
  }
  const auto meta =
      trace_shapes(pool_, prepared.task.backend->python, budget(), c, prepared.rules.precision);
  const Ref& source = eager.sources[output];
  if (!meta || !meta->steps.contains(source.name)) return false;
  const auto& results = meta->steps.at(source.name).results;
  const auto index = static_cast<size_t>(std::max(source.index, 0));
  return index < results.size() && results[index].shape == got[output].shape();
}

Result Bench::assess(const Prepared& prepared, const Execution& execution,
                     const Execution* baseline) const {
  Result result = result_for(prepared.task, outcome_of(execution));
  result.placement = execution.placement;
  const bool widened = prepared.evaluations[0].widened;
  if (result.verdict == Verdict::error && result.stage == Stage::exporting && widened) {
    result.verdict = Verdict::unsupported;  // PyTorch itself lacks the case in this precision.
  }
  if (result.verdict != Verdict::pass) return result;

  Rules rules = prepared.rules;
  if (widened || execution.took_float32 || (baseline != nullptr && baseline->took_float32)) {
    rules.allow_either(rules.precision, Dtype::float32);
  }
  // In a pack, a case has as many samples as the one with the most.
  for (size_t sample = 0; sample < prepared.evaluations.size(); ++sample) {
    const Evaluation& eager = prepared.evaluations[sample];
    const auto& got = execution.outputs.at(sample);
    const auto* expected = baseline != nullptr ? &baseline->outputs.at(sample) : nullptr;
    Judgement judgement =
        judge(*prepared.task.c, eager, got, rules, *prepared.references[sample], expected);
    if (judgement.mismatch && is_other_empty_shape(prepared, *judgement.mismatch, got)) {
      judgement = {Verdict::skipped,
                   "the result is not unique: PyTorch's kernel and its shape function give "
                   "different empty shapes"};
    }
    const bool revalued = prepared.task.revalued && sample > 0;
    const auto is_small = [](const Tensor& each) { return each.numel() <= kMostMeasuredElements; };
    if (settings_.differences || (!revalued && std::ranges::all_of(got, is_small))) {
      result.differences.push_back(
          measure_difference(got, expected != nullptr ? *expected : eager.outputs));
    }
    if (revalued && (judgement.verdict != Verdict::wrong || result.verdict == Verdict::wrong))
      continue;
    result.units = std::max(result.units, judgement.units);
    if (judgement.verdict >= result.verdict) continue;
    result.verdict = judgement.verdict;
    result.sample = static_cast<int>(sample);
    result.message =
        sample_prefix(*prepared.task.c, revalued ? 0 : result.sample) + judgement.message;
    result.mismatch = std::move(judgement.mismatch);
    if (revalued) result.differences = {measure_difference(got, eager.outputs)};
  }
  if (result.verdict != Verdict::wrong && !execution.clobbered.empty()) {
    result.verdict = Verdict::wrong;
    result.mismatch = {.kind = Mismatch::Kind::clobbered, .got = execution.clobbered[0]};
    result.message = describe(*result.mismatch);
  }
  if (result.verdict != Verdict::pass) return result;
  if (!settings_.allow_all_zero && all_zero(execution.outputs[0])) {
    result.verdict = Verdict::error;
    result.message = "every output is zero, which --no-allow-all-zero-output refuses";
  } else if (!execution.on_device.empty() && std::ranges::count(execution.on_device, true) == 0) {
    result.verdict = Verdict::fallback;
    result.message = "right, but the device or delegate asked for ran none of it";
  }
  return result;
}

/// Afterwards, `fresh` says whether the worker really was.
Result Bench::attempt(const Prepared& prepared, bool& fresh) const {
  const Task& task = prepared.task;
  if (prepared.rows) return prepared.rows->run(prepared.footprint.device, fresh);
  const Execution execution = execute(prepared, *task.c, *task.backend, fresh);
  const bool asked_for_fresh = std::exchange(fresh, execution.fresh);
  if (prepared.rejection) {
    const bool died = execution.failure && execution.failure->verdict == Verdict::crash;
    Result result = result_for(task, died ? *execution.failure : prepared.rejection->outcome);
    if (died) result.message += ", on a case that eager PyTorch rejects with an exception";
    return result;
  }
  if (task.baseline == nullptr) return assess(prepared, execution);

  const Execution baseline =
      execute(prepared, *task.baseline_case, *task.baseline, asked_for_fresh);
  fresh = fresh && baseline.fresh;
  const Outcome other = outcome_of(baseline);
  Result result = result_for(task, outcome_of(execution));
  if (result.verdict == Verdict::pass && other.verdict == Verdict::pass) {
    result = assess(prepared, execution, &baseline);
  } else if (result.verdict == Verdict::pass) {
    // The first side of a pair runs on the backend under test, so its failure is the backend's.
    const bool pair = task.baseline == task.backend;
    result = result_for(task, other);
    result.milliseconds = execution.milliseconds;
    if (!pair) result.verdict = Verdict::invalid;
    result.message.insert(0, pair ? task.baseline_case->id + ": "
                                  : fmt::format("the baseline {} gave nothing to compare with: ",
                                                task.baseline->name));
  }
  result.baseline = other;
  return result;
}

Result Bench::run_alone(const Prepared& prepared, bool suspect) const {
  const Task& task = prepared.task;
  const bool probe = task.mode == Task::Mode::probe;
  if (prepared.rejection && (!prepared.rejection->raised || probe)) {
    return result_for(task, prepared.rejection->outcome);
  }
  // Waiting out a hang twice would double its cost, so a suspect always starts fresh.
  bool fresh = suspect;
  Result result = attempt(prepared, fresh);
  const bool in_doubt = probe ? result.verdict == Verdict::crash
                              : is_fault(result.verdict) && result.verdict != Verdict::hang;
  if (in_doubt && !fresh) {
    fresh = true;
    result = attempt(prepared, fresh);
  }
  if (result.verdict == Verdict::imprecise || is_doubtful(prepared, result)) {
    look_for_corruption(prepared, result);
  }
  return result;
}

bool Bench::is_doubtful(const Prepared& prepared, const Result& result) const {
  return result.verdict == Verdict::pass && result.units > kPlainRounding &&
         with_exact_values(*prepared.task.c, prepared.evaluations[0], prepared.rules);
}

void Bench::look_for_corruption(const Prepared& prepared, Result& result) const {
  if (prepared.task.baseline != nullptr || settings_.tolerance) return;
  auto exact = with_exact_values(*prepared.task.c, prepared.evaluations[0], prepared.rules);
  if (!exact) return;
  Prepared again =
      prepare({std::make_shared<const Case>(std::move(*exact)), prepared.task.backend}, 0);
  if (again.rejection) return;
  // A kernel that works in another basis, as Winograd's does, is off by a fraction; a lost or
  // misplaced term is off by a whole number.
  again.rules.tolerance = Tolerance{0, 0.5};
  bool fresh = false;
  Result check = attempt(again, fresh);
  if (check.verdict != Verdict::wrong) return;
  result.verdict = Verdict::wrong;
  result.message =
      "not rounding: with inputs of -1, 0 and 1, which add up exactly, " + check.message;
  result.mismatch = std::move(check.mismatch);
  result.on_exact_values = true;
}

}  // namespace opcliff
