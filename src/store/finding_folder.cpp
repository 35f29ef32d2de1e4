#include "store/finding_folder.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <atomic>
#include <set>

#include "support/hash.h"

namespace opcliff {
namespace {

/// Stands for the names and the bytes of a folder's files, leaving out the one named `but`.
std::string digest_of_files(const fs::path& folder, const char* but = "") {
  std::set<fs::path> files(fs::directory_iterator(folder), {});
  files.erase(folder / but);
  std::string digests;
  for (const fs::path& file : files)
    digests += file.filename().string() + digest(read_if_present(file));
  return digest(digests);
}

/// The text of finding.json, with the digest of its other keys and of the folder's other files.
std::string facts_text(const fs::path& folder, Json facts) {
  facts.erase("files_digest");
  const std::string whole = digest(dump(facts) + digest_of_files(folder, "finding.json"));
  facts["files_digest"] = whole;
  return dump(facts, 2) + "\n";
}

bool has_only_plain_files(const fs::path& folder) {
  const auto is_plain = [](const fs::directory_entry& entry) {
    return fs::is_regular_file(entry.symlink_status());
  };
  return fs::is_directory(fs::symlink_status(folder)) &&
         std::ranges::all_of(fs::directory_iterator(folder), is_plain);
}

bool is_as_written(const fs::path& folder) {
  if (!has_only_plain_files(folder)) return false;
  const std::string text = read_if_present(folder / "finding.json");
  const Json facts = Json::parse(text, nullptr, false);
  return facts.is_object() && facts_text(folder, facts) == text;
}

void copy_modes(const fs::path& from, const fs::path& to) {
  for (const auto& entry : fs::directory_iterator(from)) {
    const fs::path file = to / entry.path().filename();
    if (fs::exists(file)) fs::permissions(file, entry.status().permissions());
  }
  fs::permissions(to, fs::status(from).permissions());
}

}  // namespace

fs::path draft_path(const fs::path& root, const std::string& name) {
  static std::atomic<int> drafts = 0;
  return root / fmt::format(".{}.{}.{}.part", name, ::getpid(), drafts++);
}

void write_facts(const fs::path& draft, Json facts) {
  write_file(draft / "finding.json", facts_text(draft, std::move(facts)));
}

fs::path move_into_place(const fs::path& draft, const fs::path& root, const std::string& name) {
  fs::path folder = root / name;
  for (int copy = 2; fs::exists(fs::symlink_status(folder)); ++copy) {
    if (has_only_plain_files(folder) && digest_of_files(folder) == digest_of_files(draft))
      return folder;
    if (is_as_written(folder)) {
      copy_modes(folder, draft);
      fs::remove_all(folder);
      break;
    }
    folder = root / fmt::format("{}-{}", name, copy);
  }
  fs::rename(draft, folder);
  return folder;
}

fs::path write_finding(const StoredFinding& stored, const fs::path& root) {
  const Draft draft{draft_path(root, stored.finding.id)};
  stored.write(draft.path);
  return move_into_place(draft.path, root, stored.finding.id);
}

void remove_finding(const fs::path& folder) {
  if (is_as_written(folder)) fs::remove_all(folder);
}

}  // namespace opcliff
