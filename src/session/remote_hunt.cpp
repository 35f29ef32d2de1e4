#include "session/remote_hunt.h"

#include <fmt/format.h>

#include <algorithm>

#include "gate/known_failures.h"
#include "gate/merging.h"
#include "support/interrupt.h"
#include "support/text.h"

namespace opcliff {

namespace {

/// How far past the budget a shard may end, as its worker's clock may differ from this one.
constexpr double kGraceSeconds = 5;

double wall_seconds() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string text_of_cases(const std::vector<Case>& cases) {
  return cases.empty() ? "" : suite_text(cases);
}

std::vector<Case> cases_in(const std::string& text) {
  std::vector<Case> cases;
  if (text.empty()) return cases;
  for (const Test& test : parse_suite(text, "cases.yaml").tests) cases.push_back(*test.sides.at(0));
  return cases;
}

Json shard_request(const Backend& backend, const HuntOrder& order, size_t shard, size_t shards,
                   double seconds) {
  const Territory& territory = order.territory;
  const auto count = static_cast<int64_t>(shards);
  Json request = {{"do", "hunt"},
                  {"backend", backend.name},
                  {"ops", territory.patterns},
                  {"grad", territory.demands.gradients},
                  {"strides", territory.demands.strides},
                  {"pieces", text_of_cases(territory.pieces)},
                  {"seed", order.seed},
                  {"shard", territory.shard + territory.shards * shard},
                  {"shards", territory.shards * shards},
                  {"seconds", seconds},
                  {"deadline", wall_seconds() + order.seconds + kGraceSeconds},
                  {"cases", order.most_cases / count +
                                (static_cast<int64_t>(shard) < order.most_cases % count ? 1 : 0)},
                  {"known", Json::array()},
                  {"earlier", Json::array()}};
  for (const Finding& known : order.known) request["known"].push_back(known_entry(known));
  for (const auto& [folder, finding] : order.resumed)
    request["known"].push_back(known_entry(finding));
  for (const auto& [key, result] : order.earlier)
    request["earlier"].push_back(Json::array({key, to_json(result)}));
  return request;
}

Json hunt_outcome_json(const HuntOutcome& outcome) {
  const Coverage& coverage = outcome.coverage;
  Json json = {{"counts",
                {coverage.subjects, coverage.subjects_tried, coverage.pairs, coverage.pairs_tried,
                 coverage.symbolic_cases, coverage.opinfo_cases, coverage.near_misses,
                 coverage.resized_cases, coverage.subjects_at_tails, coverage.parameter_cases}},
               {"unsupported", coverage.unsupported},
               {"edges_left", coverage.edges_left},
               {"findings", Json::object()},
               {"too_slow", outcome.too_slow},
               {"unfinished", outcome.unfinished},
               {"opinfo_problem", outcome.opinfo_problem},
               {"unexplained_verdicts", outcome.unexplained_verdicts},
               {"unexplained", text_of_cases(outcome.unexplained)}};
  for (const auto& [name, tally] : outcome.findings)
    json["findings"][name] = {tally.urgency, tally.cases, tally.also_in, tally.shipped};
  return json;
}

void add_shard(HuntOutcome& whole, const Json& json) {
  for (const auto& [name, tally] : json.at("findings").items()) {
    whole.findings[name] = {tally.at(0), whole.findings[name].cases + tally.at(1).get<int64_t>(),
                            tally.at(2), tally.at(3)};
  }
  const std::vector<int64_t> counts = json.at("counts");
  whole.coverage.add_shard({counts.at(0), counts.at(1), counts.at(2), counts.at(3), counts.at(4),
                            counts.at(5), counts.at(6), counts.at(7), counts.at(8), counts.at(9),
                            json.at("unsupported"), json.at("edges_left")});
  whole.too_slow += json.at("too_slow").get<int64_t>();
  whole.unfinished += json.at("unfinished").get<int64_t>();
  if (whole.opinfo_problem.empty()) whole.opinfo_problem = json.at("opinfo_problem");
  whole.unexplained_verdicts.merge(json.at("unexplained_verdicts").get<std::set<Verdict>>());
  std::ranges::move(cases_in(json.at("unexplained")), std::back_inserter(whole.unexplained));
}

/// The folders on this host of the findings that the shards send.
class Inbox {
 public:
  Inbox(const fs::path& root, const HuntObserver& observer) : root_(root), observer_(observer) {}

  void save(size_t job, const StoredFinding& stored, const std::string& former) {
    const fs::path folder = write_finding(stored, root_);
    const fs::path replaced = former.empty() ? fs::path() : let_go(job, former, folder);
    folders_[{job, stored.finding.id}] = folder;
    observer_.on_saved(folder, replaced);
  }

  void remove(size_t job, const std::string& name) {
    if (const fs::path gone = let_go(job, name, {}); !gone.empty()) observer_.on_removed(gone);
  }

