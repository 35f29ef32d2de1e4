#include "support/encoding.h"

#include <bit>

namespace opcliff {
namespace {

uint32_t byte_at(std::string_view text, size_t at) {
  return at < text.size() ? static_cast<unsigned char>(text[at]) : 0;
}

/// Converts to UTF-8. A lone surrogate or an odd last byte becomes invalid UTF-8, so that the
/// parser reports its place.
std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    return byte_at(bytes, big_endian ? at : at + 1) << 8U |
           byte_at(bytes, big_endian ? at + 1 : at);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (is_high_surrogate(code) && is_low_surrogate(unit(at + 2))) {
      at += 2;
      code = join_surrogates(code, unit(at));
    }
    append_utf8(text, code);
  }
  if (bytes.size() % 2 != 0) text += '\xff';
  return text;
}

}  // namespace

void append_utf8(std::string& text, uint32_t code) {
  if (code < 0x80) return text.push_back(static_cast<char>(code));
  unsigned more = code < 0x800 ? 1 : (code < 0x10000 ? 2 : 3);
  text += static_cast<char>((0xff80U >> more) | (code >> (6 * more)));
  while (more-- > 0) text += static_cast<char>(0x80U | ((code >> (6 * more)) & 0x3fU));
}

std::string decoded_text(std::string text) {
  if (text.size() >= 2) {
    const bool big_endian = text.starts_with("\xfe\xff") || text[0] == '\0';
    if (big_endian || text.starts_with("\xff\xfe") || text[1] == '\0') {
      text = from_utf16(text, big_endian);
    }
  }
  size_t kept = 0;
  for (size_t at = text.starts_with("\xef\xbb\xbf") ? 3 : 0; at < text.size(); ++at) {
    if (text[at] == '\r' && byte_at(text, at + 1) == '\n') continue;
    text[kept++] = text[at] == '\r' ? '\n' : text[at];
  }
  text.resize(kept);
  return text;
}

size_t character_length(std::string_view text) {
  const auto length = static_cast<size_t>(std::countl_one(static_cast<uint8_t>(text[0])));
  if (length == 0) return 1;
  if (length < 2 || length > 4) return 0;
  uint32_t code = byte_at(text, 0) & (0x7fU >> length);
  for (size_t i = 1; i < length; ++i) code = code << 6U | (byte_at(text, i) & 0x3fU);
  if (code > 0x10ffff || is_high_surrogate(code) || is_low_surrogate(code)) return 0;
  std::string canonical;
  append_utf8(canonical, code);
  return text.starts_with(canonical) ? length : 0;
}

}  // namespace opcliff
