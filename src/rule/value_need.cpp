#include "rule/value_need.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/values.h"
#include "support/text.h"

namespace opcliff {

bool ValueNeed::is_met_by(const Tensor& values) const {
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
  bool has_class = classes.empty();
  for (int64_t i = 0, count = values.numel(); i < count; ++i) {
    const Scalar value = values.at(i);
    has_class = has_class || std::ranges::any_of(classes, [&](const std::string& each) {
                  return is_in_class(value, values.dtype(), each);
                });
    if (const double real = to_double(value); std::isfinite(real)) {
      least = std::min(least, real);
      most = std::max(most, real);
    }
  }
  if (std::ranges::count(classes, "one_sign") > 0 && (least >= 0 || most <= 0)) has_class = true;
  return has_class && (!magnitude || std::max(most, -least) >= *magnitude) &&
         (!spread || most - least >= *spread);
}

std::string ValueNeed::text() const {
  std::vector<std::string> parts;
  if (!classes.empty()) parts.push_back(replace_all(join(classes, " or "), "_", "-") + " values");
  if (magnitude) parts.push_back(fmt::format("a value of {:g} or more in size", *magnitude));
  if (spread) parts.push_back(fmt::format("values that are {:g} or more apart", *spread));
  return join(parts, " and ");
}

}  // namespace opcliff
