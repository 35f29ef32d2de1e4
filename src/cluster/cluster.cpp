#include "cluster/cluster.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {

Json offer_json(const Backend& backend, const Json& environment) {
  return {{"full_name", full_name(backend)},
          {"pack", backend.pack},
          {"variants", backend.hunts_variants ? backend.variants : std::vector<std::string>()},
          {"environment", environment}};
}

Cluster::Cluster(const Guardian& guardian, const Installation& installation,
                 const ClusterAddress& where, int local_workers,
                 const std::vector<std::string>& agent_arguments)
    : bridge_(Worker::spawn(guardian, installation, installation.python)) {
  // The bridge asks whether it may use each worker that joins the cluster.
  bridge_->on_question = [insecure = where.insecure](const Json& question) {
    return insecure || is_safe_address(question.at("worker").get<std::string>());
  };
  ask({{"do", "cluster.connect"},
       {"address", checked_address(where)},
       {"ca_file", where.ca_file},
       {"certificate", where.certificate},
       {"key", where.key},
       {"local_workers", local_workers},
       {"arguments", agent_arguments},
       {"version", version()}});
}

Cluster::~Cluster() {
  try {
    if (bridge_->usable()) bridge_->call({{"do", "cluster.close"}}, {15});
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): idle agents end by themselves.
  }
}

Json Cluster::ask(const Json& request) {
  Reply reply = bridge_->call(request, {2 * kStartUp.seconds});
  if (reply.failure) throw Error("cannot use the cluster: " + start_up_problem(*reply.failure));
  if (reply.body.contains("problem")) throw Error(reply.body["problem"].get<std::string>());
  return std::move(reply.body);
}

Backend Cluster::resolve(const std::string& name) {
  const Json answer = ask({{"do", "cluster.survey"}, {"backend", name}});
  const Json offer = Json::parse(answer.at("offer").get<std::string>());
  Offer& kept = offers_[name] = {offer.at("environment")};
  answer.at("workers").get_to(kept.workers);
  Backend backend{name, offer.at("full_name")};
  backend.pack = offer.at("pack");
  offer.at("variants").get_to(backend.variants);
  kept.environment.at("packages").get_to(backend.versions);
  return backend;
}

size_t Cluster::threads(const Backend& backend) const {
  size_t total = 0;
  for (const auto& [worker, count] : offers_.at(backend.name).workers) total += count;
  return total;
}

bool Cluster::share_a_worker(const Backend& one, const Backend& other) const {
  return std::ranges::any_of(offers_.at(one.name).workers, [&](const auto& worker) {
    return offers_.at(other.name).workers.contains(worker.first);
  });
}

void Cluster::perform(const std::vector<Job>& jobs, const Hearer& hear) {
  for (size_t i = 0; i < jobs.size(); ++i) {
    ask({{"do", "cluster.submit"},
         {"job", i},
         {"needs", jobs[i].needs},
         {"streams", jobs[i].streams},
         {"request", dump(jobs[i].request)}});
  }
  std::map<size_t, Json> environments;
  for (bool busy = true; busy;) {
    const Json answer = ask({{"do", "cluster.poll"}});
    for (const Json& parcel : answer.at("parcels")) {
      const size_t job = parcel.at("job");
      for (const Json& line : parcel.at("lines")) {
        const Json event = Json::parse(line.get_ref<const std::string&>());
        if (event.contains("error")) {
          throw Error(fmt::format("on the worker {}: {}", parcel.at("worker").get<std::string>(),
                                  event["error"].get<std::string>()));
        }
        if (event.contains("environment")) {
          environments[job] = event["environment"];
          environments[job]["worker"] = parcel.at("worker");
        } else if (event.contains("broken_shortcuts")) {
          on_broken_shortcuts(event["broken_shortcuts"]);
        } else {
          hear(job, event, environments.at(job));
        }
      }
    }
    busy = answer.at("busy");
  }
}

}  // namespace opcliff
