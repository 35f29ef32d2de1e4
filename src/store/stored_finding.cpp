#include "store/stored_finding.h"

#include <fmt/format.h>

#include <charconv>
#include <set>

#include "suite/as_json.h"
#include "suite/parse.h"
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
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char byte : bytes) {
    text += kDigits[static_cast<unsigned char>(byte) / 16U];
    text += kDigits[static_cast<unsigned char>(byte) % 16U];
  }
  return text;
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

StoredFinding::StoredFinding(std::string folder_name, Files contents)
    : name(std::move(folder_name)), files(std::move(contents)) {
  require_plain_name(name);
  for (const auto& [file_name, content] : files) require_plain_name(file_name);
  facts = suite::as_json(
      suite::parse_json_document(file("finding.json"), name + "/finding.json")->root());
  for (const char* key : {"format", "title", "backend", "verdict", "ops", "conditions", "result"}) {
    if (!facts.contains(key))
      throw Error(fmt::format("{}/finding.json is damaged: it has no \"{}\"", name, key));
  }
  if (facts["format"] > kFindingFormat) throw Error("a later opcliff wrote the finding " + name);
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

Json to_json(const StoredFinding& finding) {
  Json json = {{"name", finding.name}};
  for (const auto& [name, content] : finding.files) json["hex"][name] = to_hex(content);
  return json;
}

StoredFinding stored_finding_from_json(const Json& json) {
  StoredFinding::Files files;
  for (const auto& [name, content] : json.at("hex").items()) files[name] = from_hex(content);
  return {json.at("name"), std::move(files)};
}

}  // namespace opcliff
