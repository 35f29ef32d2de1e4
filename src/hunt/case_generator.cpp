#include "hunt/case_generator.h"

#include <algorithm>

#include "graph/sweep.h"
#include "graph/values.h"
#include "hunt/mutation.h"
#include "hunt/parameters.h"
#include "hunt/variations.h"
#include "run/footprint.h"
#include "run/unrolling.h"
#include "support/text.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

/// Choosing a case's gradients runs it while other jobs may be waiting, so it must not be large.
/// And at a NaN or an infinity there is no derivative to compare.
bool may_have_gradients(const Case& c) {
  const auto is_nonfinite = [](const Input& input) {
    const std::vector<std::string> classes = extreme_classes(input);
    return std::ranges::count(classes, "nan") + std::ranges::count(classes, "infinite") > 0;
  };
  return !may_be_large(c) && std::ranges::none_of(c.inputs, is_nonfinite);
}

int64_t most_elements(const Subject& subject) {
  int64_t most = 0;
  for (const size_t edge : subject.edges) most = std::max(most, edges()[edge].elements);
  return most;
}

/// Finding which sizes belong together runs the case at some that do not fit.
bool can_be_resized(Prober& prober, const Case& c) {
  return std::ranges::none_of(c.steps, trusts_its_caller) && prober.shapes(c) != nullptr;
}

/// Other operators may be undefined on what a change makes of their operands.
bool may_be_a_parent(const Subject& subject, const Case& c) {
  constexpr size_t kMostStepsOfAParent = 14;
  const bool is_safe =
      subject.kind == Subject::Kind::chain ? !subject.writes : is_common(subject.name);
  return is_safe && can_be_mutated(c) && !is_symbolic(c) && c.steps.size() <= kMostStepsOfAParent &&
         input_bytes(c) <= 1 << 15 && std::ranges::all_of(c.inputs, [](const Input& input) {
           return numel(input.spec.type.shape) > 0 && extreme_classes(input).empty();
         });
}

std::optional<Case> from_parent(Prober& prober, const CaseDraw& draw) {
  Random random(~draw.seed);
  Case c = *draw.parent;
  const Subject& subject = subjects()[draw.subject];
  if (!draw.crossed.empty()) {
    std::optional<Case> together = crossed(prober, c, draw.crossed);
    if (together) together->id += "/" + std::to_string(draw.seed);
    return together;
  }
  if (draw.in_turn) {
    c.id += "/" + std::to_string(*draw.in_turn);
    return near_miss_in_turn(prober, c, *draw.in_turn);
  }
  // The pattern as it is written has other shapes and settings in each draw.
  if (subject.is_pattern && !contains(c.id, "+") && random.chance(0.5))
    c = make_case(subject, edge_for_a_near_miss(subject, random), draw.seed).value_or(c);
  c.id += "/" + std::to_string(draw.seed);
  if (draw.source == CaseDraw::Source::symbolic) return c;
  // A short case has mostly only started on a pattern, and lacks a step of it.
  const bool is_short = c.steps.size() == 1 || !draw.looked_for.empty();
  const double exploring = is_short ? 0.8 : c.steps.size() == 2 ? 0.3 : 0.15;
  const bool explores = !draw.matched && random.chance(exploring);
  return near_miss_of(
      prober, std::move(c), draw.seed,
      {explores, draw.looked_for, draw.matched ? std::optional(draw.visit) : std::nullopt});
}

}  // namespace

std::vector<DrawnCase> CaseGenerator::make(const CaseDraw& draw) {
  if (draw.ready) return for_kernel(draw);
  const auto first = !territory_.pieces.empty()                ? from_model(draw)
                     : draw.source == CaseDraw::Source::opinfo ? from_opinfo(draw)
                                                               : from_catalog(draw);
  std::vector<DrawnCase> made;
  for (DrawnCase& drawn : first ? at_plain_edges(*first) : std::vector<DrawnCase>()) {
    if (meet_demands(drawn)) made.push_back(std::move(drawn));
  }
  return made;
}

std::vector<DrawnCase> CaseGenerator::for_kernel(const CaseDraw& draw) {
  const Case& c = *draw.ready;
  const auto is_empty = [](const Input& input) { return numel(input.spec.type.shape) == 0; };
  // A mean of nothing has no right value.
  if (std::ranges::any_of(c.inputs, is_empty)) {
    const auto eager = runner_.evaluate(c, backend_, true);
    if (!eager || !std::ranges::all_of(eager->outputs, all_finite)) return {};
  }
  // Only one failure of a family is reduced at a time, and a giant's takes long.
  const std::string family = is_giant(c) ? "giant" : "kernel";
  return {{draw, draw.ready, nullptr, family, family}};
}

/// A changed parameter can make eager PyTorch hang, and the rounds that follow wait for each case.
Prober CaseGenerator::impatient_prober() const {
  constexpr double kSecondsToTrace = 10;
  Prober prober(runner_, backend_);
  prober.set_patience(kSecondsToTrace);
  return prober;
}

