#include "support/json.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {

std::string dump(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string dump_exactly(const Json& value) {
  try {
    return value.dump();
  } catch (const Json::type_error&) {
    for (const Json& leaf : value.flatten()) {
      const auto* text = leaf.get_ptr<const std::string*>();
      if (text == nullptr || valid_utf8(*text) == *text) continue;
      throw Error("the name \"" + escape_controls(*text) +
                  "\" is not UTF-8, and opcliff can hand only UTF-8 names to its workers; rename "
                  "the file or folder");
    }
    throw;
  }
}

std::string valid_utf8(std::string_view text) {
  const bool ascii =
      std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  return ascii ? std::string(text) : Json::parse(dump(text)).get<std::string>();
}

Json json_number(double value) {
  return std::isfinite(value) ? Json(value) : Json(float_text(value));
}

double number_from(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

}  // namespace opcliff
