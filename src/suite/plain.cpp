#include "suite/plain.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <string>

namespace opcliff::suite {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kGroupedDigits = "0123456789_";
constexpr size_t kNone = std::string_view::npos;

bool among(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

bool made_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == kNone;
}

bool starts_with_digit(std::string_view text) { return made_of(text.substr(0, 1), kDigits); }

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

/// Digits, and then any number of base-60 places, as in 1:30.
bool is_whole_part(std::string_view text) {
  for (size_t colon = text.rfind(':'); colon != kNone; colon = text.rfind(':')) {
    const std::string_view place = text.substr(colon + 1);
    if (!made_of(place, kDigits) || place.size() > 2 || (place.size() == 2 && place[0] > '5')) {
      return false;
    }
    text = text.substr(0, colon);
  }
  return starts_with_digit(text) && made_of(text, kGroupedDigits);
}

bool is_integer_text(std::string_view text) {
  if (text.starts_with("0x")) return made_of(text.substr(2), "0123456789abcdefABCDEF_");
  if (text.starts_with("0b")) return made_of(text.substr(2), "01_");
  return text.starts_with('0') ? made_of(text, "01234567_") : is_whole_part(text);
}

bool is_infinity(std::string_view text) { return among(text, {".inf", ".Inf", ".INF"}); }
bool is_nan(std::string_view text) { return among(text, {".nan", ".NaN", ".NAN"}); }

bool is_real_text(std::string_view text) {
  const size_t e = text.find_first_of("eE");
  if (e != kNone &&
      (!made_of(without_sign(text.substr(e + 1)), kDigits) || text.find(':') != kNone)) {
    return false;
  }
  text = text.substr(0, e);
  const size_t point = text.find('.');
  if (point == kNone) return e != kNone && is_whole_part(text);
  const std::string_view fraction = text.substr(point + 1);
  if (!fraction.empty() && !made_of(fraction, kGroupedDigits)) return false;
  return point == 0 ? starts_with_digit(fraction) : is_whole_part(text.substr(0, point));
}

/// Calls `add(base, digit)` for each digit of an integer without a sign, the highest first.
template <class Add>
void for_digits(std::string_view text, Add add) {
  unsigned base = text.starts_with('0') ? 8 : 10;
  if (text.starts_with("0x") || text.starts_with("0b")) {
    base = text[1] == 'x' ? 16 : 2;
    text.remove_prefix(2);
  }
  const auto digit = [](char c) {
    const unsigned code = static_cast<unsigned char>(c);
    return c <= '9' ? code - '0' : (code | 0x20U) - 'a' + 10;
  };
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ':') {
      unsigned place = digit(text[++i]);
      if (i + 1 < text.size() && text[i + 1] != ':') place = place * 10 + digit(text[++i]);
      add(60U, place);
    } else if (text[i] != '_') {
      add(base, digit(text[i]));
    }
  }
}

std::optional<uint64_t> magnitude(std::string_view text) {
  uint64_t value = 0;
  bool overflow = false;
  for_digits(without_sign(text), [&](uint64_t base, uint64_t digit) {
    overflow = overflow || __builtin_mul_overflow(value, base, &value) ||
               __builtin_add_overflow(value, digit, &value);
  });
  return overflow ? std::nullopt : std::optional(value);
}

double unsigned_real(std::string_view text) {
  if (is_infinity(text)) return HUGE_VAL;
  if (is_nan(text)) return std::nan("");
  double value = 0;
  if (text.starts_with('0') && is_integer_text(text)) {
    for_digits(text, [&](double base, double digit) { value = value * base + digit; });
    return value;
  }
  std::string digits(text);
  std::erase(digits, '_');
  for (char* at = digits.data();; ++at) {
    value = value * 60 + std::strtod(at, &at);
    if (*at != ':') return value;
  }
}

}  // namespace

Kind plain_kind(std::string_view text) {
  const std::string_view rest = without_sign(text);
  if (starts_with_digit(rest) || rest.starts_with('.')) {
    if (is_integer_text(rest)) return Kind::integer;
    return is_real_text(rest) || is_infinity(rest) || is_nan(text) ? Kind::real : Kind::text;
  }
  if (among(text, {"", "~", "null", "Null", "NULL"})) return Kind::null;
  const bool untrue =
      among(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"});
  return untrue || plain_truth(text) ? Kind::boolean : Kind::text;
}

bool plain_truth(std::string_view text) {
  return among(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"});
}

std::optional<int64_t> plain_integer(std::string_view text) {
  const std::optional<uint64_t> size = magnitude(text);
  const bool negative = text.starts_with('-');
  if (!size || *size > uint64_t{INT64_MAX} + (negative ? 1 : 0)) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - *size : *size);
}

std::optional<uint64_t> plain_unsigned(std::string_view text) {
  const std::optional<uint64_t> size = magnitude(text);
  return text.starts_with('-') && size != uint64_t{0} ? std::nullopt : size;
}

double plain_real(std::string_view text) {
  const double size = unsigned_real(without_sign(text));
  return text.starts_with('-') ? -size : size;
}

bool is_standard_real(std::string_view text) {
  const std::string_view rest = without_sign(text);
  if (is_infinity(rest)) return true;
  const size_t e = text.find_first_of("eE");
  const bool signed_exponent = e == kNone || !starts_with_digit(text.substr(e + 1));
  return text.find('.') != kNone && signed_exponent && (rest == text || !rest.starts_with('.'));
}

}  // namespace opcliff::suite