/// Gives the case itself, unless its draw is of sizes or parameters.
std::vector<DrawnCase> CaseGenerator::at_plain_edges(const DrawnCase& ordinary) {
  using Source = CaseDraw::Source;
  const CaseDraw& draw = ordinary.draw;
  if (draw.source != Source::parameters && draw.source != Source::swept &&
      draw.source != Source::fixed_tails)
    return {ordinary};
  Prober prober = impatient_prober();
  if (!can_be_resized(prober, *ordinary.c)) return {};
  Random random(draw.seed);
  std::vector<Case> cases;
  if (draw.source == Source::parameters) {
    cases = with_other_parameters(prober, *ordinary.c, random);
  } else if (draw.source == Source::fixed_tails) {
    cases = at_every_tail({prober, *ordinary.c}, draw.visit);
  } else if (auto swept = at_every_size(prober, *ordinary.c, draw.visit,
                                        most_elements(subjects()[draw.subject]), random)) {
    cases.push_back(std::move(*swept));
  }
  std::vector<DrawnCase> made;
  for (Case& c : cases) {
    made.push_back({draw, std::make_shared<const Case>(std::move(c)), nullptr, ordinary.subject,
                    ordinary.family});
  }
  return made;
}

/// False if it cannot.
bool CaseGenerator::meet_demands(DrawnCase& drawn) {
  const Demands& demands = territory_.demands;
  if (!demands.gradients && !demands.strides && demands.imports.empty()) return true;
  if (demands.gradients && !may_have_gradients(*drawn.c)) return false;
  Differentiated chosen = choose_gradients(with_demands(*drawn.c, demands), runner_, backend_);
  if (!chosen.tracked) return false;
  drawn.c = std::make_shared<const Case>(std::move(chosen.c));
  // A backward pass has its own further samples.
  std::vector<Case> others =
      drawn.revalued && !demands.gradients ? *drawn.revalued : std::vector<Case>();
  for (Case& other : others) other = with_demands(std::move(other), demands);
  drawn.revalued =
      others.empty() ? nullptr : std::make_shared<const std::vector<Case>>(std::move(others));
  return true;
}

std::optional<DrawnCase> CaseGenerator::from_catalog(const CaseDraw& draw) {
  const Subject& subject = subjects()[draw.subject];
  // Views and writes reach no quantised kernel.
  if (subject.writes && backend_.quantises()) return std::nullopt;
  Prober prober = impatient_prober();
  auto c = draw.parent ? from_parent(prober, draw) : make_case(subject, draw.edge, draw.seed);
  const auto is_wanted = [&](const Step& step) { return territory_.has(target_of(step)); };
  if (!c || (subject.kind == Subject::Kind::chain && !territory_.has(subject.name) &&
             std::ranges::none_of(c->steps, is_wanted))) {
    return std::nullopt;
  }
  if (draw.source == CaseDraw::Source::symbolic)
    c = can_be_resized(prober, *c) ? made_symbolic({prober, *c}, draw.seed) : std::nullopt;
  if (draw.source == CaseDraw::Source::near_miss && !draw.parent)
    c = near_miss_of(prober, std::move(*c), draw.seed, {.turn = draw.visit});
  if (!c) return std::nullopt;
  DrawnCase drawn{draw, nullptr, nullptr, subject.name, subject.family};
  if (auto others = draw.revalue ? revalued(subject, *c) : std::vector<Case>(); !others.empty()) {
    drawn.revalued = std::make_shared<const std::vector<Case>>(std::move(others));
  }
  drawn.c = std::make_shared<const Case>(std::move(*c));
  // With a choice of operators, other ones must not take their place.
  if (territory_.patterns.empty() && may_be_a_parent(subject, *drawn.c)) drawn.as_parent = drawn.c;
  return drawn;
}

void CaseGenerator::list_opinfo() {
  size_t selected = 0;
  for (const OpInfo::Entry& entry : opinfo_->entries()) {
    if (territory_.has(entry.ops.at(0)) && selected++ % territory_.shards == territory_.shard)
      entries_.push_back(entry);
  }
  // Neighbours in the list are alike, so a hunt that ends early should not have taken them in
  // order.
  Random(seed_).shuffle(entries_);
}

std::optional<DrawnCase> CaseGenerator::from_opinfo(const CaseDraw& draw) {
  if (opinfo_ == nullptr) return std::nullopt;
  std::call_once(listed_, [this] { list_opinfo(); });
  if (entries_.empty()) return std::nullopt;
  const OpInfo::Entry& entry = entries_[draw.subject % entries_.size()];
  std::vector<Case> cases = opinfo_->samples(entry, draw.seed, 1);
  if (cases.empty()) return std::nullopt;
  return DrawnCase{draw, std::make_shared<const Case>(std::move(cases[0])), nullptr, entry.name,
                   "opinfo"};
}

std::optional<DrawnCase> CaseGenerator::from_model(const CaseDraw& draw) {
  const Case& piece = territory_.pieces[draw.subject];
  std::optional<Case> c = piece;
  c->id += "/" + std::to_string(draw.seed);
  Prober prober = impatient_prober();
  if (draw.source == CaseDraw::Source::near_miss) {
    c = near_miss_of(prober, std::move(*c), draw.seed, {.keeps_sizes = true});
  } else if (draw.source != CaseDraw::Source::plain) {
    if (prober.shapes(*c) == nullptr) return std::nullopt;
    Random random(draw.seed);
    const Sizer sizer(prober, *c, random);
    c = draw.source == CaseDraw::Source::resized ? resized(sizer, random)
                                                 : made_symbolic(sizer, draw.seed);
  }
  if (!c) return std::nullopt;
  return DrawnCase{draw, std::make_shared<const Case>(redrawn(std::move(*c), draw.seed)), nullptr,
                   piece.id, std::string(base_name(piece.steps.back().op))};
}

}  // namespace opcliff
