#include "worker/errors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>

#include "support/text.h"

namespace opcliff {
namespace {

/// Metal says "Invalid buffer size: 16.00 GiB". A size in bytes, such as 0, is another fault.
bool names_an_oversized_buffer(std::string_view text) {
  constexpr std::string_view kLead = "Invalid buffer size: ";
  constexpr std::array kUnits = {" KB", " KiB", " MB", " MiB", " GB", " GiB"};
  for (size_t at = text.find(kLead); at != std::string_view::npos; at = text.find(kLead)) {
    text.remove_prefix(at + kLead.size());
    const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
    const auto follows = [&](const char* unit) { return text.substr(digits).starts_with(unit); };
    if (digits > 0 && std::ranges::any_of(kUnits, follows)) return true;
  }
  return false;
}

bool reports_failed_allocation(std::string_view text) {
  constexpr std::array kPhrases = {"bad_alloc", "can't allocate memory", "Cannot allocate memory",
                                   "out of memory", "Failed to allocate memory"};
  return std::ranges::any_of(kPhrases, [&](const char* each) { return contains(text, each); }) ||
         names_an_oversized_buffer(text);
}

/// The first line, less the paths and the numbered names that differ from one model to the next.
std::string root_cause(std::string_view text) {
  std::vector<std::string> words = split(text.substr(0, text.find('\n')), ' ');
  std::erase_if(words, [](const std::string& word) {
    return word.find_first_of("/0123456789") != std::string::npos;
  });
  return join(words, " ");
}

}  // namespace

bool OwnErrors::has(const std::string& backend, std::string_view text) const {
  const std::scoped_lock lock(mutex_);
  return known_.contains({backend, root_cause(text)});
}

void OwnErrors::note(const std::string& backend, std::string_view text, std::string_view without) {
  const std::scoped_lock lock(mutex_);
  if (root_cause(text) == root_cause(without)) known_.emplace(backend, root_cause(text));
}

std::string error_kind(const Json& error) {
  std::string kind = error.at("kind");
  const bool ordinary = kind == "error" || kind == "unsupported";
  if (ordinary && reports_failed_allocation(error.at("text").get_ref<const std::string&>()))
    return "memory";
  return kind;
}

bool should_retry_without_shortcuts(const Json& question) {
  const std::string kind = error_kind(question.at("error"));
  // ONNX Runtime declines an eighth of the catalogue. Repeating all those conversions without
  // shortcuts would triple the time of a run.
  if (kind == "unsupported") return question.at("raised_in_shortcut");
  return kind == "error";
}

}  // namespace opcliff
