#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "suite/tree.h"

namespace opcliff::suite {

/// Parses YAML or JSON, in UTF-8 or UTF-16, with any line ends. Throws Error.
std::unique_ptr<Document> parse_document(std::string bytes, const std::string& file);

/// The same for a file that must be JSON, whatever its name.
std::unique_ptr<Document> parse_json_document(std::string bytes, const std::string& file);

/// Fills `document` from JSON, which may have NaN, Infinity, comments and trailing commas.
void parse_json(std::string_view text, Document& document);

}  // namespace opcliff::suite
