#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace opcliff {

/// `; did you mean "x"?` for the candidate of which `word` is a likely misspelling; "" if there is
/// none.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
bool contains(std::string_view text, std::string_view part);

/// Splits a flag's list at `,` and `;`, except inside square brackets. Drops empty items.
std::vector<std::string> split_list(std::string_view text);

/// Whether `text` matches `pattern`, in which `*` stands for any run of characters.
bool glob_match(std::string_view pattern, std::string_view text);

/// `text` with each `{{name}}` replaced. What is put in is not searched again.
std::string fill_template(std::string_view text, const std::map<std::string, std::string>& values);

/// One line of at most `width` bytes, safe on a terminal: control characters become spaces.
std::string one_line(std::string_view text, size_t width);

/// `text` made safe on a terminal, with nothing left out. A control character that is not in
/// `except`, and a byte that is not UTF-8, become escapes such as `\n` and `\x1b`.
std::string escape_controls(std::string_view text, std::string_view except = "");

/// `word` as one argument of a POSIX shell command.
std::string shell_quote(std::string_view word);

/// 65536 gives "65,536".
std::string with_commas(int64_t number);

/// "1 case", "2 cases".
std::string plural(int64_t count, std::string_view noun);

/// The shortest text that reads back as `value` and as a float: "1.0", "1e-05", "nan", "-inf".
std::string float_text(double value);

/// "8G", "512MiB" or "1000" as bytes, and back. Throws Error on anything else.
int64_t parse_bytes(std::string_view text);
std::string bytes_text(int64_t bytes);

/// "90", "90s", "10m" or "1.5h" as seconds. Throws Error on anything else.
double parse_seconds(std::string_view text);

}  // namespace opcliff
