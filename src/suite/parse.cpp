#include "suite/parse.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <istream>
#include <utility>

#include "suite/limits.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";
constexpr const char* kUsePlainSpaces = "replace the no-break spaces with plain ones";

void check_characters(std::string_view text, const Document& document) {
  for (size_t at = 0; at < text.size();) {
    const uint32_t byte = static_cast<unsigned char>(text[at]);
    if (byte < ' ' && byte != '\n' && byte != '\t') {
      document.fail(at, "found the control character " + std::to_string(byte) +
                            "; the file must be YAML or JSON text, in UTF-8 or UTF-16");
    }
    const size_t length = byte < 0x80 ? 1 : character_length(text.substr(at));
    if (length == 0) document.fail(at, "this is not UTF-8; save the file as UTF-8");
    at += length;
  }
}

size_t offset_of(const YAML::Mark& mark) { return static_cast<size_t>(std::max(mark.pos, 0)); }

/// Passes yaml-cpp's events on to a Builder.
class Events : public YAML::EventHandler {
 public:
  explicit Events(Document& document) : document_(document), builder_(document) {}

  void OnDocumentStart(const YAML::Mark& mark) override {
    // At some stray characters, yaml-cpp reports empty documents in an endless loop.
    if (mark.pos == start_) document_.fail(offset_of(mark), "not valid YAML: a stray character");
    start_ = mark.pos;
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // yaml-cpp gives an omitted value the position of the next token, which may be on a later line.
    if (depth_ > 0)
      builder_.scalar(mark.line > last_.line ? offset_of(last_) : enter(mark), Kind::null, "",
                      anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    builder_.alias(enter(mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (tag == "?" && value.starts_with(kNoBreakSpace)) {
      document_.fail(offset_of(mark),
                     std::string("this is not YAML's indentation; ") + kUsePlainSpaces);
    }
    if (tag == "?" && value == "<<" && anchor == 0) return builder_.merge_key(enter(mark));
    builder_.scalar(enter(mark), scalar_kind(mark, tag, value), value, anchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(mark, tag, Kind::list, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(mark, tag, Kind::map, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  /// Makes the root of a file that has no content null.
  void finish() {
    if (!has_root_) builder_.scalar(0, Kind::null, "");
  }

 private:
  static constexpr std::string_view kStandardTag = "tag:yaml.org,2002:";

  size_t enter(const YAML::Mark& mark) {
    if (depth_ == 0 && std::exchange(has_root_, true)) {
      document_.fail(offset_of(mark),
                     "a second YAML document starts here; keep one in each file, and join files "
                     "with \"include\"");
    }
    last_ = mark;
    return offset_of(mark);
  }

  void open(const YAML::Mark& mark, const std::string& tag, Kind kind, size_t anchor) {
    if (tag.size() > 1 && standard_name(tag) != (kind == Kind::list ? "seq" : "map")) {
      refuse(mark, tag);
    }
    builder_.open(enter(mark), kind, anchor);
    ++depth_;
  }

  void close() {
    builder_.close();
    --depth_;
  }

  static std::string_view standard_name(std::string_view tag) {
    return tag.starts_with(kStandardTag) ? tag.substr(kStandardTag.size()) : "";
  }

  Kind scalar_kind(const YAML::Mark& mark, const std::string& tag, const std::string& value) const {
    const std::string_view name = standard_name(tag);
    if (tag == "!" || name == "str") return Kind::text;
    const Kind kind = plain_kind(value);
    if (name == "float" && (kind == Kind::integer || kind == Kind::real)) return Kind::real;
    if (tag == "?" || (name == "int" && kind == Kind::integer) ||
        (name == "bool" && kind == Kind::boolean) || (name == "null" && kind == Kind::null)) {
      return kind;
    }
    refuse(mark, tag);
  }

  [[noreturn]] void refuse(const YAML::Mark& mark, const std::string& tag) const {
    document_.fail(offset_of(mark), "the tag " + in_quotes(replace_all(tag, kStandardTag, "!!")) +
                                        " cannot be used on this value; remove it");
  }

  Document& document_;
  Builder builder_;
  YAML::Mark last_;
  int start_ = -1;
  int depth_ = 0;
  bool has_root_ = false;
};

/// Lets a stream read a string in place.
struct TextBuffer : std::streambuf {
  explicit TextBuffer(std::string& text) {
    setg(text.data(), text.data(), text.data() + text.size());
  }
};

/// Advice to add to the message of a syntax error at `offset`.
std::string syntax_hint(std::string_view text, size_t offset) {
  const std::string_view line = text.substr(text.substr(0, offset).rfind('\n') + 1);
  if (contains(line.substr(0, line.find_first_not_of(" \t")), "\t"))
    return "indent with spaces, not tabs";
  if (line.starts_with("```")) return "remove Markdown's ``` lines";
  if (contains(text, kNoBreakSpace)) return kUsePlainSpaces;
  return "check the indentation, brackets and quotes up to here";
}

void parse_yaml(std::string& text, Document& document) {
  const size_t size = text.size();
  // End with a comment line. Otherwise yaml-cpp accepts an unclosed quote, and takes the rest of
  // the file for its text.
  text += text.ends_with('\n') ? "#" : "\n#";
  TextBuffer buffer(text);
  std::istream stream(&buffer);
  Events events(document);
  try {
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(events)) {
    }
  } catch (const YAML::Exception& error) {
    const size_t offset = std::min(offset_of(error.mark), size);
    document.fail(offset,
                  "not valid YAML: " + one_line(error.msg, 120) + "; " + syntax_hint(text, offset));
  }
  events.finish();
}

std::unique_ptr<Document> empty_document(const std::string& text, const std::string& file) {
  if (std::ssize(text) > kMaxFileBytes) {
    throw Error(file + " is larger than the limit of " + bytes_text(kMaxFileBytes));
  }
  auto document = std::make_unique<Document>(file, text);
  check_characters(text, *document);
  return document;
}

}  // namespace

std::unique_ptr<Document> parse_json_document(std::string bytes, const std::string& file) {
  const std::string text = decoded_text(std::move(bytes));
  auto document = empty_document(text, file);
  parse_json(text, *document);
  return document;
}

std::unique_ptr<Document> parse_document(std::string bytes, const std::string& file) {
  std::string text = decoded_text(std::move(bytes));
  auto document = empty_document(text, file);
  // Try our JSON parser first: yaml-cpp rejects some valid JSON, and would keep all of its tokens
  // in memory at once.
  if (trim(text).find_first_of("{[/") == 0) {
    try {
      parse_json(text, *document);
      return document;
    } catch (const Error&) {
      if (file.ends_with(".json")) throw;
    }
  }
  parse_yaml(text, *document);
  return document;
}

}  // namespace opcliff::suite
