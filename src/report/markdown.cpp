#include "report/markdown.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "support/json.h"
#include "support/text.h"

namespace opcliff::markdown {

std::string plain(std::string_view text, size_t width) {
  const auto is_word = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  std::string escaped;
  for (const char c : valid_utf8(one_line(text, width))) {
    // An underscore after a letter cannot open emphasis, nor a bracket start a link without "](".
    const bool opens = (c == '_' && (escaped.empty() || !is_word(escaped.back()))) ||
                       (c == '(' && escaped.ends_with(']')) ||
                       (escaped.empty() && (c == '#' || c == '['));
    if (opens || contains("\\`*<>|&~$", {&c, 1})) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string fenced(std::string_view text, std::string_view language) {
  std::string body;
  for (const char c : text.substr(0, text.find_last_not_of('\n') + 1)) {
    body += static_cast<unsigned char>(c) < ' ' && c != '\n' && c != '\t' ? ' ' : c;
  }
  std::string fence = "```";
  while (contains(body, fence)) fence += '`';
  return fmt::format("{0}{1}\n{2}\n{0}", fence, language, valid_utf8(body));
}

std::string section(std::string_view heading, const std::string& body) {
  return body.empty() ? "" : fmt::format("\n## {}\n\n{}\n", heading, trim(body));
}

std::string table(const std::vector<std::string>& heads,
                  const std::vector<std::vector<std::string>>& rows, size_t most) {
  if (rows.empty()) return {};
  const auto line = [](const std::vector<std::string>& cells) {
    std::string text = "|";
    for (const std::string& cell : cells) text += " " + plain(cell, 240) + " |";
    return text + "\n";
  };
  std::string text = line(heads) + line(std::vector<std::string>(heads.size(), "---"));
  for (size_t i = 0; i < std::min(rows.size(), most); ++i) text += line(rows[i]);
  if (rows.size() > most)
    text += fmt::format("\nAnd {} more.\n", with_commas(static_cast<int64_t>(rows.size() - most)));
  return text;
}

}  // namespace opcliff::markdown
