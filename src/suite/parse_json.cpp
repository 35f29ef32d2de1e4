#include <algorithm>
#include <charconv>

#include "suite/parse.h"
#include "support/encoding.h"

namespace opcliff::suite {
namespace {

/// A parser of our own, since those of libraries do not say where each value is.
class JsonParser {
 public:
  JsonParser(std::string_view text, Document& document)
      : text_(text), document_(document), builder_(document) {}

  void parse() {
    value();
    skip_blanks();
    if (at_ < text_.size()) fail("more follows the end of the JSON; keep one object in each file");
  }

 private:
  [[noreturn]] void fail(const std::string& message) const {
    document_.fail(at_, "not valid JSON: " + message);
  }

  [[noreturn]] void expected(const std::string& what) const {
    fail("expected " + what + (at_ < text_.size() ? "" : ", but the file ends"));
  }

  std::string_view rest() const { return text_.substr(at_); }

  void skip_blanks() {
    while (true) {
      at_ = std::min(text_.find_first_not_of(" \t\n", at_), text_.size());
      if (rest().starts_with('/') && !document_.first_comment) document_.first_comment = at_;
      if (rest().starts_with("//")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (rest().starts_with("/*")) {
        const size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos) fail("this comment is never closed");
        at_ = end + 2;
      } else {
        return;
      }
    }
  }

  bool take(char wanted) {
    skip_blanks();
    const bool found = rest().starts_with(wanted);
    if (found) ++at_;
    return found;
  }

  void value() {
    if (take('{')) return container(Kind::map, '}');
    if (take('[')) return container(Kind::list, ']');
    if (take('"')) return string();
    word();
  }

  void container(Kind kind, char closer) {
    builder_.open(at_ - 1, kind);
    while (!take(closer)) {
      if (kind == Kind::map) {
        if (!take('"')) expected("a key in double quotes");
        string();
        if (!take(':')) expected("\":\"");
      }
      value();
      if (take(closer)) break;
      if (!take(',')) expected(std::string("\",\" or \"") + closer + '"');
    }
    builder_.close();
  }

  void word() {
    std::string_view word = rest().substr(0, rest().find_first_of(" \t\n,:]}/"));
    const size_t size = word.size();
    if (word == "NaN") word = ".nan";
    if (word == "Infinity") word = ".inf";
    if (word == "-Infinity") word = "-.inf";
    const Kind kind = plain_kind(word);
    const std::string_view digits = word.substr(word.find_first_of("+-") == 0 ? 1 : 0);
    const bool decimal = kind == Kind::integer && (digits == "0" || !digits.starts_with('0'));
    if (!decimal && kind != Kind::real && word != "null" && word != "true" && word != "false") {
      expected(word.empty() ? "a value"
                            : "a value, not " + in_quotes(word) + "; text needs double quotes");
    }
    builder_.scalar(at_, kind, word);
    at_ += size;
  }

  void string() {
    const size_t start = at_ - 1;
    std::string text;
    while (true) {
      const size_t stop = text_.find_first_of("\"\\\n", at_);
      if (stop == std::string_view::npos || text_[stop] == '\n') {
        at_ = start;
        fail("this quote is not closed on its line");
      }
      text += text_.substr(at_, stop - at_);
      at_ = stop + 1;
      if (text_[stop] == '"') return builder_.scalar(start, Kind::text, text);
      append_utf8(text, escape());
    }
  }

  /// The character that the text after a backslash stands for.
  uint32_t escape() {
    if (rest().starts_with('u')) return code_point();
    const size_t which = std::string_view("\"\\/bfnrt").find(rest().substr(0, 1));
    if (rest().empty() || which == std::string_view::npos) {
      fail("unknown escape; write a backslash as \\\\");
    }
    ++at_;
    return static_cast<unsigned char>("\"\\/\b\f\n\r\t"[which]);
  }

  uint32_t code_point() {
    const uint32_t first = code_unit();
    if (!is_high_surrogate(first) && !is_low_surrogate(first)) return first;
    if (is_high_surrogate(first) && rest().starts_with("\\u")) {
      ++at_;
      const uint32_t second = code_unit();
      if (is_low_surrogate(second)) return join_surrogates(first, second);
    }
    fail("half of a \\u surrogate pair is missing");
  }

  uint32_t code_unit() {
    const char* digits = text_.data() + at_ + 1;
    uint32_t code = 0;
    if (rest().size() < 5 || std::from_chars(digits, digits + 4, code, 16).ptr != digits + 4) {
      fail("\\u needs four hex digits");
    }
    at_ += 5;
    return code;
  }

  std::string_view text_;
  size_t at_ = 0;
  Document& document_;
  Builder builder_;
};

}  // namespace

void parse_json(std::string_view text, Document& document) { JsonParser(text, document).parse(); }

}  // namespace opcliff::suite
