#include "explain/size_space.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/wire.h"
#include "oracle/traits.h"
#include "support/random.h"

namespace opcliff {
namespace {

constexpr size_t kMostGroups = 8;
/// Growing a case stops at about this many elements, unless it is larger to begin with. Judging
/// a wrong result takes about a microsecond an element, and each axis is grown several times.
constexpr int64_t kRoom = 1 << 18;
constexpr int64_t kStepOfGrowth = 4;
constexpr int64_t kLargeElements = 1 << 23;
/// An error of fewer noise units than this can drop to that of rounding on other values.
constexpr double kFaintUnits = 1024;
/// An error that has fallen to this share of that at a smaller size is fading.
constexpr double kFadedShare = 1.0 / 8;

/// The elements of its largest tensor; or, if its sums are long, as many as would take that time.
int64_t load_of(const Case& c, const Evaluation& shapes) {
  constexpr int64_t kTermsForAnElement = 256;
  int64_t load = largest_tensor(c, shapes);
  for (const auto& [name, step] : shapes.steps) {
    for (const Call& call : step.calls) {
      if (!call.results.empty())
        load = std::max(load, numel(call.results[0].shape) * (terms_of(call) / kTermsForAnElement));
    }
  }
  return load;
}

}  // namespace

SizedCase::SizedCase(Prober& prober, Case valid)
    : c(std::move(valid)), hash(content_hash(c)), shapes(prober.shapes(c)) {}

SizeSpace::SizeSpace(Prober& prober, const Case& c)
    : prober_(prober),
      sizer_(prober, c),
      count_(std::min(sizer_.sizes().size(), kMostGroups)),
      elements_(std::max<int64_t>(largest_tensor(c, *prober.shapes(c)), 1)),
      cases_{{sizer_.sizes(), SizedCase(prober, c)}} {}

bool SizeSpace::is_large() const { return elements_ > kLargeElements; }

int64_t SizeSpace::room() const { return std::max(kRoom, elements_ * (is_large() ? 2 : 8)); }

int64_t SizeSpace::farthest(const Shape& base, size_t i) {
  const int64_t size = std::max<int64_t>(base[i], 1);
  const int64_t most = room() / elements_;
  // A group may be both axes of a square matrix. So it grows by steps, and never gets to a size
  // that would take eager PyTorch seconds to trace, or more memory than it has.
  int64_t times = 1;
  for (int64_t elements = elements_; times < most && most > 2;) {
    const int64_t next = std::min(times * kStepOfGrowth, most);
    const auto c = sizer_.at(resized(base, i, size * next));
    const int64_t grown = c ? load_of(*c, *prober_.shapes(*c)) : elements;
    if (grown >= 4 * room()) {
      const double power = std::log(static_cast<double>(grown) / static_cast<double>(elements)) /
                           std::log(static_cast<double>(next) / static_cast<double>(times));
      const double left = static_cast<double>(room()) / static_cast<double>(elements);
      const double fits = static_cast<double>(times) * std::pow(std::max(left, 1.0), 1 / power);
      return size * std::max<int64_t>(std::llround(fits), 2);
    }
    times = next;
    elements = grown;
  }
  return size * most;
}

const SizedCase* SizeSpace::at(const Shape& sizes) {
  if (const auto known = cases_.find(sizes); known != cases_.end()) return &known->second;
  auto c = sizer_.at(sizes);
  return c ? &cases_.try_emplace(sizes, prober_, std::move(*c)).first->second : nullptr;
}

const TensorType* SizeSpace::type_at(const Shape& sizes, const std::string& name) {
  const SizedCase* sized = at(sizes);
  return sized != nullptr ? sized->type(name) : nullptr;
}

std::vector<Sign> SizeSpace::run(const std::vector<Shape>& points) {
  std::vector<Case> cases;
  std::vector<size_t> places;
  for (size_t i = 0; i < points.size(); ++i) {
    if (const SizedCase* sized = at(points[i])) {
      cases.push_back(sized->c);
      places.push_back(i);
    }
  }
  std::vector<Sign> signs(points.size(), Sign::other);
  const std::vector<Trial> trials = prober_.run_carefully(cases);
  for (size_t i = 0; i < trials.size(); ++i) signs[places[i]] = trials[i].sign;
  return signs;
}

Samples SizeSpace::along(const Shape& base, size_t i) const {
  Samples samples = {{base[i], Sample::fails}};
  double greatest_error = base == sizer_.sizes() ? prober_.target().units : 0;
  // The error times the size, at the last failure, if the error has been falling. A fixed number of
  // bad terms in a long sum gives an error that falls as 1 / size.
  double fading = 0;
  int64_t first_faint = INT64_MAX;
  for (const auto& [sizes, sized] : cases_) {
    if (resized(sizes, i, base[i]) != base) continue;
    const Trial trial = prober_.known(sized.hash);
    const auto size = static_cast<double>(sizes[i]);
    if (trial.sign == Sign::fails) samples[sizes[i]] = Sample::fails;
    if (trial.sign == Sign::passes) {
      const bool faint = fading > 0 && fading / size < kFaintUnits;
      samples.emplace(sizes[i], faint ? Sample::passes_faintly : Sample::passes);
    }
    const double error = trial.result.mismatch ? trial.result.units : 0;
    if (error == 0) continue;
    fading = sizes[i] > base[i] && error < greatest_error * kFadedShare ? error * size : 0;
    if (fading > 0 && error < kFaintUnits) first_faint = std::min(first_faint, sizes[i]);
    greatest_error = std::max(greatest_error, error);
  }
  // Samples are sparse, so the error may have been faint well before the first that showed it.
  for (auto& [size, sample] : samples) {
    if (sample == Sample::passes && size > std::max(base[i], first_faint / 8))
      sample = Sample::passes_faintly;
  }
  return samples;
}

Shape resized(Shape sizes, size_t i, int64_t value) {
  sizes[i] = value;
  return sizes;
}

int64_t SizeRule::product(const Shape& sizes) const {
  Shape chosen;
  for (const size_t i : groups) chosen.push_back(sizes[i]);
  return numel(chosen);
}

std::vector<Shape> fresh_points(SizeSpace& space, const Shape& base,
                                const std::vector<SizeRule>& rules) {
  constexpr int kDraws = 4000;
  /// Each costs a trace by eager PyTorch, which rejects most shapes of some operators.
  constexpr int kMostRejected = 60;
  std::vector<Shape> seen;
  for (const auto& [sizes, sized] : space.cases()) seen.push_back(sizes);
  // How many are wanted that miss each rule; and last, that miss none.
  std::vector<int> wanted(rules.size() + 1, space.is_large() ? 1 : 3);
  ++wanted.back();
  Random random(1);
  std::vector<Shape> points;
  const auto all_wanted = static_cast<size_t>(std::reduce(wanted.begin(), wanted.end()));
  for (int draw = 0, rejected = 0;
       draw < kDraws && rejected < kMostRejected && points.size() < all_wanted; ++draw) {
    Shape sizes = base;
    double growth = 1;
    for (size_t i = 0; i < space.count(); ++i) {
      if (base[i] == 0) continue;
      // Sizes from the searches lie at the edges, which a plain draw would seldom hit.
      sizes[i] = random.chance(0.4) ? random.pick(seen)[i]
                                    : random.between(base[i] / 3 + 1, base[i] * 3 / 2 + 12);
      growth *= static_cast<double>(sizes[i]) / static_cast<double>(base[i]);
    }
    const auto misses = [&](const SizeRule& rule) { return !rule.holds(sizes); };
    int& left = wanted[static_cast<size_t>(std::ranges::find_if(rules, misses) - rules.begin())];
    if (left == 0 || std::ranges::count_if(rules, misses) > 1 || space.cases().contains(sizes) ||
        growth * static_cast<double>(space.elements()) > static_cast<double>(space.room()))
      continue;
    const SizedCase* sized = space.at(sizes);
    if (sized == nullptr || largest_tensor(sized->c, *sized->shapes) > 2 * space.room()) {
      ++rejected;
      continue;
    }
    --left;
    points.push_back(std::move(sizes));
  }
  return points;
}

}  // namespace opcliff
