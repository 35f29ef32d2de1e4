#pragma once

#include "catalog/row.h"

namespace opcliff::catalog {

enum class Aim : uint8_t {
  ordinary,
  // Sizes.
  empty_first,
  empty_middle,
  empty_last,
  empty_operand,
  one,
  single,
  vector_tail,
  /// Where axes cannot be told apart by their sizes, mistaking one for another raises no error.
  equal_axes,
  count_below,
  count_above,
  axis_below,
  axis_above,
  long_by_short,
  short_by_long,
  many_rows,
  // Ranks and layouts.
  rank,
  broadcast,
  channels_last,
  transposed,
  sliced,
  expanded,
  /// Only in a tangle.
  regrouped,
  // Values.
  nan,
  infinity,
  signed_zero,
  denormal,
  huge,
  spread,
  integer_limits,
  wide_integers,
  zero_divisor,
  ties,
  constant,
  negative,
  fractions,
  offset,
  // Dtypes.
  dtype,
  mixed,
  dtype_argument,
  // Attributes and structure.
  non_default,
  /// One of the named modes after the first.
  mode,
  negative_axis,
  scalar,
  constant_weights,
  input_weights,
  in_place,
  same_operand,
  shared_step,
};

constexpr int64_t two_to(uint64_t power) { return static_cast<int64_t>(uint64_t{1} << power); }

constexpr int64_t kOrdinaryElements = 2048;

/// An edge, and what it asks of a subject.
struct Rule {
  std::string_view name;
  Aim aim = Aim::ordinary;
  Ranks ranks = {};
  Dtypes dtypes = kEvery;
  /// The size or the scalar that it is about.
  int64_t amount = 0;
  int64_t elements = kOrdinaryElements;

  /// "size", for "size/one".
  std::string_view axis() const { return name.substr(0, name.find('/')); }
  bool is_giant() const { return amount >= two_to(31); }
};

/// In the order of `edges()`.
std::span<const Rule> rules();

/// A subject as the generator sees it: stages in a row, each of them one of several entries.
struct Plan {
  std::string name;
  std::string_view family;
  struct Stage {
    std::vector<const Entry*> entries;
    bool optional = false;
  };
  std::vector<Stage> stages;
  /// What the first operand may be.
  Dtypes dtypes = kEvery;
  Ranks ranks;
  Traits traits = 0;
  /// See Subject::place.
  size_t place = 0;
};

/// The chains that are put together from other entries.
std::vector<Plan> chain_plans(const std::vector<Entry>& entries);

/// The entries with these names, and the members of such groups of chains.cpp. Those that models
/// use most are there several times.
Plan::Stage operators_in(std::string_view names, const std::vector<Entry>& entries);

bool applies(const Rule& rule, const Plan& plan);
/// Whether `second` may be added to a case at the edge `first`.
bool combines(const Rule& first, const Rule& second);
/// Whether the two are known to bring out faults together.
bool are_partners(const Rule& first, const Rule& second);

}  // namespace opcliff::catalog
