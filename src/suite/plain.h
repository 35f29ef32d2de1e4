#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

/// YAML 1.1's unquoted scalars. Unlike YAML 1.1, `1e-3` and `-.5` are numbers.
namespace opcliff::suite {

enum class Kind : uint8_t { null, boolean, integer, real, text, list, map };

/// The kind of scalar that `text` is when it is written without quotes.
Kind plain_kind(std::string_view text);

/// For text of Kind::boolean.
bool plain_truth(std::string_view text);

/// For text of Kind::integer. Nothing if the type cannot hold it.
std::optional<int64_t> plain_integer(std::string_view text);
std::optional<uint64_t> plain_unsigned(std::string_view text);

/// For text of Kind::integer or Kind::real.
double plain_real(std::string_view text);

/// Whether text of Kind::real is a number to other YAML 1.1 readers too.
bool is_standard_real(std::string_view text);

}  // namespace opcliff::suite
