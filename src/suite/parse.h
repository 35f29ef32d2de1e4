#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "suite/tree.h"

namespace opcliff::suite {

/// Parses YAML or JSON, in UTF-8 or UTF-16, with any line ends. Throws Error.
std::unique_ptr<Document> parse_document(std::string bytes, const std::string& file);

/// Fills `document` from JSON, which may have NaN, Infinity, comments and trailing commas.
void parse_json(std::string_view text, Document& document);

/// Appends a code point as UTF-8.
void append_utf8(std::string& text, uint32_t code);

inline bool is_high_surrogate(uint32_t code) { return code >= 0xd800 && code < 0xdc00; }
inline bool is_low_surrogate(uint32_t code) { return code >= 0xdc00 && code < 0xe000; }
inline uint32_t join_surrogates(uint32_t high, uint32_t low) {
  return 0x10000 + ((high - 0xd800) << 10U) + (low - 0xdc00);
}

}  // namespace opcliff::suite
