#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// UTF-8, and the other forms in which editors and shells save text.
namespace opcliff {

/// A file's text, from UTF-8 or UTF-16 with any line ends, as UTF-8 without a byte order mark and
/// with "\n" at the end of each line.
std::string decoded_text(std::string text);

/// The length in bytes of the first character of `text`, which must not be empty; 0 if it is not
/// valid UTF-8.
size_t character_length(std::string_view text);

/// Appends a code point as UTF-8.
void append_utf8(std::string& text, uint32_t code);

inline bool is_high_surrogate(uint32_t code) { return code >= 0xd800 && code < 0xdc00; }
inline bool is_low_surrogate(uint32_t code) { return code >= 0xdc00 && code < 0xe000; }
inline uint32_t join_surrogates(uint32_t high, uint32_t low) {
  return 0x10000 + ((high - 0xd800) << 10U) + (low - 0xdc00);
}

}  // namespace opcliff
