#pragma once

#include "gate/known_failures.h"
#include "report/summary.h"
#include "session/options.h"

namespace opcliff {

/// Keeps one run of any command: in the store, in `--results`, and in the counts that its summary
/// and its exit status come from. One thread at a time may use it.
class Recorder {
 public:
  /// What gives exit status 1, given a verdict of `--fail-on` that `--known` does not list.
  struct FailsOn {
    /// A hunt's results do not, as each of its findings stands for many.
    bool results = true;
    bool findings = true;
    /// A backend on which nothing was compared.
    bool no_evidence = true;
  };
  struct KeptFinding {
    fs::path folder;
    Finding finding;
    bool known = false;
  };

  /// Checks the options and reads the known failures, and writes nothing. `arguments` is the
  /// command line. Throws Error.
  Recorder(OutputOptions options, std::vector<std::string> arguments, FailsOn fails_on);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  const OutputOptions& options() const { return options_; }
  const std::vector<std::string>& arguments() const { return arguments_; }
  const KnownFailures& known() const { return known_; }
  /// It is opened, or made, on first use.
  Store& store();

  /// With `--resume`, the store's runs of the same command on the same subject, newest first.
  std::vector<RunRecord> resumable(const RunRecord& run);

  /// Empties `--results`. `begin` does so too, if this has not been called.
  void open_results();
  /// Adds the run to the store.
  void begin(const RunRecord& run, const std::vector<std::string>& backends);
  int64_t run_id() const { return run_; }
  /// The environment's number in the store.
  int64_t environment_id(const Json& environment);

  /// `file` puts a result in the store, in place of the one with the key `replaces`. `count` puts
  /// it everywhere else, and cannot be undone. `add` does both.
  void file(const StoredResult& stored, const std::string& replaces = "");
  void count(const Result& result, int64_t position = 0);
  void add(const StoredResult& stored);

  /// In place of any of the same name.
  const KeptFinding& add_finding(const StoredFinding& stored, const fs::path& folder);
  const KeptFinding& add_finding(const fs::path& folder) {
    return add_finding(StoredFinding::read(folder), folder);
  }
  void remove_finding(const std::string& id);
  /// A verdict that counts as a finding's would, though there was no time to write one.
  void add_unexplained(Verdict verdict) { unexplained_.insert(verdict); }

  /// Begins a run, adds all of the snapshot to it, and ends it.
  void add_run(const Snapshot& snapshot, std::string_view status);

  /// `status` is as in RunRecord.
  void end(std::string_view status) { store().end_run(run_, status); }
  /// Ends the run as "complete" or "interrupted", and gives the exit status.
  int finish(bool complete);
  int exit_status() const;

  const Summary& summary() const { return summary_; }
  const Gate& gate() const { return gate_; }
  /// By id.
  const std::map<std::string, KeptFinding>& findings() const { return findings_; }

 private:
  const OutputOptions options_;
  const std::vector<std::string> arguments_;
  const FailsOn fails_on_;
  const std::set<Verdict> failing_;
  const KnownFailures known_;
  Gate gate_{known_, failing_};
  Summary summary_;
  std::optional<Store> store_;
  std::optional<LineFile> results_;
  int64_t run_ = 0;
  /// The last that was asked for, and its number. Most results have that of the one before.
  std::optional<std::pair<Json, int64_t>> environment_;
  std::map<std::string, KeptFinding> findings_;
  std::set<Verdict> unexplained_;
};

inline constexpr int kInterruptedStatus = 130;

}  // namespace opcliff
