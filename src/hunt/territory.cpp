#include "hunt/territory.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// For each subject, the names that select it. Its own is the first.
std::vector<std::vector<std::string>> names_of_subjects(const std::vector<Case>& pieces) {
  std::vector<std::vector<std::string>> all;
  for (const Case& piece : pieces) {
    auto& names = all.emplace_back();
    for (const Step& step : piece.steps) names.push_back(target_of(step));
  }
  if (!pieces.empty()) return all;
  for (const Subject& subject : subjects()) {
    auto& names = all.emplace_back(subject.ops);
    names.insert(names.begin(), subject.name);
  }
  return all;
}

bool selects(const Territory& territory, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& name) { return territory.has(name); });
}

}  // namespace

bool Territory::has(const std::string& name) const {
  return patterns.empty() || std::ranges::any_of(patterns, [&](const std::string& pattern) {
           return glob_match(pattern, name) || glob_match(pattern + ".*", name) ||
                  glob_match("aten::" + pattern + ".*", name);
         });
}

std::vector<size_t> Territory::places() const {
  const auto all = names_of_subjects(pieces);
  std::vector<size_t> own;
  size_t selected = 0;
  for (size_t i = 0; i < all.size(); ++i) {
    if (selects(*this, all[i]) && selected++ % shards == shard) own.push_back(i);
  }
  return own;
}

void Territory::check() const {
  const auto all = names_of_subjects(pieces);
  for (const std::string& pattern : patterns) {
    const Territory one{{pattern}};
    if (std::ranges::any_of(all, [&](const auto& names) { return selects(one, names); })) continue;
    std::vector<std::string> known;
    for (const auto& names : all) {
      const std::string& name = names.at(0);
      known.push_back(contains(name, "::") ? name.substr(0, name.find('.')) : name);
    }
    const std::string hint = did_you_mean(pattern, known);
    throw Error(fmt::format("--ops \"{}\" matches nothing in the {}{}", pattern,
                            pieces.empty() ? "catalogue" : "model",
                            hint.empty() ? "; write it like aten::sum*" : hint));
  }
  if (size() == 0) throw Error("this shard has no operator to hunt on");
}

}  // namespace opcliff
