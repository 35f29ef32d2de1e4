#include "hunt/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The most elements in a case of each lane, and how many of them a round has. A small case
/// shares a graph; a large one takes about a second.
constexpr std::array<int64_t, 3> kLaneElements = {1 << 15, 1 << 20, 1 << 26};
constexpr std::array<int, 3> kLaneCases = {256, 16, 3};
constexpr int kTriesBeforeGivingUp = 3;

/// "aten::sum" and "sum" mean each of its overloads.
bool matches(const std::string& pattern, const std::string& name) {
  return glob_match(pattern, name) || glob_match(pattern + ".*", name) ||
         glob_match("aten::" + pattern + ".*", name);
}

bool selects(const std::string& pattern, const Subject& subject) {
  return matches(pattern, subject.name) ||
         std::ranges::any_of(subject.ops,
                             [&](const std::string& op) { return matches(pattern, op); });
}

void refuse_unmatched(const std::string& pattern) {
  std::vector<std::string> names;
  for (const Subject& subject : subjects()) {
    if (selects(pattern, subject)) return;
    names.push_back(subject.kind == Subject::Kind::op
                        ? subject.name.substr(0, subject.name.find('.'))
                        : subject.name);
  }
  const std::string hint = did_you_mean(pattern, names);
  throw Error(fmt::format("--ops \"{}\" matches nothing in the catalogue{}", pattern,
                          hint.empty() ? "; write it like aten::sum*" : hint));
}

}  // namespace

void Schedule::Tally::add(Verdict verdict) {
  ++tries;
  const bool found =
      verdict == Verdict::wrong || verdict == Verdict::crash || verdict == Verdict::hang;
  faults += found ? 1 : 0;
  compared += !found && (verdict == Verdict::pass || verdict == Verdict::imprecise ||
                         verdict == Verdict::converted)
                  ? 1
                  : 0;
}

Schedule::Schedule(const std::vector<std::string>& patterns, uint64_t seed, size_t shard,
                   size_t shards)
    : patterns_(patterns), random_(seed), by_edge_(edges().size()) {
  for (const std::string& pattern : patterns) refuse_unmatched(pattern);
  size_t selected = 0;
  for (size_t i = 0; i < subjects().size(); ++i) {
    const Subject& subject = subjects()[i];
    const bool wanted = patterns.empty() || std::ranges::any_of(patterns, [&](const auto& pattern) {
                          return selects(pattern, subject);
                        });
    if (!wanted || selected++ % shards != shard) continue;
    entry_of_[i] = entries_.size();
    Entry& entry = entries_.emplace_back(Entry{i});
    ++family_sizes_[subject.family];
    for (const size_t edge : subject.edges) {
      const auto* lane = std::ranges::lower_bound(kLaneElements, edges()[edge].elements);
      if (lane != kLaneElements.end())
        entry.edges.at(static_cast<size_t>(lane - kLaneElements.begin())).push_back(edge);
    }
  }
  if (entries_.empty()) throw Error("this shard has no operator to hunt on");
  for (Entry& entry : entries_) {
    for (size_t lane = 0; lane < kLanes; ++lane) {
      // In the small lane, every subject comes once before any comes twice.
      entry.turn[lane] = lane == 0 ? random_.unit() - 2 : random_.unit() / weight(entry, lane);
    }
  }
}

double Schedule::weight(const Entry& entry, size_t lane) const {
  const std::string& family = subjects()[entry.subject].family;
  const Tally& tally = entry.tally;
  if (tally.tries >= kTriesBeforeGivingUp && tally.compared + tally.faults == 0) return 0.01;
  const auto kin = families_.find(family);
  const double promise = kin != families_.end() && kin->second.faults > 0 ? 1.5 : 1;
  // Costly cases are spread over families first, as a family's members share their kernels.
  const double share = std::pow(family_sizes_.at(family), -0.5 * static_cast<double>(lane));
  // More failures of one subject are mostly the same fault again.
  return tally.support() * promise * share / (1 + tally.faults / 3.0);
}

