// Eigenvectors and singular vectors, whose signs are free; and, for equal values, their directions.

#include <algorithm>
#include <cmath>

#include "oracle/choice.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr std::string_view kAnotherBasis = "may pick another basis";

/// The columns, or the rows, of a batch of matrices.
struct Vectors {
  int64_t rows, columns;
  bool by_rows;

  int64_t count() const { return by_rows ? rows : columns; }
  int64_t length() const { return by_rows ? columns : rows; }
  int64_t position(int64_t matrix, int64_t vector, int64_t i) const {
    return matrix * rows * columns + (by_rows ? vector * columns + i : i * columns + vector);
  }
};

/// The distance from one vector's value to the nearest other, as a share of the largest. A vector
/// beyond the values belongs to 0, as do all others that there may be.
double separation(const Tensor& values, int64_t matrix, int64_t vector, int64_t dimensions) {
  const int64_t count = values.shape().back();
  const auto value = [&](int64_t i) {
    return i < count ? to_complex(values.at(matrix * count + i)) : 0.0;
  };
  double nearest = HUGE_VAL;
  double largest = 0;
  for (int64_t i = 0; i < dimensions; ++i) {
    largest = std::max(largest, std::abs(value(i)));
    if (i != vector) nearest = std::min(nearest, std::abs(value(i) - value(vector)));
  }
  return largest > 0 ? nearest / largest : 0;
}

/// Each vector must have length 1, and be the reference's times a sign or a phase.
Leeway check_vectors(const Choice& choice, const Tensor& values, bool by_rows) {
  const Tensor& got = choice.dispute.got;
  const Tensor& expected = choice.dispute.expected();
  const Vectors vectors{got.shape()[got.shape().size() - 2], got.shape().back(), by_rows};
  const auto size = static_cast<size_t>(got.numel());
  const double rounding = 8 * kReach * epsilon(choice.dispute.lineage.precision) *
                          std::sqrt(static_cast<double>(vectors.length()));
  Leeway leeway{std::vector<bool>(size), std::vector<bool>(size), choice.why(kAnotherBasis)};
  for (int64_t each = 0; each < got.numel() / vectors.length(); ++each) {
    const int64_t matrix = each / vectors.count();
    const int64_t vector = each % vectors.count();
    const auto at = [&](const Tensor& tensor, int64_t i) {
      return to_complex(tensor.at(vectors.position(matrix, vector, i)));
    };
    std::complex<double> product;
    double squares = 0;
    for (int64_t i = 0; i < vectors.length(); ++i) {
      product += at(got, i) * std::conj(at(expected, i));
      squares += std::norm(at(got, i));
    }
    if (!(std::fabs(squares - 1) <= rounding)) continue;
    // Rounding turns a vector towards those whose values are near its own.
    const double allowed = rounding / separation(values, matrix, vector, vectors.length());
    const std::complex<double> phase = std::polar(1.0, std::arg(product));
    for (int64_t i = 0; i < vectors.length(); ++i) {
      const auto place = static_cast<size_t>(vectors.position(matrix, vector, i));
      const double gap = std::abs(at(got, i) - phase * at(expected, i));
      (gap <= 0x1p-5 ? leeway.right : leeway.open)[place] = gap <= allowed;
    }
  }
  return leeway;
}

/// For the factors of a QR decomposition, and for eigenvalues that come in any order.
Leeway check_magnitudes(const Choice& choice) {
  const Tensor& got = choice.dispute.got;
  const double rounding = std::sqrt(epsilon(choice.dispute.lineage.precision));
  double largest = 0;
  for (int64_t i = 0; i < got.numel(); ++i)
    largest = std::fmax(largest, std::abs(to_complex(choice.dispute.expected().at(i))));
  double squares = 0;
  double expected = 0;
  for (int64_t i = 0; i < got.numel() && largest > 0; ++i) {
    squares += std::norm(to_complex(got.at(i)) / largest);
    expected += std::norm(to_complex(choice.dispute.expected().at(i)) / largest);
  }
  // No change of basis alters the sum of the squares.
  return std::fabs(squares - expected) > rounding * expected ? Leeway{}
                                                             : choice.all_open(kAnotherBasis);
}

}  // namespace

Leeway allow_bases(const Choice& choice) {
  const std::string_view base = choice.base();
  if (choice.step.module) return choice.all_open(kAnotherBasis);
  const auto results = choice.results();
  if (!results) return choice.all_open(kAnotherBasis);
  // Singular values and a Hermitian matrix's eigenvalues come in one order, and are not free.
  const int values = contains(base, "svd") ? 1 : contains(base, "eigh") ? 0 : -1;
  if (choice.is_output(values) || choice.dispute.got.numel() == 0) return {};
  if (choice.direct && values >= 0 && choice.dispute.got.shape().size() >= 2) {
    const bool by_rows = contains(base, "linalg_svd") && choice.is_output(2);
    return check_vectors(choice, results->at(static_cast<size_t>(values)), by_rows);
  }
  if (choice.direct)
    return base == "geqrf" ? choice.all_open(kAnotherBasis) : check_magnitudes(choice);
  Leeway leeway;
  for (int result = 0; result < std::ssize(choice.call.results); ++result) {
    if (result == values || !choice.uses(result)) continue;
    const Tensor& value = results->at(static_cast<size_t>(result));
    const std::vector<bool> all(static_cast<size_t>(value.numel()), true);
    leeway.merge(choice.follow_anything(result, value, all, kAnotherBasis));
  }
  return leeway;
}

}  // namespace opcliff
