// The vectors of a decomposition, whose signs are free; and, for equal values, their directions.

#include <algorithm>
#include <cmath>

#include "oracle/choice.h"

namespace opcliff {
namespace {

using Complex = std::complex<double>;

constexpr std::string_view kAnotherBasis = "may pick another basis";
/// Vectors whose values are closer than this share of the largest have no direction of their own.
constexpr double kLeastSeparation = 0x1p-10;

/// One result of a decomposition, as the columns or the rows of a batch of matrices.
struct Factor {
  int result;
  bool by_rows;
  Tensor values;

  int64_t rows() const { return values.shape()[values.shape().size() - 2]; }
  int64_t columns() const { return values.shape().back(); }
  int64_t count() const { return by_rows ? rows() : columns(); }
  int64_t length() const { return by_rows ? columns() : rows(); }
  int64_t matrices() const { return values.numel() / (rows() * columns()); }
  int64_t position(int64_t matrix, int64_t vector, int64_t i) const {
    return matrix * rows() * columns() +
           (by_rows ? vector * columns() + i : i * columns() + vector);
  }
  /// The phase of one of `got`'s vectors against this one's. A row's is conjugated, so that
  /// vectors which belong together have the same.
  Complex phase(const Tensor& got, int64_t matrix, int64_t vector) const {
    Complex product;
    for (int64_t i = 0; i < length(); ++i) {
      const int64_t at = position(matrix, vector, i);
      product += to_complex(got.at(at)) * std::conj(to_complex(values.at(at)));
    }
    return turn(std::abs(product) > 0 ? product / std::abs(product) : 1.0);
  }
  Complex turn(Complex phase) const { return by_rows ? std::conj(phase) : phase; }
};

/// An SVD, a Hermitian eigendecomposition or a QR decomposition, as eager PyTorch gave it.
class Decomposition {
 public:
  Decomposition(ops::Basis basis, const std::vector<Tensor>& results)
      : is_qr_(basis == ops::Basis::qr), values_(results.at(basis == ops::Basis::eigh ? 0 : 1)) {
    const auto add = [&](int result, bool by_rows) {
      const Tensor& values = results.at(static_cast<size_t>(result));
      if (values.shape().size() > 1 && values.numel() > 0)
        factors.push_back({result, by_rows, values});
    };
    add(basis == ops::Basis::eigh ? 1 : 0, false);
    if (is_qr_) add(1, true);
    if (basis == ops::Basis::svd) add(2, false);
    if (basis == ops::Basis::svd_vh) add(2, true);
  }

  std::vector<Factor> factors;

  /// How far a vector is from having no direction of its own, from 0 to about 1.
  double separation(int64_t matrix, int64_t vector, int64_t dimensions) const {
    double nearest = HUGE_VAL;
    double largest = 0;
    for (int64_t i = 0; i < dimensions; ++i) {
      largest = std::max(largest, std::abs(value(matrix, i)));
      // Each column of Q is found from those before it, and any other vector from its own value.
      if (is_qr_ && i <= vector) nearest = std::min(nearest, std::abs(value(matrix, i)));
      if (!is_qr_ && i != vector)
        nearest = std::min(nearest, std::abs(value(matrix, i) - value(matrix, vector)));
    }
    return largest > 0 ? std::min(nearest / largest, 1.0) : 0;
  }

  /// Whether the vector has a partner in the other factor, whose sign must go with its own.
  bool is_paired(int64_t matrix, int64_t vector) const {
    return factors.size() == 2 &&
           std::abs(value(matrix, vector)) > kLeastSeparation * std::abs(value(matrix, 0));
  }

 private:
  /// The vector's eigenvalue, singular value, or element of R's diagonal; 0 beyond the last.
  Complex value(int64_t matrix, int64_t i) const {
    const int64_t width = values_.shape().back();
    const int64_t height = is_qr_ ? values_.shape()[values_.shape().size() - 2] : 1;
    if (i >= width || (is_qr_ && i >= height)) return 0;
    return to_complex(values_.at((matrix * height + (is_qr_ ? i : 0)) * width + i));
  }

