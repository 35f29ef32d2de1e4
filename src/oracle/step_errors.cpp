#include "oracle/step_errors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "oracle/limits.h"

namespace opcliff {
namespace {

/// So many elements may stray by chance, although no run had any that did.
constexpr double kStraysByChance = 2;

double largest_size(const StepErrors::Errors& errors) {
  double most = 0;
  for (const double error : errors) most = std::max(most, std::fabs(error));
  return most;
}

/// The errors' mean over their RMS: 1 if they are all the same.
double evenness(const StepErrors::Errors& errors) {
  const double squares = std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0);
  const double sum = std::accumulate(errors.begin(), errors.end(), 0.0);
  return squares > 0 ? std::fabs(sum) / std::sqrt(squares * static_cast<double>(errors.size())) : 0;
}

}  // namespace

StepErrors::StepErrors(Errors expected, Shape shape, double floor)
    : expected_(std::move(expected)),
      shape_(std::move(shape)),
      floor_(floor),
      most_(expected_.size()),
      next_(expected_.size()),
      mover_(expected_.size()) {}

/// Its `ratio` is the figure itself.
StepErrors::Excess StepErrors::shift_of(const Errors& errors, const Aggregate& aggregate) const {
  const auto axis = static_cast<ptrdiff_t>(aggregate.axis.value_or(0));
  const auto count = static_cast<size_t>(aggregate.axis ? shape_[*aggregate.axis] : 1);
  const auto stride =
      static_cast<size_t>(aggregate.axis ? numel({shape_.begin() + axis + 1, shape_.end()}) : 1);
  Errors sums(count);
  Errors squares(count);
  for (size_t i = 0; i < errors.size(); ++i) {
    const double weight = aggregate.kind == Aggregate::Kind::gain ? expected_[i] : 1;
    sums[i / stride % count] += weight * errors[i];
    squares[i / stride % count] += weight * weight;
  }
  Excess most{Excess::Of::aggregate, 0, aggregate};
  for (size_t index = 0; index < count; ++index) {
    const double size = std::fabs(sums[index]) / std::sqrt(squares[index]);
    if (!(size > most.ratio)) continue;
    most.ratio = size;
    most.index = static_cast<int64_t>(index);
    most.amount = sums[index] / squares[index];
  }
  return most;
}

std::vector<StepErrors::Excess> StepErrors::aggregates_of(const Errors& errors) const {
  std::vector<Excess> all;
  for (const Aggregate::Kind kind : {Aggregate::Kind::shift, Aggregate::Kind::gain})
    all.push_back(shift_of(errors, {kind}));
  for (size_t axis = 0; axis < shape_.size(); ++axis) {
    if (shape_[axis] < 2 || shape_[axis] == numel(shape_)) continue;
    for (const Aggregate::Kind kind : {Aggregate::Kind::shift, Aggregate::Kind::gain})
      all.push_back(shift_of(errors, {kind, axis}));
  }
  const double squares = std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0);
  all.push_back({Excess::Of::aggregate, std::sqrt(squares / static_cast<double>(errors.size()))});
  return all;
}

void StepErrors::add_run(const Errors& errors) {
  worst_ = std::max(worst_, largest_size(errors));
  evenness_ = std::max(evenness_, evenness(errors));
  const std::vector<Excess> figures = aggregates_of(errors);
  aggregates_.resize(figures.size());
  for (size_t i = 0; i < figures.size(); ++i)
    aggregates_[i] = std::max(aggregates_[i], figures[i].ratio);
  for (size_t i = 0; i < errors.size(); ++i) {
    const double move = std::fabs(errors[i]);
    next_[i] = std::max(next_[i], std::min(most_[i], move));
    if (move > most_[i]) mover_[i] = runs_;
    most_[i] = std::max(most_[i], move);
  }
  ++runs_;
}

bool StepErrors::strays(size_t at, double error) const {
  return std::fabs(error) > kStrayFactor * std::max(most_[at], floor_ * std::fabs(expected_[at]));
}

bool StepErrors::has_gross_stray(const Errors& errors) const {
  for (size_t i = 0; i < errors.size(); ++i) {
    if (strays(i, errors[i]) && std::fabs(errors[i]) > kQuantisedCeiling * std::fabs(expected_[i]))
      return true;
  }
  return false;
}

bool StepErrors::is_even_shift(const Errors& errors) const {
  const double shift = shift_of(errors, {Aggregate::Kind::shift}).amount;
  const double noise = std::max(aggregates_.back(), floor_ * largest_size(expected_));
  return std::ssize(errors) >= kFewestForAnEvenShift && evenness(errors) > kEvenShift &&
         evenness_ < kEvenRun && std::fabs(shift) > kQuantisedCeiling * noise;
}

StepErrors::Excess StepErrors::unlike_the_runs(const Errors& errors) const {
  if (has_gross_stray(errors)) return {Excess::Of::strays, kStrayFactor};
  Excess shift = shift_of(errors, {Aggregate::Kind::shift});
  shift.aggregate.limit = shift.ratio / 2;
  shift.ratio = 2;
  return shift;
}

int64_t StepErrors::most_strays_of_a_run() const {
  std::vector<int64_t> counts(static_cast<size_t>(runs_) + 1);
  for (size_t i = 0; i < most_.size(); ++i) {
    if (most_[i] > kStrayFactor * std::max(next_[i], floor_ * std::fabs(expected_[i])))
      ++counts[static_cast<size_t>(mover_[i])];
  }
  return std::ranges::max(counts);
}

std::optional<StepErrors::Excess> StepErrors::excess(const Errors& errors) const {
  const double floor = floor_ * largest_size(expected_);
  const double worst_limit = kQuantisedWorst * std::max(worst_, floor);
  if (const double worst = largest_size(errors); worst > worst_limit)
    return Excess{Excess::Of::worst, worst / worst_limit, {.limit = worst_limit}};

  std::optional<Excess> most;
  std::vector<Excess> figures = aggregates_of(errors);
  for (size_t i = 0; i < figures.size(); ++i) {
    Excess& figure = figures[i];
    // A few errors of one sign are a shift, though in the runs they may all have cancelled.
    figure.aggregate.limit = figure.aggregate.kind == Aggregate::Kind::rms
                                 ? kQuantisedRms * aggregates_.at(i) + floor
                                 : kQuantisedShift * aggregates_.at(i) + worst_ +
                                       floor * std::sqrt(static_cast<double>(errors.size()));
    figure.ratio /= figure.aggregate.limit;
    if (figure.ratio > (most ? most->ratio : 1)) most = figure;
  }
  if (most) return most;

  double count = 0;
  for (size_t i = 0; i < errors.size(); ++i) count += strays(i, errors[i]) ? 1 : 0;
  const double limit =
      kQuantisedStrays * static_cast<double>(most_strays_of_a_run()) + kStraysByChance;
  if (count <= limit) return std::nullopt;
  return Excess{Excess::Of::strays, count / limit, {.limit = limit}};
}

}  // namespace opcliff
