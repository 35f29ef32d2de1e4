#include "worker/worker_executor.h"

#include "graph/calls.h"
#include "graph/libraries.h"
#include "graph/wire.h"
#include "run/footprint.h"
#include "worker/reference.h"

namespace opcliff {
namespace {

/// A worker that has converted for so long holds gigabytes, which the oracle's runs now need.
constexpr double kSecondsOfALargeJob = 30;

/// The rest of a device's memory is left for the workers themselves, and for the small cases.
constexpr double kUsableShare = 0.85;
/// A job that needs less than this on the device does not wait for room there.
constexpr double kLargeDeviceBytes = 0x1p28;
/// Comparing a giant result with those of its slices takes so much.
constexpr double kBytesForSlices = 0x1p30;
/// The whole and its slices both run within one time limit, and a hang must stand out from them.
constexpr double kRunsOfATimeLimit = 4;

double usable_memory(WorkerPool& pool, const Backend& backend) {
  const Facts device = pool.device_of(backend);
  const auto size = device.find("gpu_memory_gib");
  return size == device.end() ? 0 : kUsableShare * std::stod(size->second) * 0x1p30;
}

/// Sends the job, with the keys of `more`, and fills in how it ended.
Reply ask_once(WorkerPool& pool, const char* what, const Job& job, const Json& more,
               Execution& execution) {
  Parcel parcel;
  Json request = case_request(what, job.c, job.samples, job.rounded_to, parcel);
  request["backend"] = to_wire(job.backend);
  request["quantised"] = is_quantised(job.c);
  request["device_bytes"] = job.device_bytes;
  if (!job.backward.of.empty()) {
    request["backward"] = {{"of", job.backward.of}, {"seeds", job.backward.seeds}};
    for (const Upstream each : job.backward.layouts)
      request["backward"]["layouts"].push_back(name(each));
  }
  request.update(more);
  const auto worker = pool.backend_worker(job.backend, job.fresh);
  execution.fresh = worker->uses++ == 0;
  std::string retried;
  worker->on_question = [&](const Json& question) {
    const std::string text = question.at("error").at("text");
    if (pool.own_errors.has(job.backend.name, text) || !should_retry_without_shortcuts(question))
      return false;
    retried = text;
    return true;
  };
  Reply reply = worker->call(request, job.budget, parcel.seal());
  worker->on_question = should_retry_without_shortcuts;
  if (!retried.empty() && reply.failure)
    pool.own_errors.note(job.backend.name, retried, reply.failure->message);
  // After a failure, the device's memory may still be held by the exception's frames.
  if (job.is_last || reply.build_seconds > kSecondsOfALargeJob ||
      (reply.failure && job.device_bytes >= kLargeDeviceBytes))
    worker->spent = true;
  execution.failure = std::move(reply.failure);
  execution.affected_outputs = std::move(reply.affected_outputs);
  return reply;
}

/// Large jobs share a device, and each is held to its share, as its temporaries cannot be foreseen.
/// One that lacks memory is given twice as much, and at last the whole, unless that would keep
/// a search waiting.
Reply ask_backend(WorkerPool& pool, const char* what, const Job& job, Json more,
                  Execution& execution) {
  const double all = job.device_bytes < kLargeDeviceBytes ? 0 : usable_memory(pool, job.backend);
  if (all == 0) return ask_once(pool, what, job, more, execution);
  // The worker says at once that it cannot fit, so it need not wait.
  if (job.device_bytes > all / kUsableShare) return ask_once(pool, what, job, more, execution);
  // A new worker takes as long to start as such a job to run, and needs no room for that.
  pool.backend_worker(job.backend, job.fresh);
  for (const double room : {1, 2}) {
    const double limit = room * job.device_bytes + kBytesForSlices;
    if (limit >= all) break;
    const MemoryGate::Pass pass(pool.device_gate, limit / all, job.one_of_many);
    more["device_limit"] = limit;
    Reply reply = ask_once(pool, what, job, more, execution);
    const Verdict verdict = execution.failure ? execution.failure->verdict : Verdict::pass;
    if (verdict != Verdict::skipped && verdict != Verdict::out_of_memory) return reply;
  }
  if (job.budget.is_hurried()) {
    execution.failure = {Verdict::skipped, Stage::run, kTooSlowToJudge};
    return {};
  }
  more.erase("device_limit");
  const MemoryGate::Pass pass(pool.device_gate, 1);
  return ask_once(pool, what, job, more, execution);
}

/// The same, and fills in what every kind of execution has.
Reply send_job(WorkerPool& pool, const char* what, const Job& job, const Json& more,
               Execution& execution) {
  Reply reply = ask_backend(pool, what, job, more, execution);
  if (execution.failure) return reply;
  reply.body.at("placement").get_to(execution.placement);
  if (const Json counts = reply.body.value("integer_kernels", Json()); !counts.is_null())
    execution.integer_kernels = {counts.at(0), counts.at(1)};
  execution.on_device = reply.body.value("on_device", std::vector<bool>());
  execution.overrun = reply.body.value("overrun", std::vector<std::string>());
  execution.took_float32 = reply.body.at("float32");
  execution.build_seconds = reply.build_seconds;
  execution.run_seconds = reply.run_seconds;
  return reply;
}

}  // namespace

double WorkerExecutor::device_memory(const Backend& backend) const {
  return usable_memory(pool_, backend);
}

bool WorkerExecutor::keeps_views(const Backend& backend) const {
  if (!backend.exports) return true;
  const std::scoped_lock lock(views_mutex_);
  const auto [known, is_new] = keeps_views_.emplace(backend.python + dump(to_wire(backend)), false);
  if (!is_new) return known->second;
  const TensorSpec square{{Dtype::float32, {2, 2}}};
  const Case c{
      "views",
      {{"x", square}, {"y", square}},
      {{"view", "aten::t.default", {Ref{"x"}}}, {"write", "aten::neg_.default", {Ref{"y"}}}},
      {{"view"}, {"write"}}};
  const Inputs inputs = make_inputs(c, 0, 0);
  const Execution run = execute({c, {&inputs, 1}, backend, Dtype::float32, budget(), false, {"y"}});
  if (run.views.empty() || run.views[0].outputs.size() < 2) return false;
  const Views& views = run.views[0];
  return known->second = views.outputs[0].meets(views.arguments.at("x")) &&
                         views.outputs[1].meets(views.arguments.at("y"));
}

EagerRun WorkerExecutor::evaluate(const EagerJob& job, const Inputs& inputs, bool schemas) const {
  auto reference = std::make_unique<WorkerReference>(pool_, job, inputs);
  EagerRun run = reference->evaluate(schemas);
  if (!run.rejection) run.reference = std::move(reference);
  return run;
}

std::optional<Evaluation> WorkerExecutor::trace(const EagerJob& job) const {
  const Case first = forward_only(job.c);
  return WorkerReference(pool_, {first, job.python, job.precision, job.budget}, {}).shapes();
}

std::optional<Case> WorkerExecutor::export_graph(const EagerJob& job, const Inputs& inputs,
                                                 bool decompose) const {
  return WorkerReference(pool_, job, inputs).export_graph(decompose);
}

Quantised WorkerExecutor::quantise(const Job& job) const {
  Execution execution;
  const Reply reply = ask_backend(pool_, "exporting.quantised", job, Json::object(), execution);
  if (execution.failure) return {execution.failure};
  return {std::nullopt, graph_in(reply, job.c)};
}

Execution WorkerExecutor::execute(const Job& job) const {
  Execution execution;
  Json more = {{"observe", job.observe}, {"repeats", settings_.repeats}};
  if (job.trusts_sizes) more["trusts_sizes"] = true;
  if (job.pack) more["pack"] = true;
  if (job.watched != Watched::no)
    more["watched"] = job.watched == Watched::all ? "all" : "rewrites";
  if (const Artifact* file = job.artifact) {
    more["artifact"] = {{"path", file->path},
                        {"inputs", file->inputs},
                        {"outputs", file->outputs},
                        {"returns_writes", file->returns_writes}};
  }
  const Reply reply = send_job(pool_, "backend.execute", job, more, execution);
  if (execution.failure) return execution;
  const Json& body = reply.body;
  execution.clobbered = body.value("clobbered", std::vector<std::string>());
  execution.reached = body.value("reached", execution.reached);
  execution.milliseconds = body.value("milliseconds", std::vector<double>());
  for (const Json& views : body.value("views", Json::array()))
    execution.views.push_back(views_from(views));
  size_t next = 0;
  for (const size_t count : body.value("counts", std::vector<size_t>())) {
    auto& outputs = execution.outputs.emplace_back();
    for (size_t i = 0; i < count; ++i) outputs.push_back(reply.tensors.at(next++));
  }
  return execution;
}

PartExecution WorkerExecutor::execute_parts(const Job& job, const PartRequest& request) const {
  const auto pair = [](PartRequest::Lengths each) { return Shape{each.operand, each.result}; };
  PartExecution execution;
  Json more = {{"cut", request.cut},
               {"axis", request.axis},
               {"whole", pair(request.whole)},
               {"slice", pair(request.slice)},
               {"part", pair(request.part)},
               {"step", pair(request.step)},
               {"margin", request.margin},
               {"wanted", request.wanted},
               {"stray_levels", request.stray_levels},
               {"worst_places", request.worst_places}};
  if (job.one_of_many) more["most_seconds"] = job.budget.run_seconds / kRunsOfATimeLimit;
  const Reply reply = send_job(pool_, "parts.execute", job, more, execution);
  const Json& body = reply.body;
  if (body.contains("too_slow"))
    execution.failure = {Verdict::skipped, Stage::run, kTooSlowToJudge};
  if (execution.failure || !body.contains("parts")) return execution;
  execution.outputs = {reply.tensors};
  body.at("parts").get_to(execution.parts);
  body.at("clobbered").get_to(execution.clobbered);
  execution.all_compared = body.at("all_compared");
  for (const Json& type : body.at("types")) execution.types.push_back(type_from_wire(type));
  for (const Json& level : body.at("strays")) {
    if (!level.at("first").is_null())
      execution.strays.emplace_back(level["first"], level.at("count"));
  }
  return execution;
}

}  // namespace opcliff