  bool is_qr_;
  Tensor values_;
};

/// Each vector must be the reference's times a sign or a phase: its partner's, if that is known.
Nondeterminism check_vectors(const Choice& choice, const Decomposition& all, const Factor& factor) {
  const Tensor& got = choice.dispute.got;
  const Factor& partner = &factor == all.factors.data() ? all.factors.back() : all.factors[0];
  const Tensor* partners = choice.got_for(partner.result);
  // A sign must go with its partner's, which later steps hide.
  const bool hidden = &partner != &factor && partners == nullptr && choice.is_read(partner.result);
  const double rounding = 8 * kReach * epsilon(choice.dispute.lineage.precision) *
                          std::sqrt(static_cast<double>(factor.length()));
  const auto size = static_cast<size_t>(got.numel());
  Nondeterminism nondeterminism{std::vector<bool>(size), std::vector<bool>(size),
                                choice.why(kAnotherBasis)};
  for (int64_t each = 0; each < factor.matrices() * factor.count(); ++each) {
    const int64_t matrix = each / factor.count();
    const int64_t vector = each % factor.count();
    const auto norm_in = [&](const Tensor& tensor, int64_t which) {
      double squares = 0;
      for (int64_t i = 0; i < factor.length(); ++i)
        squares += std::norm(to_complex(tensor.at(factor.position(matrix, which, i))));
      return std::sqrt(squares);
    };
    const double scale = std::max(norm_in(factor.values, 0), norm_in(factor.values, vector));
    // Rounding turns a vector towards those whose values are near its own.
    const double allowed = rounding / all.separation(matrix, vector, factor.length());
    const double stretch = std::fabs(norm_in(got, vector) - norm_in(factor.values, vector));
    if (!(stretch <= scale * (factor.by_rows ? allowed : rounding))) continue;
    const bool follows =
        partners != nullptr && vector < partner.count() && all.is_paired(matrix, vector);
    const Complex phase = factor.turn(follows ? partner.phase(*partners, matrix, vector)
                                              : factor.phase(got, matrix, vector));
    for (int64_t i = 0; i < factor.length(); ++i) {
      const int64_t at = factor.position(matrix, vector, i);
      const double gap =
          std::abs(to_complex(got.at(at)) - phase * to_complex(factor.values.at(at))) / scale;
      const bool known = gap <= 0x1p-5 && (!hidden || std::abs(phase - 1.0) <= 0x1p-5);
      (known ? nondeterminism.right : nondeterminism.open)[static_cast<size_t>(at)] =
          gap <= allowed;
    }
  }
  return nondeterminism;
}

/// Turns all vectors; and then those whose number has a certain bit, so that any two part ways.
Nondeterminism follow_signs(const Choice& choice, const Decomposition& all) {
  std::vector<std::map<int, Tensor>> others;
  const int64_t most = std::max(all.factors[0].count(), all.factors.back().count());
  for (int64_t bit = 0; bit < most; bit = std::max<int64_t>(2 * bit, 1)) {
    for (const Complex phase : {Complex(-1), Complex(0, 1)}) {
      if (phase.imag() != 0 && !is_complex(all.factors[0].values.dtype())) continue;
      auto& turned = others.emplace_back();
      for (const Factor& factor : all.factors) {
        const Tensor& other = turned.emplace(factor.result, copy_of(factor.values)).first->second;
        for (int64_t at = 0; at < other.numel(); ++at) {
          const int64_t vector =
              factor.by_rows ? at / factor.columns() % factor.rows() : at % factor.columns();
          if (bit == 0 || vector / bit % 2 == 1)
            other.set(at, to_complex(other.at(at)) * factor.turn(phase));
        }
      }
    }
  }
  return choice.follow(others, false, kAnotherBasis);
}

/// Whether each vector that is used has a direction of its own, and a sign tied to its partner's.
bool has_only_free_signs(const Choice& choice, const Decomposition& all) {
  return std::ranges::all_of(all.factors, [&](const Factor& factor) {
    for (int64_t each = 0; choice.uses(factor.result) && each < factor.matrices() * factor.count();
         ++each) {
      const int64_t matrix = each / factor.count();
      const int64_t vector = each % factor.count();
      const bool loose = all.factors.size() == 2 && !all.is_paired(matrix, vector);
      if (loose || all.separation(matrix, vector, factor.length()) < kLeastSeparation) return false;
    }
    return true;
  });
}

/// For eigenvalues that come in any order, and their vectors: the sum of the squares is fixed.
Nondeterminism check_magnitudes(const Choice& choice) {
  const Dispute& dispute = choice.dispute;
  double squares = 0;
  double expected = 0;
  for (int64_t i = 0; i < dispute.got.numel(); ++i) {
    squares += std::norm(to_complex(dispute.got.at(i)));
    expected += std::norm(to_complex(dispute.expected().at(i)));
  }
  const double allowed = std::sqrt(epsilon(dispute.lineage.precision)) * expected;
  return std::fabs(squares - expected) <= allowed ? choice.all_open(kAnotherBasis)
                                                  : Nondeterminism{};
}

}  // namespace

Nondeterminism allow_bases(const Choice& choice) {
  const ops::Basis basis = choice.row().basis;
  const auto results = !is_operator(choice.step) ? std::nullopt : choice.results();
  if (!results || basis == ops::Basis::reflectors) return choice.all_open(kAnotherBasis);
  if (choice.dispute.got.numel() == 0) return {};
  if (basis == ops::Basis::eig) {
    return choice.direct ? check_magnitudes(choice) : choice.all_open(kAnotherBasis);
  }
  const Decomposition all(basis, *results);
  if (!choice.direct && !all.factors.empty() && has_only_free_signs(choice, all)) {
    return follow_signs(choice, all);
  }
  // Singular values and a Hermitian matrix's eigenvalues come in one order, and are not free.
  Nondeterminism nondeterminism;
  for (const Factor& factor : all.factors) {
    if (choice.is_output(factor.result)) return check_vectors(choice, all, factor);
    if (!choice.uses(factor.result)) continue;
    const std::vector<bool> every(static_cast<size_t>(factor.values.numel()), true);
    nondeterminism.merge(
        choice.follow_anything(factor.result, factor.values, every, kAnotherBasis));
  }
  return nondeterminism;
}

}  // namespace opcliff
