#include "gate/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "finding/sameness.h"
#include "gate/evidence.h"
#include "gate/timing.h"
#include "support/text.h"

namespace opcliff {
namespace {

using Kind = Change::Kind;
using BackendNames = std::vector<std::string>;
using ByCase = std::map<std::string, const StoredResult*>;

/// By name; then by name without the environment; and two that are each their run's only one.
std::vector<std::pair<std::string, std::string>> pair_backends(BackendNames& before,
                                                               BackendNames& after) {
  std::vector<std::pair<std::string, std::string>> pairs;
  const bool single = before.size() == 1 && after.size() == 1;
  const auto bare = [](const std::string& name) { return name.substr(0, name.rfind('@')); };
  for (const bool exact : {true, false}) {
    std::erase_if(after, [&](const std::string& name) {
      const auto found = std::ranges::find_if(before, [&](const std::string& other) {
        return single || other == name || (!exact && bare(other) == bare(name));
      });
      if (found == before.end()) return false;
      pairs.emplace_back(*found, name);
      before.erase(found);
      return true;
    });
  }
  return pairs;
}

/// The worst result of each case.
ByCase results_on(const Snapshot& snapshot, const std::string& backend) {
  ByCase results;
  for (const StoredResult& stored : snapshot.results) {
    if (stored.result.backend != backend) continue;
    const StoredResult*& kept = results[stored.result.case_id];
    if (kept == nullptr || stored.result.verdict < kept->result.verdict) kept = &stored;
  }
  return results;
}

/// Every value that each key has had, on any host.
std::map<std::string, std::set<std::string>> facts_on(const Snapshot& snapshot,
                                                      const std::string& backend) {
  std::map<std::string, std::set<std::string>> facts;
  for (const Json& environment : snapshot.environments) {
    if (environment.value("backend", "") != backend) continue;
    for (const auto& [group, members] : environment.items()) {
      if (group == "backend" || group == "worker") continue;
      for (const auto& [key, value] : members.items()) {
        facts[members.is_object() ? fmt::format("{}.{}", group, key) : group].insert(
            value.is_string() ? value.get<std::string>() : dump(value));
      }
    }
  }
  return facts;
}

std::vector<EnvironmentDifference> environment_differences(const Snapshot& before,
                                                           const Snapshot& after,
                                                           const BackendComparison& names) {
  auto old_facts = facts_on(before, names.old_name);
  auto new_facts = facts_on(after, names.new_name);
  if (old_facts.empty() || new_facts.empty()) return {};
  for (const auto& [key, values] : new_facts) old_facts.try_emplace(key);
  const auto text = [](const std::set<std::string>& values) {
    return join({values.begin(), values.end()}, " | ");
  };
  std::vector<EnvironmentDifference> differences;
  for (const auto& [key, values] : old_facts) {
    if (values != new_facts[key]) differences.push_back({key, text(values), text(new_facts[key])});
  }
  return differences;
}

std::optional<Kind> classify(const StoredResult& before, const StoredResult& after,
                             const std::set<Verdict>& failing) {
  const Verdict was = before.result.verdict;
  const Verdict now = after.result.verdict;
  if (was == now) {
    const bool as_steady = before.result.rate.has_value() == after.result.rate.has_value();
    return as_steady ? std::nullopt : std::optional(Kind::changed);
  }
  const auto runs = [](const StoredResult& each) {
    return !each.judged || each.result.verdict == Verdict::pass ||
           each.result.verdict == Verdict::imprecise ||
           each.result.verdict == Verdict::inconclusive;
  };
  if (failing.contains(now)) {
    // A wrong answer is news even where the case could not be run before.
    const bool silent = now == Verdict::wrong && was != Verdict::wrong;
    return failing.contains(was) && now > was && !silent ? Kind::changed : Kind::new_fault;
  }
  if (failing.contains(was)) {
    // A failure that came and went may only have stayed away this time.
    return after.judged && was_compared(now) && !before.result.rate ? Kind::fixed : Kind::changed;
  }
  if (was == Verdict::fallback && now == Verdict::inconclusive) return Kind::changed;
  if (!before.judged && now == Verdict::pass) return std::nullopt;
  if (!after.judged && was == Verdict::pass) return std::nullopt;
  if (was == Verdict::skipped || now == Verdict::skipped || runs(before) == runs(after)) {
    if (now == Verdict::unsupported && was != Verdict::skipped) return Kind::lost_support;
    return was == Verdict::unsupported && now != Verdict::skipped ? Kind::gained_support
                                                                  : Kind::changed;
  }
  return runs(before) ? Kind::lost_support : Kind::gained_support;
}

void add_vanished(const ByCase& old_results, const ByCase& new_results,
                  BackendComparison& compared) {
  for (const auto& [id, stored] : old_results) {
    if (new_results.contains(id) || stored->added_later) continue;
    // A pack is a result only while it fails.
    compared.changes.push_back({id.starts_with(kPackIdPrefix) ? Kind::changed : Kind::vanished, id,
                                std::string(label_of(*stored)), "(not run)"});
  }
}

void compare_cases(const Snapshot& before, const Snapshot& after, const ComparisonRules& rules,
                   BackendComparison& compared, std::vector<std::string>& notes) {
  const ByCase old_results = results_on(before, compared.old_name);
  const ByCase new_results = results_on(after, compared.new_name);
  // A hunt draws its cases as time allows, so no two need have the same.
  if (!before.is_hunt() || compared.new_name.empty())
    add_vanished(old_results, new_results, compared);
  std::vector<TimedPair> timed;
  for (const auto& [id, stored] : new_results) {
    const Result& result = stored->result;
    const auto earlier = old_results.find(id);
    if (earlier == old_results.end()) {
      ++compared.only_new;
      // A hunt's other cases are spoken for by its findings.
      if (rules.failing.contains(result.verdict) && !after.is_hunt()) {
        compared.changes.push_back(
            {Kind::new_fault, id, "", std::string(label_of(*stored)), headline_with_rate(result)});
      }
      continue;
    }
    ++compared.common;
    const Result& old = earlier->second->result;
    if (const auto kind = classify(*earlier->second, *stored, rules.failing)) {
      const bool better = kind == Kind::fixed || kind == Kind::gained_support ||
                          (old.rate && result.verdict == Verdict::pass);
      compared.changes.push_back({*kind, id, std::string(label_of(*earlier->second)),
                                  std::string(label_of(*stored)),
                                  better && !old.message.empty() ? "was: " + headline_with_rate(old)
                                                                 : headline_with_rate(result)});
    } else if (!old.milliseconds.empty() && !result.milliseconds.empty()) {
      timed.push_back({id, old.milliseconds, result.milliseconds});
    }
  }
  compared.only_old = std::ssize(old_results) - compared.common;
  const auto too_few = std::erase_if(timed, [](const TimedPair& pair) {
    return std::min(pair.before.size(), pair.after.size()) < kFewestTimings;
  });
  if (too_few > 0) {
    notes.push_back(fmt::format(
        "{} on {} had too few timings to tell a slowdown from noise; use --repeats {} or more.",
        plural(static_cast<int64_t>(too_few), "case"), compared.new_name, kFewestTimings));
  }
  for (const TimeShift& shift : shifts_beyond_noise(timed, rules.slowdown)) {
    const bool slower = shift.after > shift.before;
    compared.changes.push_back(
        {slower ? Kind::slower : Kind::faster, shift.id, fmt::format("{:.4g} ms", shift.before),
         fmt::format("{:.4g} ms", shift.after),
         fmt::format("{:.1f} times as {}",
                     slower ? shift.after / shift.before : shift.before / shift.after,
                     slower ? "long" : "fast")});
  }
}

void compare_findings(const Snapshot& before, const Snapshot& after, const ComparisonRules& rules,
                      BackendComparison& compared) {
  const auto lacking = [](const Snapshot& own, const std::string& own_name, const Snapshot& other,
                          const std::string& other_name) {
    std::vector<const Finding*> found;
    for (const StoredFinding& stored : own.findings) {
      const Finding& finding = stored.finding;
      const auto is_it = [&](const Finding& each) {
        return each.backend.name == other_name && sameness(each, finding) >= Sameness::akin;
      };
      if (finding.backend.name == own_name &&
          std::ranges::none_of(other.findings, is_it, &StoredFinding::finding))
        found.push_back(&finding);
    }
    return found;
  };
  for (const Finding* finding : lacking(after, compared.new_name, before, compared.old_name)) {
    if (!rules.failing.contains(finding->result.verdict)) continue;
    compared.changes.push_back({Kind::new_fault, finding->title, "",
                                std::string(name(finding->result.verdict)),
                                "a finding that the old run did not make"});
  }
  for (const Finding* finding : lacking(before, compared.old_name, after, compared.new_name)) {
    compared.changes.push_back(
        {Kind::changed, finding->title, std::string(name(finding->result.verdict)), "not found",
         "the new run did not make this finding, which is no proof of a fix"});
  }
}

std::vector<std::string> gaps_of(const Snapshot& run, const ComparisonRules& rules) {
  std::vector<std::string> gaps;
  if (run.cut_short) gaps.emplace_back("the new run did not finish");
  // A failure is either in the old run too, or is listed as a new fault.
  const auto fails = [&](const Result& result) { return rules.failing.contains(result.verdict); };
  for (const std::string& backend : backends_without_evidence(run, fails))
    gaps.push_back("the new run compared nothing on " + backend);
  return gaps;
}

}  // namespace

std::string_view name(Kind kind) {
  constexpr std::array<std::string_view, 8> kNames = {"new fault",      "lost support", "vanished",
                                                      "slower",         "changed",      "fixed",
                                                      "gained support", "faster"};
  return kNames.at(static_cast<size_t>(kind));
}

int64_t Comparison::count(Kind kind) const {
  int64_t total = 0;
  for (const BackendComparison& each : backends)
    total += std::ranges::count(each.changes, kind, &Change::kind);
  return total;
}

bool Comparison::has_regression() const {
  return count(Kind::new_fault) + count(Kind::lost_support) + count(Kind::slower) > 0 ||
         (!allows_gaps && (count(Kind::vanished) > 0 || !gaps.empty()));
}

Comparison compare_snapshots(const Snapshot& before, const Snapshot& after,
                             const ComparisonRules& rules) {
  Comparison comparison{.gaps = gaps_of(after, rules), .allows_gaps = rules.allow_gaps};
  for (const Snapshot* side : {&before, &after}) {
    for (const std::string& note : side->notes)
      comparison.notes.push_back(side->source + ": " + note);
  }
  BackendNames old_names = before.backends();
  BackendNames new_names = after.backends();
  auto pairs = pair_backends(old_names, new_names);
  if (pairs.empty()) {
    throw Error(fmt::format("the runs have no backend in common: {} has {}, and {} has {}",
                            before.source, old_names.empty() ? "none" : join(old_names, ", "),
                            after.source, new_names.empty() ? "none" : join(new_names, ", ")));
  }
  for (const std::string& name : old_names) {
    comparison.notes.push_back(name + " is only in the old run.");
    pairs.emplace_back(name, "");
  }
  for (const std::string& name : new_names) pairs.emplace_back("", name);
  // Findings of `explain` are of cases that both runs have, and one side may not have asked for
  // any.
  const auto makes_findings = [](const Snapshot& side) {
    return side.is_hunt() || (!side.runs.empty() && side.runs[0].command == "check");
  };
  for (const auto& [old_name, new_name] : pairs) {
    BackendComparison compared{old_name, new_name};
    compared.environment = environment_differences(before, after, compared);
    if (makes_findings(after)) compare_findings(before, after, rules, compared);
    compare_cases(before, after, rules, compared, comparison.notes);
    std::ranges::stable_sort(compared.changes, {}, &Change::kind);
    comparison.backends.push_back(std::move(compared));
  }
  return comparison;
}

}  // namespace opcliff
