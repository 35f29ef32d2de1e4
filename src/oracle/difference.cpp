#include "oracle/difference.h"

#include <algorithm>
#include <cmath>

#include "oracle/scan.h"

namespace opcliff {
namespace {

double distance(const Scalar& a, const Scalar& b) {
  if (std::holds_alternative<int64_t>(a) && std::holds_alternative<int64_t>(b)) {
    const auto [low, high] = std::minmax(std::get<int64_t>(a), std::get<int64_t>(b));
    return static_cast<double>(static_cast<uint64_t>(high) - static_cast<uint64_t>(low));
  }
  const auto part = [](double x, double y) { return is_close(x, y, {}) ? 0 : x - y; };
  const auto x = to_complex(a);
  const auto y = to_complex(b);
  return std::hypot(part(x.real(), y.real()), part(x.imag(), y.imag()));
}

}  // namespace

Difference measure_difference(const std::vector<Tensor>& got, const std::vector<Tensor>& expected) {
  if (got.size() != expected.size()) return {"NOT_COMPARABLE_SHAPE"};
  Difference difference;
  double count = 0;
  for (size_t i = 0; i < got.size(); ++i) {
    const int64_t size = got[i].numel();
    const bool scalars = size == 1 && expected[i].numel() == 1;
    if (got[i].shape() != expected[i].shape() && !scalars) return {"NOT_COMPARABLE_SHAPE"};
    for (int64_t at = 0; at < size; ++at) {
      const double gap = distance(got[i].at(at), expected[i].at(at));
      if (std::isnan(gap)) {
        return {std::isnan(std::abs(to_complex(got[i].at(at)))) ? "NAN_IN_OUTPUT"
                                                                : "NAN_IN_BASELINE"};
      }
      difference.mse += gap * gap;
      difference.mean_abs += gap;
      difference.max_abs = std::max(difference.max_abs, gap);
    }
    count += static_cast<double>(size);
  }
  difference.mse /= std::max(count, 1.0);
  difference.mean_abs /= std::max(count, 1.0);
  return difference;
}

std::vector<CallDifference> differences_by_call(const Evaluation& eager,
                                                const std::vector<Tensor>& got) {
  const auto top_of = [](const Tensor& tensor) {
    std::vector<double> row(
        static_cast<size_t>(tensor.shape().empty() ? 1 : tensor.shape().back()));
    tensor.read(tensor.numel() - std::ssize(row), row);
    return std::ranges::max_element(row) - row.begin();
  };
  std::vector<CallDifference> calls;
  for (size_t i = 0; i < eager.places.size() && got.size() == eager.places.size(); ++i) {
    if (eager.places[i].role != Place::Role::result || eager.places[i].index > 0) continue;
    const Tensor& expected = eager.outputs[i];
    if (got[i].shape() != expected.shape() || expected.numel() == 0 ||
        is_complex(expected.dtype()) || is_complex(got[i].dtype())) {
      return {};
    }
    const Difference difference = measure_difference({got[i]}, {expected});
    calls.push_back({difference.obstacle.empty() ? difference.max_abs : INFINITY, top_of(got[i]),
                     top_of(expected)});
  }
  return calls;
}

bool all_zero(const std::vector<Tensor>& tensors) {
  bool any = false;
  for (const Tensor& tensor : tensors) {
    for (int64_t at = 0, size = tensor.numel(); at < size; ++at) {
      if (to_complex(tensor.at(at)) != 0.0) return false;
      any = true;
    }
  }
  return any;
}

}  // namespace opcliff
