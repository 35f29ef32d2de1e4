#include "worker/requests.h"

#include <fmt/format.h>

#include "graph/libraries.h"
#include "graph/wire.h"
#include "support/error.h"
#include "support/text.h"
#include "tensor/range.h"
#include "worker/reference.h"

namespace opcliff {
namespace {

Json body_of(Reply reply, const char* problem) {
  if (reply.failure) throw Error(problem + reply.failure->message);
  return std::move(reply.body);
}

Reply profile(WorkerPool& pool, const char* what, const EagerJob& job, const Case& narrow) {
  Parcel parcel;
  const Inputs inputs = make_inputs(job.c, 0, 0);
  Json request = case_request(what, job.c, {&inputs, 1}, job.precision, parcel);
  request["narrow"] = to_wire(narrow);
  request["below"] = kInfinityStandIn;
  return pool.reference_worker(job.python, false)
      ->call(request, job.budget, parcel.seal(), Stage::run);
}

}  // namespace

BackendSource source_of(WorkerPool& pool, const Backend& backend, bool symbolic, bool users_module,
                        bool quantised) {
  const Json request = {{"do", "backend.repro"},
                        {"backend", to_wire(backend)},
                        {"symbolic", symbolic},
                        {"users_module", users_module},
                        {"quantised", quantised}};
  const Json body = body_of(pool.backend_worker(backend, false)->call(request, kStartUp),
                            "cannot write a repro script: ");
  return {body.at("source"), body.at("float32"), body.at("writes_inputs"), body.at("guards"),
          body.at("tuning")};
}

ArtifactFacts facts_of(WorkerPool& pool, const Backend& backend, const fs::path& file) {
  const Json request = {{"do", "backend.artifact"},
                        {"backend", to_wire(backend)},
                        {"path", fs::absolute(file).string()}};
  const Reply reply = pool.backend_worker(backend, true)->call(request, kStartUp, {}, Stage::load);
  if (const auto& failure = reply.failure) {
    throw Error(fmt::format(
        "{} cannot load {}{}: {}", backend.title, file.string(),
        failure->verdict == Verdict::unsupported ? "" : ", which may be damaged or incomplete",
        one_line(is_death(failure->verdict) ? headline(*failure) : failure->message, 600)));
  }
  const Json& body = reply.body;
  ArtifactFacts facts{{},
                      body.at("outputs"),
                      body.at("bounded"),
                      body.at("writes_first"),
                      parse_dtype(body.at("precision").get<std::string>()).value(),
                      body.at("quantised")};
  for (const Json& each : body.at("inputs")) {
    Port& port = facts.inputs.emplace_back(
        Port{each.at("name"), parse_dtype(each.at("dtype").get<std::string>())});
    if (!each.at("shape").is_null()) port.shape = each["shape"].get<Shape>();
  }
  return facts;
}

std::string save_converted(WorkerPool& pool, const Job& job, const fs::path& folder) {
  Parcel parcel;
  Json request = case_request("backend.save", job.c, job.samples, job.rounded_to, parcel);
  request["backend"] = to_wire(job.backend);
  request["quantised"] = is_quantised(job.c);
  request["folder"] = fs::absolute(folder).string();
  const Reply reply =
      pool.backend_worker(job.backend, false)->call(request, job.budget, parcel.seal());
  return reply.failure ? "" : reply.body.at("source");
}

std::optional<Outcome> run_script(WorkerPool& pool, const Backend& backend, const fs::path& script,
                                  const Budget& budget) {
  const Json request = {{"do", "backend.script"}, {"path", fs::absolute(script).string()}};
  return pool.backend_worker(backend, true)->call(request, budget).failure;
}

std::map<std::string, std::vector<std::string>> operator_parameters(WorkerPool& pool,
                                                                    const std::string& python) {
  return body_of(
             pool.reference_worker(python, false)->call({{"do", "schemas.parameters"}}, kStartUp),
             "cannot check the rules' operators: ")
      .at("operators");
}

std::map<std::string, OperatorHints> unknown_operators(WorkerPool& pool, const std::string& python,
                                                       const std::set<std::string>& names,
                                                       const std::set<std::string>& imports) {
  const Json request = {{"do", "reference.operators"}, {"names", names}, {"imports", imports}};
  const Json body = body_of(pool.reference_worker(python, false)->call(request, kStartUp),
                            "cannot check the operators: ");
  std::map<std::string, OperatorHints> unknown;
  for (const auto& [op, hints] : body.at("unknown").items())
    unknown[op] = {hints.at("overloads"), hints.at("others")};
  return unknown;
}

std::vector<Drift> measure_drift(WorkerPool& pool, const EagerJob& job, const Case& narrow) {
  const Reply reply = profile(pool, "profiling.drift", job, narrow);
  std::vector<Drift> drifts;
  if (reply.failure) return drifts;
  for (const auto& [step, found] : reply.body.at("drift").items())
    drifts.push_back({step, found.at("error"), found.at("largest"), found.at("overflows")});
  return drifts;
}

ValueRanges measure_ranges(WorkerPool& pool, const EagerJob& job) {
  const Reply reply = profile(pool, "profiling.ranges", job, job.c);
  if (reply.failure) throw Error("eager PyTorch cannot run the model: " + headline(*reply.failure));
  ValueRanges ranges;
  for (const auto& [name, results] : reply.body.at("ranges").items()) {
    for (const Json& each : results)
      ranges[name].push_back({each.at(0), each.at(1), each.at(2), each.at(3)});
  }
  return ranges;
}

}  // namespace opcliff
