#include "worker/sources.h"

#include <algorithm>
#include <cstdlib>
#include <set>

#include "support/text.h"

namespace opcliff {
namespace {

std::vector<std::string> words_between(std::string text, std::string_view separators) {
  std::ranges::replace_if(text, [&](char c) { return contains(separators, {&c, 1}); }, ' ');
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  return words;
}

std::string variable_or_empty(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Gathers files by following import statements.
class ImportWalk {
 public:
  void search_in(const fs::path& folder) { folders_.push_back(folder); }

  void add_file(const fs::path& file) {
    std::error_code ignored;
    if (!fs::is_regular_file(file, ignored) || !seen_.insert(resolved_path(file)).second) return;
    files_.push_back(file);
    for (const std::string& line : split(read_if_present(file), '\n')) {
      if (!contains(line, "import")) continue;
      // Every word of the statement is tried as a module's name. Other words find no file, so the
      // statement need not be parsed.
      const std::vector<std::string> words = words_between(line, "\t\r,;:.()\"'");
      if (std::ranges::count(words, "import") + std::ranges::count(words, "import_module") == 0)
        continue;
      for (const std::string& word : words) add_module(word);
    }
  }

  void add_module(const std::string& name) {
    if (name.empty() || contains(name, "/") || !modules_.insert(name).second) return;
    for (const fs::path& folder : folders_) {
      // Installed packages are known by their versions, and are far too large to read.
      if (folder.filename().string().ends_with("-packages")) continue;
      add_file(folder / (name + ".py"));
      add_package(folder / name);
    }
  }

  const std::vector<fs::path>& files() const { return files_; }

 private:
  /// A folder without Python files of its own, such as one of data, is not searched.
  void add_package(const fs::path& folder) {
    std::error_code ignored;
    const std::set<fs::path> entries(fs::directory_iterator(folder, ignored), {});
    const auto is_python = [](const fs::path& file) { return file.extension() == ".py"; };
    if (std::ranges::none_of(entries, is_python) || !seen_.insert(resolved_path(folder)).second)
      return;
    for (const fs::path& entry : entries) is_python(entry) ? add_file(entry) : add_package(entry);
  }

  std::vector<fs::path> folders_, files_;
  std::set<fs::path> seen_;
  std::set<std::string> modules_;
};

}  // namespace

std::vector<fs::path> source_files(const std::string& name) {
  const bool is_file = name.starts_with("file:");
  if (!is_file && (contains(name, "::") || name.starts_with("torch."))) return {};
  ImportWalk walk;
  walk.search_in(".");
  for (const std::string& folder : split(variable_or_empty("PYTHONPATH"), ':'))
    walk.search_in(folder);
  if (is_file) {
    std::string file = name.substr(5, name.rfind("::") - 5);
    if (file.starts_with("~/")) file.replace(0, 1, variable_or_empty("HOME"));
    walk.search_in(resolved_path(file).parent_path());
    walk.add_file(file);
  } else {
    walk.add_module(name.substr(0, name.find_first_of(".:")));
  }
  return walk.files();
}

std::string source_named_by(const std::string& name) {
  std::string text;
  for (const fs::path& file : source_files(name)) text += read_if_present(file);
  return text;
}

std::vector<fs::path> programs_named_in(std::string_view text) {
  std::vector<fs::path> programs;
  for (const fs::path file : words_between(std::string(text), "[]=,:\"'")) {
    std::error_code ignored;
    const bool is_code = file.extension() == ".py" || file.extension() == ".sh" ||
                         file.extension() == ".so" || ::access(file.c_str(), X_OK) == 0;
    if (is_code && fs::is_regular_file(file, ignored)) programs.push_back(file);
  }
  return programs;
}

}  // namespace opcliff
