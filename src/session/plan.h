#pragma once

#include "run/runner.h"
#include "suite/suite.h"

namespace opcliff {

/// A test, with the suite that each of its sides came from.
struct PlannedTest {
  std::string id;
  std::vector<std::shared_ptr<const Case>> sides;
  /// Only for an ad-hoc pair; else the run's own suite is meant.
  std::vector<std::string> suites;
  /// Its place in the whole suite, whatever the shard.
  int64_t position = 0;
};

/// Which tests a run is about.
struct Selection {
  std::string suite;
  std::vector<std::string> ids;
  /// Each is JSON: {"left_yaml", "left_id", "right_yaml", "right_id"}, and "id" if wanted.
  std::vector<std::string> pairs;
  /// Each reads "id:backend", where the backend may be "*".
  std::vector<std::string> skips;
  Demands demands;
};

/// Everything that a `run` sets out to do: each test on each backend.
class Plan {
 public:
  Plan(const Selection& selection, uint64_t seed, std::pair<size_t, size_t> shard);

  /// Call once, before anything that counts entries.
  void set_backends(std::vector<Backend> backends, std::optional<Backend> baseline);

  const std::vector<PlannedTest>& tests() const { return tests_; }
  const std::vector<Backend>& backends() const { return backends_; }
  const std::optional<Backend>& baseline() const { return baseline_; }
  /// The files that the tests were read from.
  const std::vector<fs::path>& files() const { return files_; }

  /// Entries are numbered test by test.
  size_t size() const { return tests_.size() * backends_.size(); }
  size_t test_of(size_t entry) const { return entry / backends_.size(); }
  size_t backend_of(size_t entry) const { return entry % backends_.size(); }
  Task task(size_t entry) const;
  bool is_skipped(size_t entry) const;

 private:
  void add_pair(const std::string& text, uint64_t seed);
  bool skips(const std::string& id, const std::string& backend) const;

  std::vector<PlannedTest> tests_;
  std::vector<fs::path> files_;
  std::vector<Backend> backends_;
  std::optional<Backend> baseline_;
  std::set<std::pair<std::string, std::string>> skips_;
};

}  // namespace opcliff
