#include "hunt/case_generator.h"

#include <algorithm>

#include "graph/sweep.h"
#include "graph/values.h"
#include "hunt/parameters.h"
#include "hunt/variations.h"
#include "run/footprint.h"
#include "run/unrolling.h"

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

}  // namespace

std::vector<DrawnCase> CaseGenerator::make(const CaseDraw& draw) {
  const auto first = !territory_.pieces.empty()                ? from_model(draw)
                     : draw.source == CaseDraw::Source::opinfo ? from_opinfo(draw)
                                                               : from_catalog(draw);
  std::vector<DrawnCase> made;
  for (DrawnCase& drawn : first ? at_plain_edges(*first) : std::vector<DrawnCase>()) {
    if (meet_demands(drawn)) made.push_back(std::move(drawn));
  }
  return made;
}

/// Gives the case itself, unless its draw is of tails or parameters.
std::vector<DrawnCase> CaseGenerator::at_plain_edges(const DrawnCase& ordinary) {
  const CaseDraw& draw = ordinary.draw;
  const bool swept = draw.source == CaseDraw::Source::swept_tails;
  Prober prober(runner_, backend_);
  std::vector<Case> cases;
  if (draw.source == CaseDraw::Source::parameters) {
    Random random(draw.seed);
    cases = with_other_parameters(prober, *ordinary.c, random);
  } else if (!swept && draw.source != CaseDraw::Source::fixed_tails) {
    return {ordinary};
  } else if (prober.shapes(*ordinary.c) != nullptr) {
    cases = at_every_tail({prober, *ordinary.c}, draw.visit, swept);
  }
  std::vector<DrawnCase> made;
  for (Case& c : cases) {
    DrawnCase& drawn = made.emplace_back(ordinary);
    if (swept && !is_symbolic(c)) drawn.draw.source = CaseDraw::Source::fixed_tails;
    drawn.c = std::make_shared<const Case>(std::move(c));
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
  if (subject.random_program != nullptr && backend_.quantises()) return std::nullopt;
  auto c = make_case(subject, draw.edge, draw.seed);
  const auto is_wanted = [&](const Step& step) { return territory_.has(target_of(step)); };
  if (!c || (subject.kind == Subject::Kind::chain && !territory_.has(subject.name) &&
             std::ranges::none_of(c->steps, is_wanted))) {
    return std::nullopt;
  }
  Prober prober(runner_, backend_);
  if (draw.source == CaseDraw::Source::symbolic)
    c = prober.shapes(*c) != nullptr ? made_symbolic({prober, *c}, draw.seed) : std::nullopt;
  if (draw.source == CaseDraw::Source::near_miss)
    c = near_miss_of(prober, std::move(*c), draw.seed);
  if (!c) return std::nullopt;
  DrawnCase drawn{draw,         nullptr,        nullptr,
                  subject.name, subject.family, subject.random_program != nullptr};
  if (auto others = draw.revalue ? revalued(subject, *c) : std::vector<Case>(); !others.empty()) {
    drawn.revalued = std::make_shared<const std::vector<Case>>(std::move(others));
  }
  drawn.c = std::make_shared<const Case>(std::move(*c));
  return drawn;
}

std::optional<DrawnCase> CaseGenerator::from_opinfo(const CaseDraw& draw) {
  if (opinfo_ == nullptr) return std::nullopt;
  if (!entries_) {
    entries_.emplace();
    size_t selected = 0;
    for (const OpInfo::Entry& entry : opinfo_->entries()) {
      if (territory_.has(entry.ops.at(0)) && selected++ % territory_.shards == territory_.shard) {
        entries_->push_back(entry);
      }
    }
    // Neighbours in the list are alike, so a hunt that ends early should not have taken them in
    // order.
    Random random(draw.seed);
    for (size_t left = entries_->size(); left > 1; --left) {
      std::swap((*entries_)[left - 1], (*entries_)[random.bits() % left]);
    }
  }
  if (entries_->empty()) return std::nullopt;
  const OpInfo::Entry& entry = (*entries_)[draw.subject % entries_->size()];
  std::vector<Case> cases = opinfo_->samples(entry, draw.seed, 1);
  if (cases.empty()) return std::nullopt;
  return DrawnCase{draw, std::make_shared<const Case>(std::move(cases[0])), nullptr, entry.name,
                   "opinfo"};
}

std::optional<DrawnCase> CaseGenerator::from_model(const CaseDraw& draw) {
  const Case& piece = territory_.pieces[draw.subject];
  std::optional<Case> c = piece;
  c->id += "/" + std::to_string(draw.seed);
  Prober prober(runner_, backend_);
  if (draw.source == CaseDraw::Source::near_miss) {
    c = near_miss_of(prober, std::move(*c), draw.seed);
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
