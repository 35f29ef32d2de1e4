#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

namespace opcliff {

/// Keeps keys in the order written. Include <nlohmann/json.hpp> to use one.
using Json = nlohmann::ordered_json;

/// Strict JSON text. Bytes that are not UTF-8, as a child's output may hold, become U+FFFD.
std::string dump(const Json& value, int indent = -1);

/// Like `dump`, but throws Error on a string that is not UTF-8. It is for text that may hold a
/// file's name, where U+FFFD in place of a byte would name another file.
std::string dump_exactly(const Json& value);

/// The text, with U+FFFD in place of bytes that are not UTF-8.
std::string valid_utf8(std::string_view text);

/// A number, or "nan", "inf" or "-inf", which strict JSON has no numbers for; and back.
Json json_number(double value);
double number_from(const Json& value);

}  // namespace opcliff
