#include "hunt/case_generator.h"

#include <algorithm>

#include "graph/sweep.h"
#include "graph/values.h"
#include "hunt/mutation.h"
#include "reduce/sizing.h"
#include "run/footprint.h"
#include "run/unrolling.h"

namespace opcliff {
namespace {

constexpr int64_t kMostSweptBytes = 1 << 22;
constexpr int kMutationAttempts = 4;
constexpr int64_t kMostMutatedElements = 1 << 15;

/// Whether one conversion of `base` could run `other` too.
bool is_same_program(const Case& base, const Case& other) {
  const auto same_step = [](const Step& a, const Step& b) {
    return a.args == b.args && a.kwargs == b.kwargs && a.module == b.module;
  };
  const auto same_input = [](const Input& a, const Input& b) {
    const auto* indices = std::get_if<RandInt>(&a.spec.fill);
    const auto* limited = std::get_if<RandInt>(&b.spec.fill);
    return (!a.spec.constant || a.spec.type == b.spec.type) &&
           (a.spec.type == b.spec.type || !std::holds_alternative<Given>(a.spec.fill)) &&
           (indices == nullptr || limited == nullptr || indices->high == limited->high);
  };
  return std::ranges::equal(base.steps, other.steps, same_step) &&
         std::ranges::equal(base.inputs, other.inputs, same_input);
}

/// Choosing a case's gradients runs it while other jobs may be waiting, so it must not be large.
/// And at a NaN or an infinity there is no derivative to compare.
bool may_have_gradients(const Case& c) {
  const auto is_nonfinite = [](const Input& input) {
    const std::vector<std::string> classes = extreme_classes(input);
    return std::ranges::count(classes, "nan") + std::ranges::count(classes, "infinite") > 0;
  };
  return !may_be_large(c) && std::ranges::none_of(c.inputs, is_nonfinite);
}

/// Two axes that broadcast against each other multiply.
bool stays_small(const Evaluation& shapes) {
  return std::ranges::all_of(shapes.steps, [](const auto& step) {
    return std::ranges::all_of(step.second.results, [](const TensorType& result) {
      return numel(result.shape) <= kMostMutatedElements;
    });
  });
}

}  // namespace

std::optional<DrawnCase> CaseGenerator::make(const CaseDraw& draw) {
  auto drawn = draw.source == CaseDraw::Source::opinfo ? from_opinfo(draw) : from_catalog(draw);
  const Demands& demands = territory_.demands;
  if (!drawn || (!demands.gradients && !demands.strides && demands.imports.empty())) return drawn;
  if (demands.gradients && !may_have_gradients(*drawn->c)) return std::nullopt;
  Differentiated chosen = choose_gradients(with_demands(*drawn->c, demands), runner_, backend_);
  if (!chosen.tracked) return std::nullopt;
  drawn->c = std::make_shared<const Case>(std::move(chosen.c));
  // A backward pass has its own further samples.
  std::vector<Case> others =
      drawn->revalued && !demands.gradients ? *drawn->revalued : std::vector<Case>();
  for (Case& other : others) other = with_demands(std::move(other), demands);
  drawn->revalued =
      others.empty() ? nullptr : std::make_shared<const std::vector<Case>>(std::move(others));
  return drawn;
}

std::optional<DrawnCase> CaseGenerator::from_catalog(const CaseDraw& draw) {
  const Subject& subject = subjects()[draw.subject];
  // Views and writes reach no quantised kernel.
  if (subject.name == kViewsAndWrites && backend_.quantises()) return std::nullopt;
  auto c = make_case(subject, draw.edge, draw.seed);
  const auto is_wanted = [&](const Step& step) { return territory_.has(target_of(step)); };
  if (!c || (subject.kind == Subject::Kind::chain && !territory_.has(subject.name) &&
             std::ranges::none_of(c->steps, is_wanted))) {
    return std::nullopt;
  }
  if (draw.source == CaseDraw::Source::symbolic) c = made_symbolic(*c, draw.seed);
  if (draw.source == CaseDraw::Source::near_miss) c = near_miss_of(std::move(*c), draw.seed);
  if (!c) return std::nullopt;
  DrawnCase drawn{draw, nullptr, nullptr, subject.name, subject.family};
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

/// One change that eager PyTorch accepts, and sometimes a second.
std::optional<Case> CaseGenerator::near_miss_of(Case c, uint64_t seed) {
  Prober prober(runner_, backend_);
  const Evaluation* shapes = prober.shapes(c);
  if (shapes == nullptr || !can_be_mutated(c, *shapes)) return std::nullopt;
  Random random(seed);
  const int wanted = random.chance(0.25) ? 2 : 1;
  int made = 0;
  for (int attempt = 0; attempt < kMutationAttempts && made < wanted; ++attempt) {
    Case changed = mutated(c, *shapes, random);
    const Evaluation* accepted = changed.id != c.id ? prober.shapes(changed) : nullptr;
    if (accepted == nullptr || !stays_small(*accepted)) continue;
    c = std::move(changed);
    shapes = accepted;
    ++made;
  }
  return made > 0 ? std::optional(std::move(c)) : std::nullopt;
}

/// One group of coupled axes takes other sizes: smaller, just larger, and past a vector's width.
std::optional<Case> CaseGenerator::made_symbolic(const Case& c, uint64_t seed) {
  Prober prober(runner_, backend_);
  if (prober.shapes(c) == nullptr) return std::nullopt;
  const Sizer sizer(prober, c);
  const size_t groups = sizer.sizes().size();
  for (size_t turn = 0; turn < groups; ++turn) {
    const size_t group = (seed + turn) % groups;
    Shape sizes = sizer.sizes();
    const int64_t own = sizes[group];
    std::vector<Case> later;
    for (const int64_t size : std::set<int64_t>{own / 2, own + 1, 2 * own, 4 * own + 33}) {
      sizes[group] = size;
      auto other = own > 1 ? sizer.at(sizes) : std::nullopt;
      if (other && is_same_program(c, *other) && input_bytes(*other) <= kMostSweptBytes) {
        later.push_back(std::move(*other));
      }
    }
    Case swept = c;
    swept.id += "+symbolic";
    for (size_t i = 0; i < c.inputs.size(); ++i) {
      std::vector<Shape> shapes;
      for (const Case& other : later) shapes.push_back(other.inputs[i].spec.type.shape);
      set_sweep(swept.inputs[i], shapes);
    }
    if (is_symbolic(swept)) return swept;
  }
  return std::nullopt;
}

}  // namespace opcliff
