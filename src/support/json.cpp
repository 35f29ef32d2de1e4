#include "support/json.h"

#include <nlohmann/json.hpp>

#include <cmath>

#include "support/text.h"

namespace opcliff {

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json json_number(double value) {
  return std::isfinite(value) ? Json(value) : Json(float_text(value));
}

double number_from(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

}  // namespace opcliff