  /// Shards do not know of each other's findings, so some faults have several.
  void drop_duplicates(std::vector<HuntOutcome>& outcomes) {
    std::set<fs::path> folders;
    for (const auto& [key, folder] : folders_) folders.insert(folder);
    std::vector<StoredFinding> distinct;
    for (const fs::path& folder : folders) {
      const auto [kept, dropped] = add_distinct(distinct, StoredFinding::read(folder));
      if (dropped.empty()) continue;
      remove_finding(root_ / dropped);
      observer_.on_removed(root_ / dropped);
      for (HuntOutcome& outcome : outcomes) {
        if (const auto tally = outcome.findings.extract(dropped))
          outcome.findings[kept].cases += tally.mapped().cases;
      }
    }
  }

 private:
  /// Removes the folder and gives it, unless it is `kept` or another shard has it too.
  fs::path let_go(size_t job, const std::string& name, const fs::path& kept) {
    const auto entry = folders_.extract({job, name});
    if (!entry || std::ranges::any_of(
                      folders_, [&](const auto& other) { return other.second == entry.mapped(); }))
      return {};
    if (entry.mapped() != kept) remove_finding(entry.mapped());
    return entry.mapped();
  }

  const fs::path& root_;
  const HuntObserver& observer_;
  std::map<std::pair<size_t, std::string>, fs::path> folders_;
};

}  // namespace

std::vector<HuntOutcome> hunt_on_cluster(Cluster& cluster, const std::vector<Backend>& backends,
                                         const std::vector<HuntOrder>& orders, const fs::path& root,
                                         const HuntObserver& observer) {
  std::vector<Cluster::Job> jobs;
  std::vector<size_t> owners;
  for (size_t i = 0; i < backends.size(); ++i) {
    const auto rivals = std::ranges::count_if(
        backends, [&](const Backend& other) { return cluster.share_a_worker(backends[i], other); });
    const size_t shards = std::min(cluster.threads(backends[i]), orders[i].territory.size());
    for (size_t shard = 0; shard < shards; ++shard) {
      jobs.push_back({{backends[i].name},
                      shard_request(backends[i], orders[i], shard, shards,
                                    orders[i].seconds / static_cast<double>(rivals)),
                      true});
      owners.push_back(i);
    }
  }
  std::vector<HuntOutcome> outcomes(backends.size());
  Inbox inbox(root, observer);
  std::set<std::string> seen;
  std::set<size_t> ended;
  const auto hear = [&](size_t job, const Json& event, const Json& environment) {
    for (const Json& each : event.value("results", Json::array())) {
      const Result result = result_from_json(each.at(1));
      if (seen.insert(result.backend + "\n" + result.case_id).second)
        observer.on_result(each.at(0), result, environment);
    }
    if (event.contains("saved"))
      inbox.save(job, stored_finding_from_json(event["saved"]), event.at("former"));
    if (event.contains("removed")) inbox.remove(job, event["removed"]);
    if (event.contains("outcome") && ended.insert(job).second)
      add_shard(outcomes[owners[job]], event["outcome"]);
    observer.say(fmt::format("searching on {}: {}", plural(std::ssize(jobs), "thread"),
                             plural(std::ssize(seen), "case")));
  };
  try {
    cluster.perform(jobs, hear);
  } catch (const Interrupted&) {
    for (HuntOutcome& outcome : outcomes) outcome.complete = false;
  }
  inbox.drop_duplicates(outcomes);
  return outcomes;
}

void answer_hunt(const Json& request, Session& session, const Backend& backend,
                 const std::function<void(const Json&)>& send) {
  HuntOrder order{{request.at("ops"),
                   request.at("shard"),
                   request.at("shards"),
                   {request.at("grad"), request.at("strides"), session.settings.imports},
                   cases_in(request.at("pieces"))},
                  request.at("seed"),
                  std::min(request.at("seconds").get<double>(),
                           request.at("deadline").get<double>() - wall_seconds()),
                  request.at("cases")};
  for (const Json& each : request.at("earlier"))
    order.earlier.emplace(each.at(0), result_from_json(each.at(1)));
  for (const Json& entry : request.at("known")) order.known.push_back(finding_of_entry(entry));

  // Each message costs a round trip to the scheduler, so results go together, between activities.
  Json results = Json::array();
  const auto flush = [&] {
    if (!results.empty()) send({{"results", std::exchange(results, Json::array())}});
  };
  HuntObserver observer;
  observer.on_result = [&](const std::string& key, const Result& result, const Json&) {
    results.push_back(Json::array({key, to_json(result)}));
  };
  observer.on_saved = [&](const fs::path& folder, const fs::path& former) {
    send({{"saved", to_json(StoredFinding::read(folder))}, {"former", former.filename().string()}});
  };
  observer.on_removed = [&](const fs::path& folder) {
    send({{"removed", folder.filename().string()}});
  };
  observer.say = [&](const std::string&) { flush(); };
  const HuntOutcome outcome = hunt_here(
      session, backend, order, fs::path(session.guardian.scratch()) / "findings", observer);
  if (!outcome.complete) throw Interrupted();
  flush();
  send({{"outcome", hunt_outcome_json(outcome)}});
}

}  // namespace opcliff
