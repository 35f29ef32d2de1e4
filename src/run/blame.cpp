#include "run/blame.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "support/text.h"

namespace opcliff {
namespace {

/// Lower-case letters and digits alone, a space before each word: "aten.max_pool2d" and "MaxPool2d"
/// both hold " maxpool2d ".
std::string spaced_words(std::string_view text) {
  std::string words = " ";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c != '_') words += std::isalnum(byte) != 0 ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  return words + " ";
}

}  // namespace

std::vector<bool> owners_of(std::span<const Prepared* const> cases,
                            const std::vector<size_t>& outputs) {
  std::vector<bool> named(cases.size());
  for (size_t i = 0, output = 0; i < cases.size(); ++i) {
    for (const size_t end = output + cases[i]->evaluations[0].outputs.size(); output < end;
         ++output)
      named[i] = named[i] || std::ranges::count(outputs, output) > 0;
  }
  return std::ranges::count(named, true) > 0 ? named : std::vector<bool>();
}

bool names_operator(const std::string& message, const std::string& op) {
  return contains(spaced_words(message), spaced_words(base_name(op)));
}

std::vector<bool> blamed(std::span<const Prepared* const> cases, const std::string& message) {
  const std::string words = spaced_words(message);
  const auto by_step = [&](size_t i) { return contains(message, "_" + pack_prefix(i)); };
  const auto by_operator = [&](size_t i, std::string_view before) {
    return std::ranges::any_of(cases[i]->evaluations[0].steps, [&](const auto& step) {
      return std::ranges::any_of(step.second.calls, [&](const Call& call) {
        return contains(words, std::string(before) + spaced_words(base_name(call.op)));
      });
    });
  };
  const std::array<std::function<bool(size_t)>, 4> clues = {
      by_step, [&](size_t i) { return by_operator(i, "aten"); },
      [&](size_t i) { return by_operator(i, "aten "); },
      [&](size_t i) { return by_operator(i, ""); }};
  for (const auto& clue : clues) {
    std::vector<bool> named(cases.size());
    for (size_t i = 0; i < cases.size(); ++i) named[i] = clue(i);
    const auto count = static_cast<size_t>(std::ranges::count(named, true));
    if (count > 0 && count * 2 <= cases.size()) return named;
  }
  return {};
}

}  // namespace opcliff
