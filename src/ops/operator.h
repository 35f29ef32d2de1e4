#pragma once

#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "ops/traits.h"

// All that the engine knows about PyTorch's operators. Each has one row, in one of the files
// ops/rows_*.cpp, and other code asks that row for a trait instead of looking at the name.
namespace opcliff::ops {

/// A row: names, and then any traits of ops/traits.h, in any order. A tuple of traits is a preset.
///
///     {"cummax cummin", Kind::selects, Ties::scan, Siblings{"cummax cummin"}}
struct Operator {
  template <class... Each>
  constexpr Operator(std::string_view all_names, const Each&... traits) : names(all_names) {
    (add(traits), ...);
  }

  /// Base names with spaces between, or names with an overload where that has a row of its own.
  std::string_view names;
  Kind kind{};
  Sum sum{.length = Length::none};
  Support support{};
  Ties ties{};
  Writes writes{};
  Basis basis{};
  Nonfinite nonfinite{};
  Varies varies{};
  Refit refit{};
  uint64_t flags = 0;
  Pools pools;
  Sizes sizes;
  Siblings siblings;
  Namesake namesake;
  Relative relative;
  Cousin cousin;

  constexpr bool has(Flag flag) const { return (flags & flag) != 0; }
  constexpr bool sums() const { return sum.length != Length::none; }

 private:
  constexpr void add(Kind trait) { kind = trait; }
  constexpr void add(Sum trait) { sum = trait; }
  constexpr void add(Support trait) { support = trait; }
  constexpr void add(Ties trait) { ties = trait; }
  constexpr void add(Writes trait) { writes = trait; }
  constexpr void add(Basis trait) { basis = trait; }
  constexpr void add(Nonfinite trait) { nonfinite = trait; }
  constexpr void add(Varies trait) { varies = trait; }
  constexpr void add(Refit trait) { refit = trait; }
  constexpr void add(Flag trait) { flags |= trait; }
  constexpr void add(Pools trait) { pools = trait; }
  constexpr void add(Sizes trait) { sizes = trait; }
  constexpr void add(Siblings trait) { siblings = trait; }
  constexpr void add(Namesake trait) { namesake = trait; }
  constexpr void add(Relative trait) { relative = trait; }
  constexpr void add(Cousin trait) { cousin = trait; }
  template <class... Each>
  constexpr void add(const std::tuple<Each...>& preset) {
    std::apply([this](const Each&... traits) { (this->add(traits), ...); }, preset);
  }
};

/// The row for "aten::add.Tensor", "aten::add" or "add": the overload's if it has one, else the
/// operator's. An operator with no row has no traits: it is smooth, with one right result.
///
/// Unless they have rows, `add_` and `slice_copy` compute as `add` and `slice` do. They have no
/// siblings, are not views, and their arguments are never rewritten.
const Operator& row_of(std::string_view op);

/// The names in the rows that have the flag, with their namespace: "aten::batch_norm".
std::vector<std::string> names_with(Flag flag);

/// One name of a row.
struct NamedRow {
  std::string name;
  const Operator* row;
};
/// Every name of every row.
const std::vector<NamedRow>& named_rows();

/// The tables, one to a file.
std::span<const Operator> pointwise_rows();
std::span<const Operator> movement_rows();
std::span<const Operator> reduction_rows();
std::span<const Operator> network_rows();
std::span<const Operator> internal_rows();

}  // namespace opcliff::ops
