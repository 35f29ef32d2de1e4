#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/dtype.h"
#include "tensor/shape.h"

// How the tables describe operators. docs/catalog.md has the syntax of a call.
namespace opcliff::catalog {

/// A set of dtypes.
using Dtypes = uint32_t;
constexpr Dtypes only(Dtype dtype) { return 1U << static_cast<unsigned>(dtype); }

constexpr Dtypes kBool = only(Dtype::boolean);
constexpr Dtypes kLong = only(Dtype::int64);
constexpr Dtypes kSigned = only(Dtype::int8) | only(Dtype::int16) | only(Dtype::int32) | kLong;
constexpr Dtypes kInts = kSigned | only(Dtype::uint8);
constexpr Dtypes kSingle = only(Dtype::float32);
constexpr Dtypes kFull = kSingle | only(Dtype::float64);
constexpr Dtypes kHalves = only(Dtype::float16) | only(Dtype::bfloat16);
constexpr Dtypes kFloats = kFull | kHalves;
constexpr Dtypes kComplex = only(Dtype::complex64) | only(Dtype::complex128);
constexpr Dtypes kInexact = kFloats | kComplex;
constexpr Dtypes kNumbers = kInts | kFloats;
constexpr Dtypes kReal = kNumbers | kBool;
constexpr Dtypes kArithmetic = kNumbers | kComplex;
constexpr Dtypes kAll = kReal | kComplex;
/// With the wide unsigned integers, which eager can do little but move.
constexpr Dtypes kEvery = kAll | only(Dtype::uint16) | only(Dtype::uint32) | only(Dtype::uint64);

using Traits = uint32_t;
constexpr Traits kInPlace = 1U << 0U;        ///< Has a form `name_`.
constexpr Traits kPromotes = 1U << 1U;       ///< Its operands may differ in dtype.
constexpr Traits kToFloat = 1U << 2U;        ///< Integers give float32.
constexpr Traits kToLong = 1U << 3U;         ///< Integers give int64.
constexpr Traits kToBool = 1U << 4U;         ///< Gives bool.
constexpr Traits kToIndex = 1U << 5U;        ///< Gives int64.
constexpr Traits kSeveral = 1U << 6U;        ///< A chain goes on with its first result.
constexpr Traits kRows = 1U << 7U;           ///< Can be run past 2^31 elements.
constexpr Traits kNoEmpty = 1U << 8U;        ///< No axis may be empty.
constexpr Traits kEmptyBatch = 1U << 9U;     ///< Only the batch may be empty.
constexpr Traits kNeedsItems = 1U << 10U;    ///< The axes that it works along may not be empty.
constexpr Traits kContiguous = 1U << 11U;    ///< Depends on its operand's strides.
constexpr Traits kTame = 1U << 12U;          ///< Its values must stay in their domain.
constexpr Traits kNoMinimum = 1U << 13U;     ///< Eager dies when the lowest integer meets -1.
constexpr Traits kFactory = 1U << 14U;       ///< Takes only the shape and dtype of `x`.
constexpr Traits kSized = 1U << 15U;         ///< Has a size that `x` does not settle,
constexpr Traits kEmptyOperand = 1U << 16U;  ///< which may be 0.
constexpr Traits kSpatial = 1U << 17U;       ///< Takes [batch, channels, 1 to 3 axes],
constexpr Traits kUnbatched = 1U << 18U;     ///< or the same without a batch.
constexpr Traits kView = 1U << 19U;          ///< Its result may share memory with `x`.
constexpr Traits kWrites = 1U << 20U;        ///< Always writes to `x`.
constexpr Traits kSmall = 1U << 21U;         ///< Costs far more than its size, so stays small.
constexpr Traits kAnySplit = 1U << 22U;      ///< Reduces so strongly that its rows may be long.
constexpr Traits kKeepsShape = 1U << 23U;    ///< `x` itself is never broadcast.
constexpr Traits kOverlaps = 1U << 24U;      ///< Elements of its result may share memory.
constexpr Traits kNoSingle = 1U << 25U;      ///< One element is too few for it.
constexpr Traits kPattern = 1U << 26U;       ///< It spells out a pattern of an optimiser's.

/// Where ordinary values lie. No edge puts other values in the last two.
enum class Domain : uint8_t {
  any,
  positive,
  unit,
  probability,
  above_one,
  near_one,
  divisor,
  exponent,
  shift,
};

struct Ranks {
  int low = 0;
  int high = 6;
  constexpr bool empty() const { return low > high; }
  constexpr Ranks operator&(Ranks other) const {
    return {std::max(low, other.low), std::min(high, other.high)};
  }
};
constexpr Ranks kSome{1, 6};
constexpr Ranks kMatrix{2, 6};

struct Row {
  /// Separated by spaces: "add.Tensor", "relu" for "relu.default", "nn.ReLU" or "chain:name".
  std::string_view names;
  std::string_view call;
  Dtypes dtypes = kFloats;
  Traits traits = 0;
  Ranks ranks = {};
  Domain domain = Domain::any;
  /// The domain of `y` and `number`.
  Domain second = Domain::any;
};

class Draft;
struct Value;

struct Family {
  std::string_view name;
  /// Gives meaning to the words of a call on `x`, and returns the shape of the result.
  Shape (*bind)(Draft& d, const Value& x);
  std::span<const Row> rows;
  Traits traits = 0;
  Ranks ranks = {};
};

std::span<const Family> pointwise_families();
std::span<const Family> reduction_families();
std::span<const Family> movement_families();
std::span<const Family> indexing_families();
std::span<const Family> spatial_families();
std::span<const Family> network_families();
std::span<const Family> scripted_families();
std::span<const Family> fusion_families();
std::span<const Family> image_fusion_families();
std::span<const Family> simplification_families();

/// One name of one row.
struct Entry {
  std::string_view name;
  const Row* row = nullptr;
  const Family* family = nullptr;
  /// The row's and the family's together.
  Traits traits = 0;
  Ranks ranks;
  /// How many spatial axes its name promises, as "2d" does; else 0.
  int axes = 0;
  /// The words of its call.
  std::vector<std::string_view> words;

  bool has(Traits any) const { return (traits & any) != 0; }
  bool is_layer() const { return name.starts_with("nn."); }
  bool is_script() const { return name.starts_with("chain:"); }
  bool named(std::string_view part) const { return name.find(part) != std::string_view::npos; }
  bool mentions(std::string_view word) const { return std::ranges::count(words, word) > 0; }
};

/// The parts of `text` between any of the separators, without the empty ones.
std::vector<std::string_view> pieces(std::string_view text, std::string_view separators = " ");

/// "relu" gives "aten::relu.default", and "nn.ReLU" gives "torch.nn.ReLU".
std::string full_name(std::string_view name);
/// The full name of every operator that the entry may call.
std::vector<std::string> operators_of(const Entry& entry);

}  // namespace opcliff::catalog
