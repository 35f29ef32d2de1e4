#pragma once

#include <string>
#include <string_view>
#include <vector>

// Pieces of Markdown in which any text stays text.
namespace opcliff::markdown {

/// One line that is shown as it is, in a table cell too.
std::string plain(std::string_view text, size_t width = 400);

std::string fenced(std::string_view text, std::string_view language = "text");

/// Nothing if there is no body. Both are Markdown already.
std::string section(std::string_view heading, const std::string& body);

/// Each cell goes through `plain`. Nothing if there are no rows; a count in place of those past
/// `most`.
std::string table(const std::vector<std::string>& heads,
                  const std::vector<std::vector<std::string>>& rows, size_t most = 100);

}  // namespace opcliff::markdown
