#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace opcliff {

/// Keeps keys in the order written. Include <nlohmann/json.hpp> to use one.
using Json = nlohmann::ordered_json;

/// Strict JSON text. Bytes that are not UTF-8, as a child's output may hold, become U+FFFD.
std::string dump(const Json& value, int indent = -1);

/// For a request that may hold the name of a file, where a replacement would name another file.
/// Throws Error, showing the string that is not UTF-8.
std::string dump_exactly(const Json& value);

/// The text with the replacement that `dump` makes.
std::string valid_utf8(std::string_view text);

/// A number, or "nan", "inf" or "-inf", which strict JSON has no numbers for; and back.
Json json_number(double value);
double number_from(const Json& value);

}  // namespace opcliff
