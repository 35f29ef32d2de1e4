// The shape of a case's first operand, from which a family works out the others.
#include "catalog/draft.h"

namespace opcliff::catalog {

/// Enough of a giant's elements lie past its limit for a wrapped index to show.
constexpr int64_t kPartPastTheLimit = 4096;

/// Sizes that multiply to at most `total`, and to more than half of it.
Shape Draft::spread(size_t rank, int64_t total) {
  Shape shape(rank, 1);
  if (rank == 0) return shape;
  for (const int64_t axis : shuffled(rank)) {
    if (numel(shape) * 2 <= total) shape[static_cast<size_t>(axis)] = 2;
  }
  const size_t favoured = chance(0.5) ? rank - 1 : position(rank);
  while (numel(shape) * 2 <= total) {
    int64_t& size = shape[chance(0.2) ? favoured : position(rank)];
    size += between(1, size);
  }
  return shape;
}

Shape Draft::ordinary_shape(size_t rank) {
  const int64_t least = 12 * two_to(std::min<size_t>(rank, 5));
  const int64_t most = std::min<int64_t>(least * two_to(position(5)), 1536);
  Shape shape = spread(rank, between(least / 2, most));
  // Real models favour multiples of four, and so do fast paths.
  for (int64_t& size : shape) {
    if (size > 4 && chance(0.25)) size -= size % 4;
  }
  return shape;
}

Shape Draft::with_axis(size_t rank, size_t axis, int64_t size, int64_t room) {
  focus_ = axis;
  const Shape others = spread(rank - 1, between(1, room));
  return joined(joined(part(others, 0, axis), {size}), part(others, axis));
}

Shape Draft::with_count(size_t rank, const Rule& edge) {
  const bool above = edge.aim == Aim::count_above;
  for (int attempt = 0; attempt < 16; ++attempt) {
    Shape shape = spread(rank, edge.amount);
    int64_t& longest = *std::ranges::max_element(shape);
    const int64_t rest = numel(shape) / longest;
    // A wrapped index spoils only what lies past the limit, and an operator may leave a little out.
    const int64_t margin = above && edge.amount > two_to(20) ? edge.amount / 128 : 0;
    longest = (edge.amount + margin) / rest + (above ? 1 : 0);
    if (std::abs(numel(shape) - edge.amount) <= edge.amount / 16) return shape;
  }
  throw DeadEnd();
}

Shape Draft::with_short_axis(size_t rank, const Rule& edge) {
  const int64_t most = pick({8, 16, 32});
  const int64_t few = between(2, most);
  Shape rest = spread(rank - 1, edge.amount / few);
  int64_t& longest = *std::ranges::max_element(rest);
  const int64_t others = numel(rest) / longest;
  longest = between(edge.amount, edge.amount * 3 / 2) / (few * others) + 1;
  focus_ = edge.aim == Aim::long_by_short ? rank - 1 : 0;
  return edge.aim == Aim::long_by_short ? joined(rest, {few}) : joined({few}, rest);
}

Shape Draft::with_many_rows(size_t rank, const Rule& edge, Traits traits) {
  const int64_t past = edge.amount + edge.amount / kPartPastTheLimit;
  const auto total = static_cast<int64_t>(static_cast<double>(past) * rows_scale_);
  if ((traits & kAnySplit) != 0 && chance(0.5)) {
    const int64_t last = between(two_to(15), two_to(17));
    return joined(Shape(rank - 2, 1), {total / last + 1, last});
  }
  // So many rows that the first axis passes the limit by itself, or the number of blocks does.
  if (chance(0.2)) {
    const Shape few = spread(rank - 1, pick({1, 1, 4, 16}));
    return joined({total / numel(few) + 1}, few);
  }
  Shape row = spread(rank - 1, two_to(8 + position(7)));
  // Fast kernels, which are the ones with narrow indices, want rows of whole vectors.
  if (chance(0.8)) row.back() = (row.back() + 7) / 8 * 8;
  return joined({total / numel(row) + 1}, row);
}

Shape Draft::first_shape(const Plan& plan) {
  Ranks ranks = plan.ranks & entry_->ranks;
  for (const Rule* edge : edges_) ranks = ranks & edge->ranks;
  require(!ranks.empty());
  if (entry_->has(kUnbatched) && (wants(Aim::many_rows) || chance(0.85))) {
    ranks.low = std::clamp(entry_->ranks.low + 1, ranks.low, ranks.high);
  }
  int usual = pick({1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 5});
  if (usual < ranks.low) usual = static_cast<int>(between(ranks.low, std::max(ranks.low, 4)));
  if ((plan.traits & kSpatial) != 0) usual = pick({3, 4, 4, 4, 5});
  const auto rank = static_cast<size_t>(std::clamp(usual, ranks.low, ranks.high));

  const Rule* edge = rule_on("size");
  if (edge == nullptr) {
    const Shape shape = ordinary_shape(rank);
    return wants(Aim::broadcast) && chance(0.3) ? with_size(shape, position(rank), 1) : shape;
  }
  const auto somewhere = [&](size_t axis, int64_t size, int64_t room) {
    if (!entry_->has(kSized) || !chance(0.3)) return with_axis(rank, axis, size, room);
    waiting_size_ = size;
    return spread(rank, std::max<int64_t>(room, 4));
  };
  const auto emptied = [&](size_t axis) { return with_axis(rank, axis, 0, 96); };
  switch (edge->aim) {
    case Aim::empty_first: return emptied(0);
    case Aim::empty_middle: return emptied(1 + position(rank - 2));
    case Aim::empty_last: return emptied(rank - 1);
    case Aim::empty_operand: waiting_size_ = 0; return ordinary_shape(rank);
    case Aim::one: return somewhere(position(rank), 1, 256);
    case Aim::single: return Shape(rank, 1);
    case Aim::equal_axes: return Shape(rank, between(rank > 4 ? 2 : 3, rank > 4 ? 3 : 6));
    case Aim::vector_tail: {
      const int64_t lanes = pick({8, 16, 16, 32, 64});
      const int64_t tail = chance(0.5) ? pick<int64_t>({1, lanes - 1}) : between(1, 7);
      return somewhere(rank - 1, lanes + tail, 16);
    }
    case Aim::axis_below:
    case Aim::axis_above: {
      int64_t past = edge->aim == Aim::axis_above ? pick({1, 1, 2, 4, 8}) : pick({-1, 0});
      if (is_giant()) past *= edge->amount / kPartPastTheLimit;
      const size_t axis = chance(edge->amount > two_to(20) ? 0.7 : 0.3) ? rank - 1 : position(rank);
      return somewhere(axis, edge->amount + past, edge->elements / edge->amount);
    }
    case Aim::long_by_short:
    case Aim::short_by_long: return with_short_axis(rank, *edge);
    case Aim::many_rows: return with_many_rows(rank, *edge, plan.traits);
    default: return with_count(rank, *edge);
  }
}

}  // namespace opcliff::catalog
