// Keeps a command from writing over what it reads. Inputs are found on the command line, by the
// kind of each flag's value, so a new flag is covered without being listed here.

#include "cli/overwriting.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "cli/flags.h"
#include "store/stored_finding.h"
#include "support/error.h"
#include "support/text.h"
#include "worker/sources.h"

namespace opcliff {
namespace {

/// The files that one value names. "file:b.py::f" and "backend[command=./run.sh]" name one inside
/// other text, and a folder of findings names all of theirs.
std::vector<fs::path> files_in_value(const FlagValue& value) {
  std::vector<fs::path> files;
  const auto is_kind = [&](const char* word) { return contains(value.kind, word); };
  if (std::ranges::any_of(std::array{"FILE", "PATH", "DIR", "STORE", "SUITE", "MODEL"}, is_kind)) {
    if (std::error_code ignored; fs::exists(value.text, ignored)) files.emplace_back(value.text);
    for (const fs::path& folder : finding_folders(value.text))
      files.insert(files.end(), fs::directory_iterator(folder), {});
  }
  for (const std::string& name :
       value.kind == "LIST" ? split_list(value.text) : std::vector{value.text}) {
    if (name.starts_with("file:")) std::ranges::copy(source_files(name), std::back_inserter(files));
    if (const size_t options = name.find('['); options != std::string::npos)
      std::ranges::copy(programs_named_in(name.substr(options)), std::back_inserter(files));
  }
  return files;
}

/// A user's code may import or load any file, which opcliff cannot know beforehand. No flag writes
/// a file of these kinds, so one that exists is taken for an input.
bool holds_code_or_tensors(const fs::path& path) {
  static const std::set<fs::path> kEndings = {".py", ".so",  ".dylib", ".npy",        ".npz",
                                              ".pt", ".pth", ".onnx",  ".safetensors"};
  std::error_code ignored;
  return kEndings.contains(resolved_path(path).extension()) && fs::is_regular_file(path, ignored);
}

/// SQLite keeps the newest part of a database in files beside it.
bool is_part_of(const fs::path& output, const fs::path& file) {
  if (is_same_file(output, file)) return true;
  const std::string name = output.string();
  return (name.ends_with("-wal") || name.ends_with("-shm")) &&
         is_same_file(name.substr(0, name.size() - 4), file);
}

}  // namespace

void refuse_overwriting(const std::vector<fs::path>& inputs, const Facts& outputs) {
  std::vector<std::pair<fs::path, std::string>> taken = {
      {state_folder() / "cache.sqlite", "the cache"}};
  for (const fs::path& file : inputs) taken.emplace_back(file, "an input");
  for (const FlagValue& value : flag_values()) {
    if (outputs.contains(value.flag)) continue;
    for (const fs::path& file : files_in_value(value)) taken.emplace_back(file, "an input");
  }
  for (const auto& [flag, path] : outputs) {
    std::error_code ignored;
    // A pipe or a device has no content to lose.
    if (path.empty() || fs::is_other(path, ignored)) continue;
    if (fs::is_directory(path, ignored))
      throw Error(fmt::format("{} takes a file, and {} is a folder", flag, path));
    for (const auto& [file, owner] : taken) {
      if (is_part_of(path, file) || is_part_of(file, path))
        throw Error(fmt::format("{} {} would overwrite {}; name another file", flag, path, owner));
    }
    // A store itself refuses a file that is not one.
    if (flag != "--store" && holds_code_or_tensors(path)) {
      throw Error(
          fmt::format("{} {} would overwrite code or tensors; name another file", flag, path));
    }
    taken.emplace_back(path, flag);
  }
}

Facts outputs_of(const OutputOptions& options, Facts more) {
  more.insert({{"--store", options.store_path()},
               {"--results", options.results},
               {"--known", options.known}});
  return more;
}

}  // namespace opcliff
