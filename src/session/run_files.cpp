#include "session/run_files.h"

#include <fmt/format.h>

#include <fstream>

#include "compat/opdiff_reader.h"
#include "support/encoding.h"
#include "support/text.h"

namespace opcliff {
namespace {

bool is_sqlite(const fs::path& path) {
  // What is read from a pipe is gone.
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  std::string start(15, '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == "SQLite format 3";
}

void add_own_result(Snapshot& snapshot, Result result) {
  const int64_t environment = snapshot.place_of({{"backend", result.backend}});
  snapshot.results.push_back({"", std::ssize(snapshot.results), environment, std::move(result)});
}

Snapshot read_result_lines(const fs::path& path) {
  const std::string text = decoded_text(read_file(path));
  if (!trim(text).starts_with('{')) {
    throw Error(fmt::format("{} is {}", path.string(),
                            text.empty() ? "empty" : "neither a store nor JSON Lines"));
  }
  Snapshot snapshot{path};
  OpdiffReader opdiff(snapshot);
  const std::vector<std::string> lines =
      split(std::string_view(text).substr(0, text.find_last_not_of(" \t\n") + 1), '\n');
  for (size_t i = 0; i < lines.size(); ++i) {
    if (trim(lines[i]).empty()) continue;
    Json line = Json::parse(lines[i], nullptr, false);
    if (line.is_discarded()) line = Json::parse(made_strict(lines[i]), nullptr, false);
    if (line.is_discarded() && i > 0 && i + 1 == lines.size()) {
      snapshot.notes.emplace_back("The last line is cut short, so the run did not end.");
      snapshot.cut_short = true;
      break;
    }
    try {
      if (!line.is_object()) throw Error("it is not a JSON object");
      line.contains("case") ? add_own_result(snapshot, result_from_json(line)) : opdiff.add(line);
    } catch (const std::exception& problem) {
      throw Error(fmt::format("{}:{}: not a result of opcliff's or opdiff's: {}", path.string(),
                              i + 1, problem.what()));
    }
  }
  opdiff.finish();
  return snapshot;
}

}  // namespace

Snapshot read_snapshot(const fs::path& path, const std::string& which) {
  std::error_code ignored;
  if (!fs::exists(path, ignored))
    throw Error(fmt::format("there is no store at {}", path.string()));
  if (fs::is_directory(path, ignored))
    throw Error(fmt::format("{} is a folder, not a store", path.string()));
  try {
    if (is_sqlite(path)) return read_store(path, which);
  } catch (const Json::exception& problem) {
    throw Error(fmt::format("{} is damaged: {}", path.string(), problem.what()));
  }
  if (which != "latest" && which != "all")
    throw Error(path.string() + " is not a store, so it has no runs to choose from");
  return read_result_lines(path);
}

}  // namespace opcliff
