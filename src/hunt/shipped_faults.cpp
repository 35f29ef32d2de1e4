#include "hunt/shipped_faults.h"

#include <algorithm>

#include "finding/sameness.h"
#include "graph/edit.h"

namespace opcliff {

ShippedFaults::ShippedFaults(Runner& runner, const Backend& backend,
                             std::vector<ShippedFault> faults)
    : runner_(runner), backend_(backend) {
  for (ShippedFault& fault : faults) {
    // A rule that needs more than a graph and its values show would take in other faults too.
    if (!fault.rule.only_with.empty() || !fault.rule.is_for(backend.base_name)) continue;
    Entry& entry = entries_[fault.rule.id];
    entry.fault = std::move(fault);
  }
}

std::string ShippedFaults::recognise(const Failure& failure) {
  if (failure.needs_pack) return {};
  for (auto& [id, entry] : entries_) {
    const Rule& rule = entry.fault.rule;
    if (rule.verdict != name(failure.result.verdict) || !meets(rule, failure)) continue;
    std::call_once(entry.run, [this, &own = entry] {
      own.result = run_one(runner_, {own.fault.c, &backend_, Task::Mode::probe});
    });
    if (fails_alike(entry.result, failure.result)) return id;
  }
  return {};
}

std::vector<Pattern> ShippedFaults::neighbours_of(const Failure& failure) const {
  const auto holds = [&](const Pattern& pattern) {
    return !find_matches(pattern, failure.graph, failure.shapes, Match::strict, 1).empty();
  };
  std::vector<Pattern> neighbours;
  for (const auto& [id, entry] : entries_) {
    const Rule& rule = entry.fault.rule;
    for (const Pattern& pattern : rule.patterns) {
      // Reduction brings in no special values, so it cannot stray into a rule that needs some.
      if (rule.verdict == name(failure.result.verdict) && rule.needs_of(pattern).empty() &&
          holds({pattern.reduced, {}, pattern.siblings}) && !holds(pattern))
        neighbours.push_back(pattern);
    }
  }
  return neighbours;
}

bool ShippedFaults::meets(const Rule& rule, const Failure& failure) const {
  for (const Pattern& pattern : rule.patterns) {
    const std::vector<ValueNeed> needs = rule.needs_of(pattern);
    for (const Binding& place :
         find_matches(pattern, failure.graph, failure.shapes, Match::strict)) {
      const auto is_met = [&](const ValueNeed& need) {
        return !place.contains(need.of) || has_values(need, failure, place.at(need.of));
      };
      if (std::ranges::all_of(needs, is_met)) return true;
    }
  }
  return false;
}

bool ShippedFaults::has_values(const ValueNeed& need, const Failure& failure, Ref ref) const {
  // A step of several results stands for its first.
  if (is_several(failure.shapes, ref)) ref.index = 0;
  const auto run = runner_.evaluate(observing(failure.graph, {ref}), backend_, true);
  return run && !run->outputs.empty() && need.is_met_by(run->outputs[0]);
}

}  // namespace opcliff
