#pragma once

#include <optional>

#include "result/result.h"
#include "store/database.h"
#include "store/stored_finding.h"

namespace opcliff {

/// One use of a command.
struct RunRecord {
  int64_t id = 0;
  /// Such as "run".
  std::string command;
  /// What it ran, such as the suite's full path.
  std::string subject;
  /// "running" (also after a kill), "interrupted", "complete", or what a merged run lacks.
  std::string status;
  /// How many results it set out to give.
  int64_t planned = 0;
  /// The command line, and the time. `begin_run` takes neither from here.
  std::vector<std::string> arguments;
  std::string started;
};

struct StoredResult {
  /// Stands for everything that the result depends on. `--resume` matches on it.
  std::string key;
  /// The case's place in its suite.
  int64_t position = 0;
  int64_t environment = 0;
  Result result;
  /// False for a result of opdiff's that ran, which has no verdict. Never so in a store.
  bool judged = true;
  /// In a Snapshot: it is from an `explain` that followed the run, and no part of the run itself.
  bool added_later = false;
};

/// Runs, their results and findings, and the environments that those came from. Each use of a
/// command adds a run, and changes no other. Several processes may use one store at once.
class Store {
 public:
  explicit Store(const fs::path& path, Database::Access access = Database::Access::write);

  /// `arguments` is the command line.
  int64_t begin_run(const RunRecord& run, const std::vector<std::string>& arguments);
  void end_run(int64_t run, std::string_view status);
  /// Newest first.
  std::vector<RunRecord> runs();

  /// Gives an environment's number, adding it if it is new.
  int64_t add_environment(const Json& environment);
  Json environment(int64_t id);

  /// Replaces a milder result with the same key, and gives way to any other.
  /// Durable against the death of this process once it returns, or once its transaction does.
  void add_result(int64_t run, const StoredResult& stored);
  void remove_result(int64_t run, const std::string& key);
  /// In suite order.
  void for_results(int64_t run, const std::function<void(StoredResult)>& each);

  /// In place of the run's finding of that name, if it has one.
  void put_finding(int64_t run, const StoredFinding& stored);
  void remove_finding(int64_t run, const std::string& name);
  std::vector<StoredFinding> findings(int64_t run);

  void transaction(const std::function<void()>& work) { database_.transaction(work); }

 private:
  Database database_;
};

}  // namespace opcliff
