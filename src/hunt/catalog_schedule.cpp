#include "hunt/catalog_schedule.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "support/text.h"

namespace opcliff {
namespace {

/// The most elements in a case of each lane. A small case shares a graph; a large one takes about
/// a second.
constexpr std::array<int64_t, 4> kLaneElements = {1 << 15, 1 << 20, 1 << 26, INT64_MAX};
constexpr int kSmallCases = 192;
constexpr int kMediumCases = 48;
constexpr int kLargeCases = 6;
/// Until every subject has had a small case, a round has this many times fewer of those.
constexpr int kOpeningThrift = 3;
constexpr int kSymbolicCases = 6;
constexpr int kOpInfoCases = 24;
/// Up to three quarters of these give way to patterns as they are written, and to near misses of
/// those that the backend is seen to match.
constexpr int kNearMisses = 128;
constexpr int kNearMissesIfCustom = 448;
constexpr int kTangles = 48;
constexpr int kTanglesIfCustom = 512;
constexpr int kRoundsForAFailingChain = 6;
/// Each takes a conversion of its own, as it writes to its inputs. Where some have failed, the
/// backend has an account of memory, and that can go wrong in many ways.
constexpr int kProgramCases = 16;
constexpr int kProgramCasesIfFaulty = 40;
/// On a processor, one giant case costs as much as a round of others.
constexpr int kRoundsForAGiant = 12;
/// Where it must be converted, that takes longer than its run.
constexpr int kGiantsOnAccelerator = 4;
constexpr int kGiantsOnEagerAccelerator = 24;
/// How many subjects of a round are swept over sizes. A custom backend has fewer, as it takes
/// cases of fixed sizes nearly as fast. So has a compiler, for which a sweep costs ten such cases.
constexpr size_t kSweptSubjects = 32;
constexpr size_t kSweptSubjectsIfCompiled = 16;
constexpr size_t kSweptSubjectsIfCustom = 8;
/// How many get fixed tails and their parameters' ranges. A quick backend has more until each
/// operator has had them once.
constexpr size_t kWalkedSubjects = 4;
constexpr size_t kQuicklyWalkedSubjects = 20;

size_t swept_subjects(const Backend& backend) {
  if (backend.custom) return kSweptSubjectsIfCustom;
  return backend.exports || is_quick(backend) ? kSweptSubjects : kSweptSubjectsIfCompiled;
}

/// Families in which one result depends on many elements, so that sizes matter most.
bool gathers(const std::string& family) {
  return contains(" sum moment extreme scan softmax norm product fold pool loss ",
                  " " + family + " ") ||
         family.ends_with("_into_reduction");
}

bool is_a_fusion(std::string_view family) { return family.starts_with("fused_"); }

/// Families whose members all walk their tensors by one shared loop.
bool shares_its_loop(const std::string& family) {
  return contains(
      " unary activation clamp binary division comparison bits ternary copy permute slice ",
      " " + family + " ");
}

/// How likely an edge is to show something that the others do not.
double edge_prior(const std::string& name, bool cheap_giants) {
  // A fault that starts at some size shows just above a power of two. Just below one, only a fault
  // of a narrow range of sizes can show.
  if (contains(name, "below")) return 0.125;
  const auto among = [&](std::string_view names) { return contains(names, " " + name + " "); };
  // Every small case is also run on these values, so they need few of their own. See `revalued`.
  if (among(" values/nan values/infinity values/negative values/signed_zero values/ties "))
    return 0.3;
  // Ordinary cases often have these ranks and sizes anyway, and few models use these dtypes.
  if (among(" rank/1 rank/2 rank/3 rank/4 weights/input weights/constant attributes/negative_axis "
            "size/above_2^8 size/above_2^11 ") ||
      among(" dtype/int16 dtype/uint16 dtype/uint32 dtype/uint64 dtype/complex128 ")) {
    return 0.5;
  }
  // Backends often have a separate kernel or rewrite for each of these.
  if (among(
          " dtype/uint8 dtype/int8 layout/transposed attributes/non_default attributes/scalar_0 "))
    return 2;
  // Most indices that overflow are signed. On a device, a case past 2^32 takes twice the memory for
  // twice as long, so four past 2^31 can run in its place.
  if (cheap_giants && name.ends_with("above_2^31")) return contains(name, "axis") ? 2.5 : 4;
  if (cheap_giants && name == "size/above_2^32") return 2;
  // Such a case is often judged whole, which takes far longer than by its parts.
  if (name.starts_with("size/axis_above_2^3")) return 0.5;
  // One such case crosses several size limits at once, such as 2^16 and 2^31.
  return among(" size/long_by_short size/above_2^32 ") ? 4 : 1;
}

/// Where there is time for a giant of every kernel, the less used are the likelier to be wrong. But
/// nothing is fused there, and a layer only calls operators that have giants of their own.
double prior_of_a_cheap_giant(const Subject& subject, double members) {
  if (subject.kind != Subject::Kind::op) return subject.kind == Subject::Kind::layer ? 0.1 : 0.01;
  return shares_its_loop(subject.family) ? std::min(3 / members, 1.0) : 1;
}

/// The next of the edges that a subject gets before anything else: the ordinary one, and each named
/// mode, which is mostly a kernel of its own.
std::optional<size_t> opening_edge(const Subject& subject, const std::map<size_t, int>& drawn) {
  for (const size_t edge : subject.edges) {
    const bool opens =
        edge == subject.edges[0] || edges()[edge].name.starts_with("attributes/mode");
    if (opens && !drawn.contains(edge)) return edge;
  }
  return std::nullopt;
}

}  // namespace

void CatalogSchedule::Tally::add(Verdict verdict) {
  ++tries;
  if (verdict == Verdict::wrong || verdict == Verdict::crash || verdict == Verdict::hang) ++faults;
  if (verdict == Verdict::pass || verdict == Verdict::imprecise || verdict == Verdict::converted)
    ++compared;
  if (verdict == Verdict::fallback) ++fell_back;
}

CatalogSchedule::CatalogSchedule(const Territory& territory, uint64_t seed, const Backend& backend)
    : random_(seed),
      accelerator_(backend.accelerator),
      quick_(is_quick(backend)),
      swept_subjects_(swept_subjects(backend)),
      near_misses_of_a_round_(backend.custom ? kNearMissesIfCustom : kNearMisses),
      tangles_of_a_round_(backend.custom ? kTanglesIfCustom : kTangles),
      by_edge_(edges().size()) {
  for (const size_t i : territory.places()) {
    const Subject& subject = subjects()[i];
    entry_of_[i] = entries_.size();
    // A layer only calls operators that have tails and parameters of their own.
    if (subject.kind != Subject::Kind::layer && subject.random_program == nullptr)
      walk_.push_back(entries_.size());
    Entry& entry = entries_.emplace_back(Entry{i});
    for (const size_t edge : subject.edges) {
      const auto* lane = std::ranges::lower_bound(kLaneElements, edges()[edge].elements);
      entry.edges.at(static_cast<size_t>(lane - kLaneElements.begin())).push_back(edge);
    }
  }
  set_priors();
  std::ranges::stable_sort(walk_, {}, [&](size_t entry) {
    return std::pair(subjects()[entries_[entry].subject].kind, -entries_[entry].prior[kSmall]);
  });
}

/// Gives each subject its share of each lane. The members of a family, such as `sum` and `mean`,
/// share kernels, so costly cases are spread evenly over families rather than over operators.
/// Within a family, they go mostly to the members listed first, which models use most.
void CatalogSchedule::set_priors() {
  constexpr std::array<double, kLanes> kFamilyPower = {0.6, 0.5, 0, 0};
  constexpr std::array<double, kLanes> kPlacePower = {0.3, 1, 1.2, 1.2};
  std::map<std::string, std::vector<Entry*>> members;
  for (Entry& entry : entries_) members[subjects()[entry.subject].family].push_back(&entry);
  for (const auto& [family, kin] : members) {
    for (const Lane lane : {kSmall, kMedium, kLarge, kGiant}) {
      double total = 0;
      double count = 0;
      for (Entry* entry : kin) {
        if (entry->edges[lane].empty()) continue;
        const auto place = static_cast<double>(subjects()[entry->subject].place);
        total += entry->prior[lane] = std::pow(place + 1, -kPlacePower[lane]);
        ++count;
      }
      for (Entry* entry : kin) {
        if (entry->edges[lane].empty()) continue;
        const Subject::Kind kind = subjects()[entry->subject].kind;
        double share = std::pow(count, kFamilyPower[lane]) / total;
        if (gathers(family)) share *= lane >= kLarge ? 5 : 2;
        // Faults of fusion mostly show by medium sizes, so chains get few larger cases. A layer
        // only calls operators that have cases of their own.
        if (kind == Subject::Kind::chain && lane != kSmall) share *= lane == kMedium ? 2 : 0.25;
        if (kind == Subject::Kind::layer) share /= 2;
        entry->prior[lane] *= share;
        if (lane == kGiant && has_cheap_giants())
          entry->prior[lane] = prior_of_a_cheap_giant(subjects()[entry->subject], count);
        // In the small lane, every subject comes once before any comes twice.
        entry->turn[lane] =
            lane == kSmall ? random_.unit() - 2 : random_.unit() / entry->prior[lane];
      }
    }
  }
}

double CatalogSchedule::weight(const Entry& entry, Lane lane) const {
  const Tally& tally = entry.tally;
  if (tally.is_hopeless()) return 0.01 * entry.prior[lane];
  const auto kin = families_.find(subjects()[entry.subject].family);
  const double promise = kin != families_.end() && kin->second.faults > 0 ? 1.5 : 1;
  // More failures of one subject are mostly the same fault again.
  return entry.prior[lane] * tally.support() * promise /
         (1 + 4.0 * tally.faults / (tally.tries + 4));
}

size_t CatalogSchedule::choose_edge(const Entry& entry, Lane lane) {
  const Subject& subject = subjects()[entry.subject];
  if (const auto first = lane == kSmall ? opening_edge(subject, entry.drawn) : std::nullopt)
    return *first;
  size_t best = 0;
  double best_score = -1;
  for (const size_t edge : entry.edges[lane]) {
    const Tally& everywhere = by_edge_[edge];
    const auto own = entry.by_edge.find(edge);
    const auto drawn = entry.drawn.find(edge);
    const auto in_family = family_draws_.find({subject.family, edge});
    const double yield = (everywhere.faults + 0.5) / (everywhere.tries + 10);
    double score = edge_prior(edges()[edge].name, has_cheap_giants()) * everywhere.support() *
                   (1 + 10 * yield) * (0.5 + random_.unit());
    if (in_family != family_draws_.end()) score /= std::sqrt(1 + in_family->second);
    if (own != entry.by_edge.end()) score *= own->second.support();
    // A small edge is repeated only once all have been tried. There are few costly edges, and each
    // stands for many shapes, so one that finds faults is repeated sooner.
    if (drawn != entry.drawn.end())
      score /= lane == kSmall ? 1000.0 * drawn->second : 1 + drawn->second;
    if (score > best_score) std::tie(best, best_score) = std::pair(edge, score);
  }
  return best;
}

void CatalogSchedule::draw_from(Lane lane, int count, std::vector<CaseDraw>& round) {
  for (; count > 0; --count) {
    Entry& entry = *std::ranges::min_element(entries_, {}, [&](const Entry& each) {
      return each.edges[lane].empty() ? HUGE_VAL : each.turn[lane];
    });
    if (entry.edges[lane].empty()) return;
    round.push_back(draw_for(entry, lane));
  }
}

CaseDraw CatalogSchedule::draw_for(Entry& entry, Lane lane) {
  const size_t edge = choose_edge(entry, lane);
  double& turn = entry.turn[lane];
  ++entry.drawn[edge];
  if (lane != kSmall || !opening_edge(subjects()[entry.subject], entry.drawn))
    turn = turn < 0 ? (turn + 2) / weight(entry, lane) : turn + 1 / weight(entry, lane);
  ++family_draws_[{subjects()[entry.subject].family, edge}];
  return {.subject = entry.subject,
          .edge = edge,
          .seed = random_.bits() % 1'000'000,
          .revalue = lane == kSmall && !entry.fails_revalued,
          .solo = lane != kSmall};
}

/// A backend rewrites few of the patterns, and only near misses of those can show much. So each
/// first runs as it is written, fusions before simplifications.
int CatalogSchedule::open_patterns(int most, std::vector<CaseDraw>& round) {
  int opened = 0;
  for (const bool fusions : {true, false}) {
    for (Entry& entry : entries_) {
      const Subject& subject = subjects()[entry.subject];
      if (opened == most || !subject.is_pattern || entry.turn[kSmall] >= 0 ||
          is_a_fusion(subject.family) != fusions)
        continue;
      round.push_back(draw_for(entry, kSmall));
      ++opened;
    }
  }
  return opened;
}

/// Most near misses are of the chains that spell out an optimiser's own pattern. They are spread
/// over families before members, and fusions get twice the share of simplifications.
void CatalogSchedule::draw_structures(int near_misses, std::vector<CaseDraw>& round) {
  std::map<std::string_view, std::vector<size_t>> patterns;
  std::vector<size_t> chains;
  for (const Entry& entry : entries_) {
    const Subject& subject = subjects()[entry.subject];
    if (subject.kind != Subject::Kind::chain || entry.tally.is_hopeless()) continue;
    if (subject.random_program != nullptr) {
      const int programs = entry.tally.faults > 0 ? kProgramCasesIfFaulty : kProgramCases;
      for (int left = subject.writes ? programs : tangles_of_a_round_; left > 0; --left)
        round.push_back(
            {.subject = entry.subject, .seed = random_.bits() % 1'000'000, .solo = subject.writes});
      continue;
    }
    // Its near misses would mostly fail as it does, and a failure costs as much as dozens of
    // passes.
    if (entry.tally.only_fails() && rounds_ % kRoundsForAFailingChain != 0) continue;
    chains.push_back(entry.subject);
    if (subject.is_pattern) patterns[subject.family].push_back(entry.subject);
  }
  std::vector<const std::vector<size_t>*> families;
  for (const auto& [family, members] : patterns) {
    const auto share = static_cast<size_t>(std::ceil(std::sqrt(members.size())));
    families.insert(families.end(), is_a_fusion(family) ? 2 * share : share, &members);
  }
  for (int i = 0; i < near_misses && !chains.empty(); ++i) {
    const size_t subject =
        random_.pick(families.empty() || i % 5 == 0 ? chains : *random_.pick(families));
    const size_t edge = edge_for_a_near_miss(subjects()[subject], random_);
    round.push_back({subject, edge, random_.bits() % 1'000'000, CaseDraw::Source::near_miss});
    // Each subject starts at another kind of change.
    round.back().visit = subject + entries_[entry_of_.at(subject)].near_misses++;
  }
}

void CatalogSchedule::draw_symbolic(std::vector<CaseDraw>& round) {
  for (int i = 0; i < kSymbolicCases; ++i) {
    const Entry& entry = entries_[random_.bits() % entries_.size()];
    const CaseDraw draw{.subject = entry.subject,
                        .seed = random_.bits() % 1'000'000,
                        .source = CaseDraw::Source::symbolic,
                        .solo = true};
    if (!entry.tally.is_hopeless()) round.push_back(draw);
  }
}

std::optional<CaseDraw> CatalogSchedule::walk_on(size_t& walked, CaseDraw::Source source) {
  const Entry& entry = entries_[walk_[walked % walk_.size()]];
  const size_t visit = walked++ / walk_.size();
  const auto ordinary = entry.by_edge.find(0);
  if (entry.tally.is_hopeless() || (ordinary != entry.by_edge.end() && ordinary->second.faults > 0))
    return std::nullopt;
  return CaseDraw{.subject = entry.subject,
                  .seed = random_.bits() % 1'000'000,
                  .source = source,
                  .visit = visit,
                  .solo = source == CaseDraw::Source::swept};
}

/// A fault of one length of tail, or of one value of a parameter, is too rare a draw to leave to
/// chance. So subjects get them all in turn, those that models use most first. A kernel for a fixed
/// size is often another than that for any, so they get both.
void CatalogSchedule::draw_plain_edges(std::vector<CaseDraw>& round) {
  const size_t swept = sweeps_.is_hopeless() ? 0 : swept_subjects_;
  for (size_t left = std::min(swept, walk_.size()); left > 0; --left) {
    if (auto draw = walk_on(swept_, CaseDraw::Source::swept)) round.push_back(std::move(*draw));
  }
  if (later_rounds_ == 0 && !sweeps_.is_hopeless()) return;
  const bool hurries = quick_ && walked_ < walk_.size() &&
                       subjects()[entries_[walk_[walked_]].subject].kind == Subject::Kind::op;
  const size_t wanted = hurries ? kQuicklyWalkedSubjects : kWalkedSubjects;
  for (size_t left = std::min(wanted, walk_.size()); left > 0; --left) {
    std::optional<CaseDraw> draw = walk_on(walked_, CaseDraw::Source::fixed_tails);
    if (!draw) continue;
    round.push_back(*draw);
    draw->source = CaseDraw::Source::parameters;
    if (subjects()[draw->subject].kind == Subject::Kind::op) round.push_back(std::move(*draw));
  }
}

std::vector<CaseDraw> CatalogSchedule::next_round(size_t matched) {
  std::vector<CaseDraw> round;
  const bool opening =
      std::ranges::any_of(entries_, [](const Entry& entry) { return entry.turn[kSmall] < 0; });
  ++rounds_;
  later_rounds_ += opening ? 0 : 1;
  if (accelerator_ && rounds_ > 1)
    draw_from(kGiant, quick_ ? kGiantsOnEagerAccelerator : kGiantsOnAccelerator, round);
  if (!accelerator_ && !opening && later_rounds_ % kRoundsForAGiant == 0)
    draw_from(kGiant, 1, round);
  // The first round shows whether the backend works at all.
  if (rounds_ > 1 || !opening) {
    draw_from(kLarge, opening ? kLargeCases / kOpeningThrift : kLargeCases, round);
    draw_from(kMedium, opening ? kMediumCases / kOpeningThrift : kMediumCases, round);
  }
  if (!opening) draw_symbolic(round);
  draw_from(kSmall, kSmallCases, round);
  const int wanted = near_misses_of_a_round_ - static_cast<int>(matched);
  const int opened = open_patterns(near_misses_of_a_round_, round);
  draw_structures(std::max(wanted - opened, near_misses_of_a_round_ / 4), round);
  draw_plain_edges(round);
  // Loading OpInfo takes seconds, which a short hunt does not have.
  for (int i = 0; later_rounds_ > 1 && i < kOpInfoCases; ++i) {
    round.push_back({opinfo_draws_++, 0, random_.bits() % 1'000'000, CaseDraw::Source::opinfo});
  }
  return round;
}

void CatalogSchedule::record(const CaseDraw& draw, Verdict verdict, int sample) {
  const bool proves_nothing = verdict == Verdict::skipped || verdict == Verdict::inconclusive;
  if (proves_nothing && draw.source != CaseDraw::Source::plain) return;
  if (draw.source == CaseDraw::Source::opinfo) ++opinfo_cases_;
  if (draw.source == CaseDraw::Source::symbolic || draw.source == CaseDraw::Source::swept)
    ++symbolic_cases_;
  if (draw.source == CaseDraw::Source::near_miss) ++near_misses_;
  if (draw.source == CaseDraw::Source::parameters) ++parameter_cases_;
  if (draw.source == CaseDraw::Source::swept) sweeps_.add(verdict);
  if (draw.source == CaseDraw::Source::swept || draw.source == CaseDraw::Source::fixed_tails)
    entries_[entry_of_.at(draw.subject)].met_tails |= was_compared(verdict);
  if (draw.source != CaseDraw::Source::plain) return;
  // A case that there was no memory for says nothing about its edge.
  if (verdict == Verdict::skipped && edges()[draw.edge].elements > kLaneElements[kLarge]) return;
  Entry& entry = entries_[entry_of_.at(draw.subject)];
  // A sample above 0 has other values than the edge's own, and the edge's own have passed.
  if (sample > 0 && is_fault(verdict)) {
    entry.fails_revalued = true;
    verdict = Verdict::pass;
  }
  entry.tally.add(verdict);
  entry.by_edge[draw.edge].add(verdict);
  families_[subjects()[draw.subject].family].add(verdict);
  by_edge_[draw.edge].add(verdict);
}

void CatalogSchedule::set_aside(const CaseDraw& draw) {
  if (draw.source != CaseDraw::Source::plain) return;
  Entry& entry = entries_[entry_of_.at(draw.subject)];
  if (std::exchange(entry.tally.set_aside, true) || !entry.tally.is_hopeless()) return;
  for (const Lane lane : {kSmall, kMedium, kLarge, kGiant}) {
    if (!entry.edges[lane].empty()) entry.turn[lane] += 1 / weight(entry, lane);
  }
}

Coverage CatalogSchedule::coverage() const {
  Coverage coverage{.subjects = std::ssize(entries_),
                    .symbolic_cases = symbolic_cases_,
                    .opinfo_cases = opinfo_cases_,
                    .near_misses = near_misses_,
                    .parameter_cases = parameter_cases_};
  std::set<size_t> applicable;
  for (const Entry& entry : entries_) {
    const Subject& subject = subjects()[entry.subject];
    coverage.subjects_tried += entry.tally.tries > 0 ? 1 : 0;
    coverage.subjects_at_tails += entry.met_tails ? 1 : 0;
    coverage.pairs += std::ssize(subject.edges);
    coverage.pairs_tried += std::ssize(entry.by_edge);
    applicable.insert(subject.edges.begin(), subject.edges.end());
    if (entry.tally.is_hopeless()) coverage.unsupported.push_back(subject.name);
  }
  for (const size_t edge : applicable) {
    if (by_edge_[edge].tries == 0) coverage.edges_left.push_back(edges()[edge].name);
  }
  return coverage;
}

}  // namespace opcliff
