#include "store/finding_folder.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "support/text.h"

namespace opcliff {
namespace {

/// Writes one more version of the finding "f".
fs::path save_version(const fs::path& root) {
  static int version = 0;
  const Draft draft{draft_path(root, "f")};
  write_file(draft.path / "repro.py", std::to_string(++version));
  write_facts(draft.path, {{"title", "a fault"}, {"error", 0.1}});
  return move_into_place(draft.path, root, "f");
}

TEST(FindingFolder, IsReplacedWithItsModesWhileNothingInItHasChanged) {
  const TempFolder root;
  const fs::path folder = save_version(root.path());
  const std::string first = read_file(folder / "repro.py");
  fs::permissions(folder / "repro.py", fs::perms(0700));
  EXPECT_EQ(save_version(root.path()), folder);
  EXPECT_NE(read_file(folder / "repro.py"), first);
  EXPECT_EQ(fs::status(folder / "repro.py").permissions(), fs::perms(0700));
}

TEST(FindingFolder, StaysOnceTheUserHasChangedAnything) {
  using Edit = std::function<void(const fs::path&)>;
  const auto in_facts = [](const char* from, const char* to) -> Edit {
    return [=](const fs::path& folder) {
      write_file(folder / "finding.json",
                 replace_all(read_file(folder / "finding.json"), from, to));
    };
  };
  const std::vector<Edit> edits = {
      in_facts("{", R"({"ticket": "T-1",)"),
      in_facts("a fault", "our fault"),
      in_facts("{", "{ // ours"),
      [](const fs::path& folder) { write_file(folder / "notes" / "a.txt", ""); },
      [](const fs::path& folder) { write_file(folder / "repro.py", "# tried on a phone"); },
      [](const fs::path& folder) {
        fs::rename(folder, folder.parent_path() / "elsewhere");
        fs::create_directory_symlink("elsewhere", folder);
      }};
  for (const Edit& edit : edits) {
    const TempFolder root;
    const fs::path folder = save_version(root.path());
    edit(folder);
    const std::string facts = read_file(folder / "finding.json");
    EXPECT_EQ(save_version(root.path()), root.path() / "f-2");
    remove_finding(folder);
    EXPECT_EQ(read_file(folder / "finding.json"), facts);
  }
}

}  // namespace
}  // namespace opcliff
