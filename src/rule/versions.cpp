#include "rule/versions.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "support/text.h"

namespace opcliff {
namespace {

/// Its numbers, and then -1 if it comes before that release, as "2.14.0.dev1" and "1.5rc1" do.
std::vector<int64_t> release_of(const std::string& version) {
  constexpr size_t kParts = 6;
  std::vector<int64_t> numbers(kParts + 1);
  const std::string name = version.substr(0, version.find('+'));
  const size_t end = std::min(name.find_first_not_of("0123456789."), name.size());
  const std::vector<std::string> parts = split(name.substr(0, end), '.');
  for (size_t i = 0; i < std::min(parts.size(), kParts); ++i)
    numbers[i] = std::strtoll(parts[i].c_str(), nullptr, 10);
  if (end < name.size() && !name.substr(end).starts_with("post")) numbers.back() = -1;
  return numbers;
}

}  // namespace

bool VersionRange::has(const std::string& version) const {
  std::vector<int64_t> own = release_of(version);
  // A fault may have come, and may not have gone, before the release.
  const bool is_fixed = !fixed_in.empty() && own >= release_of(fixed_in);
  own.back() = 0;
  return !is_fixed && (since.empty() || own >= release_of(since));
}

bool is_version(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) != 0;
}

std::string other_versions(const std::string& seen_in, const Facts& installed) {
  const std::vector<std::string> words = split(replace_all(seen_in, ",", ""), ' ');
  std::vector<std::string> others;
  for (size_t i = 1; i < words.size(); ++i) {
    const auto own = installed.find(words[i - 1]);
    if (own != installed.end() && is_version(words[i]) &&
        release_of(own->second) != release_of(words[i])) {
      others.push_back(own->first + " " + own->second);
    }
  }
  return join(others, ", ");
}

}  // namespace opcliff
