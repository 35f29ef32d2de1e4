#include "store/stored_finding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <charconv>
#include <set>

#include "suite/as_json.h"
#include "suite/parse.h"
#include "suite/suite.h"
#include "support/error.h"

namespace opcliff {
namespace {

void require_plain_name(const std::string& name) {
  if (name.empty() || name == "." || name == ".." ||
      name.find_first_of({"/\0", 2}) != std::string::npos) {
    throw Error(fmt::format("\"{}\" cannot be the name of a finding or of its file", name));
  }
}

std::string to_hex(std::string_view bytes) {
  return fmt::format(
      "{:02x}",
      fmt::join(std::span(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()), ""));
}

std::string from_hex(const std::string& text) {
  std::string bytes(text.size() / 2, '\0');
  for (size_t i = 0; i < bytes.size(); ++i) {
    unsigned char byte = 0;
    std::from_chars(&text[2 * i], &text[2 * i + 2], byte, 16);
    bytes[i] = static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace

StoredFinding::StoredFinding(const std::string& name, Files contents) : files(std::move(contents)) {
  require_plain_name(name);
  for (const auto& [file_name, content] : files) require_plain_name(file_name);
  const Json facts = suite::as_json(
      suite::parse_json_document(file("finding.json"), name + "/finding.json")->root());
  for (const char* key : {"format", "title", "backend", "verdict", "ops", "conditions", "result"}) {
    if (!facts.contains(key))
      throw Error(fmt::format("{}/finding.json is damaged: it has no \"{}\"", name, key));
  }
  if (facts["format"] > kFindingFormat) throw Error("a later opcliff wrote the finding " + name);
  try {
    finding = finding_from_json(facts);
  } catch (const std::exception& problem) {
    throw Error(fmt::format("{}/finding.json is damaged: {}", name, problem.what()));
  }
  finding.id = name;
}

Finding StoredFinding::with_case() const {
  const TempFolder folder;
  write(folder.path());
  Finding whole = finding;
  whole.reduced = *load_suite(folder.path() / "case.yaml").tests.at(0).sides.at(0);
  return whole;
}

StoredFinding StoredFinding::read(const fs::path& folder) {
  Files contents;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file()) contents[entry.path().filename()] = read_file(entry.path());
  }
  return {fs::canonical(folder).filename(), std::move(contents)};
}

std::string StoredFinding::file(const std::string& file_name) const {
  const auto found = files.find(file_name);
  return found != files.end() ? found->second : std::string();
}

void StoredFinding::write(const fs::path& folder) const {
  for (const auto& [file_name, content] : files) write_file(folder / file_name, content);
}

std::vector<fs::path> finding_folders(const fs::path& root) {
  std::error_code ignored;
  std::set<fs::path> folders;
  for (const auto& entry : fs::directory_iterator(root, ignored)) {
    if (fs::exists(entry.path() / "finding.json", ignored)) folders.insert(entry.path());
  }
  if (fs::exists(root / "finding.json", ignored)) folders.insert(root);
  return {folders.begin(), folders.end()};
}

Json to_json(const StoredFinding& stored) {
  Json json = {{"name", stored.finding.id}};
  for (const auto& [name, content] : stored.files) json["hex"][name] = to_hex(content);
  return json;
}

StoredFinding stored_finding_from_json(const Json& json) {
  StoredFinding::Files files;
  for (const auto& [name, content] : json.at("hex").items()) files[name] = from_hex(content);
  return {json.at("name"), std::move(files)};
}

}  // namespace opcliff
