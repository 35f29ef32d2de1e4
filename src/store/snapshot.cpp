#include "store/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <utility>

#include "support/text.h"

namespace opcliff {
namespace {

using Runs = std::vector<RunRecord>;

/// A hunt's subject ends in its shard.
bool are_shards_of_one(const RunRecord& a, const RunRecord& b) {
  const auto subject = [](const RunRecord& run) {
    return run.command == "hunt" ? run.subject.substr(0, run.subject.rfind(' ')) : run.subject;
  };
  return a.command == b.command && subject(a) == subject(b) &&
         shard_of(a).second == shard_of(b).second;
}

/// Takes the newest run from `runs`, with what belongs to it.
Runs take_latest(Runs& runs) {
  const auto main =
      std::ranges::find_if(runs, [](const RunRecord& run) { return run.command != "explain"; });
  if (main == runs.end()) return std::exchange(runs, {});
  Runs taken = {*main};
  std::set<int> shards = {shard_of(*main).first};
  auto next = main + 1;
  while (next != runs.end() && are_shards_of_one(*main, *next) &&
         shards.insert(shard_of(*next).first).second) {
    taken.push_back(*next++);
  }
  taken.insert(taken.end(), runs.begin(), main);
  runs.erase(runs.begin(), next);
  return taken;
}

Runs choose_runs(Runs runs, const std::string& which, const fs::path& path) {
  if (runs.empty()) throw Error(path.string() + " holds no run");
  if (which == "all") return runs;
  if (which == "latest") return take_latest(runs);
  if (which == "previous") {
    take_latest(runs);
    if (runs.empty())
      throw Error(path.string() + " holds only one run, so there is none before it");
    return take_latest(runs);
  }
  std::string listed;
  for (const RunRecord& run : runs) {
    if (std::to_string(run.id) == which) return {run};
    if (&run - runs.data() < 10)
      listed += fmt::format("\n  {}  {}  {}", run.id, run.started,
                            one_line(join(run.arguments, " "), 120));
  }
  throw Error(fmt::format("{} has no run \"{}\"; name latest, previous, all, or one of:{}",
                          path.string(), which, listed));
}

}  // namespace

Snapshot read_store(const fs::path& path, const std::string& which) {
  Store store(path, Database::Access::read);
  Runs all = store.runs();
  Snapshot snapshot{path, choose_runs(all, which, path)};
  take_latest(all);
  snapshot.has_previous = !all.empty();
  std::map<int64_t, int64_t> places;
  std::map<std::pair<std::string, std::string>, int64_t> given_by;
  for (const RunRecord& run : snapshot.runs) {
    int64_t count = 0;
    store.for_results(run.id, [&](StoredResult stored) {
      ++count;
      if (snapshot.runs.size() > 1 &&
          given_by.try_emplace({stored.result.case_id, stored.result.backend}, run.id)
                  .first->second != run.id &&
          (which == "all" || run.command == "explain")) {
        return;
      }
      const auto [place, is_new] = places.try_emplace(stored.environment);
      if (is_new) place->second = snapshot.place_of(store.environment(stored.environment));
      stored.environment = place->second;
      stored.added_later = run.command == "explain" && snapshot.runs[0].command != "explain";
      snapshot.results.push_back(std::move(stored));
    });
    for (StoredFinding& stored : store.findings(run.id)) {
      const auto is_it = [&](const StoredFinding& each) {
        return each.finding.id == stored.finding.id;
      };
      if (std::ranges::none_of(snapshot.findings, is_it))
        snapshot.findings.push_back(std::move(stored));
    }
    if (run.status == "complete") continue;
    snapshot.cut_short = true;
    snapshot.notes.push_back(fmt::format(
        "Run {} is not complete ({}): it has {}{}.", run.id,
        run.status == "running" ? "it is still running, or was killed" : run.status,
        plural(count, "result"), run.planned > count ? " of " + with_commas(run.planned) : ""));
  }
  if (which != "all") std::ranges::stable_sort(snapshot.results, {}, &StoredResult::position);
  return snapshot;
}

std::vector<std::string> Snapshot::backends() const {
  std::set<std::string> names;
  for (const StoredResult& stored : results) names.insert(stored.result.backend);
  return {names.begin(), names.end()};
}

int64_t Snapshot::place_of(const Json& environment) {
  auto found = std::ranges::find(environments, environment);
  if (found == environments.end()) found = environments.insert(found, environment);
  return found - environments.begin();
}

std::string_view label_of(const StoredResult& stored) {
  return stored.judged ? name(stored.result.verdict) : "unjudged";
}

std::pair<int, int> shard_of(const RunRecord& run) {
  std::string text;
  for (size_t i = 0; i < run.arguments.size(); ++i) {
    if (run.arguments[i].starts_with("--shard=")) text = run.arguments[i].substr(8);
    if (i > 0 && run.arguments[i - 1] == "--shard") text = run.arguments[i];
  }
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) return {1, 1};
  return {std::stoi(parts[0]), std::stoi(parts[1])};
}

std::string missing_shards(const Runs& runs) {
  std::map<int, std::set<int>> present;
  for (const RunRecord& run : runs) present[shard_of(run).second].insert(shard_of(run).first);
  std::vector<std::string> missing;
  for (const auto& [count, shards] : present) {
    for (int shard = 1; shard <= count && missing.size() < 20; ++shard) {
      if (!shards.contains(shard)) missing.push_back(fmt::format("{}/{}", shard, count));
    }
  }
  if (missing.empty()) return {};
  return fmt::format("{} {} missing",
                     missing.size() == 1 ? "shard " + missing[0] : "shards " + join(missing, ", "),
                     missing.size() == 1 ? "is" : "are");
}

}  // namespace opcliff