size_t Schedule::choose_edge(const Entry& entry, size_t lane) {
  const Subject& subject = subjects()[entry.subject];
  if (lane == 0 && !entry.drawn.contains(subject.edges[0])) return subject.edges[0];
  size_t best = 0;
  double best_score = -1;
  for (const size_t edge : entry.edges[lane]) {
    const Tally& everywhere = by_edge_[edge];
    const auto own = entry.by_edge.find(edge);
    const auto drawn = entry.drawn.find(edge);
    const auto in_family = family_draws_.find({subject.family, edge});
    const double yield = (everywhere.faults + 0.5) / (everywhere.tries + 10);
    double score = everywhere.support() * (1 + 10 * yield) * (0.5 + random_.unit());
    if (in_family != family_draws_.end()) score /= std::sqrt(1 + in_family->second);
    if (own != entry.by_edge.end()) score *= own->second.support();
    // What fails from some size on fails just above each edge; below one, only a window shows.
    if (contains(edges()[edge].name, "below")) score /= 8;
    if (drawn != entry.drawn.end()) score /= 1000.0 * drawn->second;
    if (score > best_score) std::tie(best, best_score) = std::pair(edge, score);
  }
  return best;
}

std::vector<Draw> Schedule::next_round() {
  std::vector<Draw> round;
  // One large case can take a minute, so they wait until every subject has had a small one.
  const bool opening =
      std::ranges::any_of(entries_, [](const Entry& each) { return each.drawn.empty(); });
  for (size_t lane = 0; lane < (opening ? kLanes - 1 : kLanes); ++lane) {
    for (int count = 0; count < kLaneCases[lane]; ++count) {
      Entry& entry = *std::ranges::min_element(entries_, {}, [&](const Entry& each) {
        return each.edges[lane].empty() ? INFINITY : each.turn[lane];
      });
      if (entry.edges[lane].empty()) break;
      const size_t edge = choose_edge(entry, lane);
      entry.turn[lane] = (entry.turn[lane] < 0 ? entry.turn[lane] + 1 : entry.turn[lane]) +
                         1 / weight(entry, lane);
      ++entry.drawn[edge];
      ++family_draws_[{subjects()[entry.subject].family, edge}];
      round.push_back({entry.subject, edge, random_.bits() % 1'000'000});
    }
  }
  return round;
}

void Schedule::record(const Draw& draw, Verdict verdict) {
  Entry& entry = entries_[entry_of_.at(draw.subject)];
  entry.tally.add(verdict);
  entry.by_edge[draw.edge].add(verdict);
  families_[subjects()[draw.subject].family].add(verdict);
  by_edge_[draw.edge].add(verdict);
}

std::optional<Case> Schedule::make(const Draw& draw) const {
  const Subject& subject = subjects()[draw.subject];
  auto c = make_case(subject, draw.edge, draw.seed);
  if (!c || patterns_.empty() || subject.kind != Subject::Kind::chain) return c;
  const bool wanted = std::ranges::any_of(patterns_, [&](const std::string& pattern) {
    return matches(pattern, subject.name) || std::ranges::any_of(c->steps, [&](const Step& step) {
             return matches(pattern, target_of(step));
           });
  });
  return wanted ? c : std::nullopt;
}

Coverage Schedule::coverage() const {
  Coverage coverage{std::ssize(entries_)};
  std::set<size_t> applicable;
  for (const Entry& entry : entries_) {
    const Subject& subject = subjects()[entry.subject];
    coverage.subjects_tried += entry.tally.tries > 0 ? 1 : 0;
    coverage.pairs += std::ssize(subject.edges);
    coverage.pairs_tried += std::ssize(entry.by_edge);
    applicable.insert(subject.edges.begin(), subject.edges.end());
    if (entry.tally.tries >= kTriesBeforeGivingUp &&
        entry.tally.compared + entry.tally.faults == 0) {
      coverage.unsupported.push_back(subject.name);
    }
  }
  for (const size_t edge : applicable) {
    if (by_edge_[edge].tries == 0) coverage.edges_left.push_back(edges()[edge].name);
  }
  return coverage;
}

}  // namespace opcliff
