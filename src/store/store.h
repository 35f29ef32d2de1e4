#pragma once

#include <optional>

#include "run/result.h"
#include "store/database.h"

namespace opcliff {

/// One use of a command.
struct RunRecord {
  int64_t id = 0;
  /// Such as "run".
  std::string command;
  /// What it ran, such as the suite's full path.
  std::string subject;
  /// "running" (also after a kill), "interrupted" or "complete".
  std::string status;
  /// How many results it set out to give.
  int64_t planned = 0;
};

struct StoredResult {
  /// Stands for everything that the result depends on. `--resume` matches on it.
  std::string key;
  /// The case's place in its suite.
  int64_t position = 0;
  int64_t environment = 0;
  Result result;
};

/// Runs, their results, and the environments that those came from. Nothing is ever overwritten:
/// each use of a command adds a run. Several processes may use one store at once.
class Store {
 public:
  explicit Store(const fs::path& path);

  /// `arguments` is the command line.
  int64_t begin_run(const RunRecord& run, const std::vector<std::string>& arguments);
  void end_run(int64_t run, std::string_view status);
  /// Newest first.
  std::vector<RunRecord> runs();

  /// Gives an environment's number, adding it if it is new.
  int64_t add_environment(const Json& environment);
  Json environment(int64_t id);

  /// Durable against the death of this process once it returns, or once its transaction does.
  void add_result(int64_t run, const StoredResult& stored);
  /// In suite order.
  void for_results(int64_t run, const std::function<void(StoredResult)>& each);

  void transaction(const std::function<void()>& work) { database_.transaction(work); }

 private:
  Database database_;
};

/// The present time, as "2026-01-31T12:00:00Z".
std::string timestamp();

}  // namespace opcliff
