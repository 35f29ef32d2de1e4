#pragma once

#include "model/diagnose.h"
#include "model/parity.h"
#include "session/recorder.h"
#include "session/session.h"

namespace opcliff {

/// What `opcliff check` is to do.
struct CheckOrder {
  std::string model;
  /// Files: of the model's inputs, and of its recorded calls.
  std::vector<std::string> inputs;
  std::string recording;
  fs::path findings;
  /// For finding the faults on each backend. With 0, there are only verdicts.
  double seconds = 0;
  /// The flags that a verdict depends on, which a resumed run must have had too.
  std::string flags;
  Demands demands;
  /// A converted model's file, to be run in place of a conversion.
  std::string artifact;
  /// The model before it was quantised.
  std::string float_model;
  /// Its `cache` is empty where each backend is to get the form that it can keep.
  Decoding decoding;
  /// The user's own limit on memory, if they have given one.
  std::optional<int64_t> memory_limit;
};

/// Hears what a check does, in order.
struct CheckObserver {
  /// What is being done: as it begins, and as it changes too often for a log.
  Say begin, say;
  std::function<void(const Result&, const Model&)> on_verdict;
  /// A variant of the backend, which nobody has asked for, has shown no fault.
  std::function<void(const Result&)> on_variant;
  std::function<void(const Finding&, const fs::path& folder)> on_finding;
  std::function<void(const Site&, const Result&)> on_declined;
  /// Lines that are ready to print.
  Say show;
};

/// One `opcliff check`.
class ModelCheck {
 public:
  /// Loads the model, starts the backends, and begins the recorder's run. Throws Error.
  ModelCheck(Session& session, Recorder& recorder, CheckOrder order, CheckObserver observer,
             const std::vector<Backend>& backends);

  /// Unless the backend shows a fault, its variants are tried too. Throws Interrupted.
  void check_on(const Backend& backend);

 private:
  /// Loads the model, unless it is loaded in the form that the backend is to get.
  void study_for(const Backend& backend);
  Verdict verdict_on(const Backend& backend, bool named);
  Intake intake_of(const Backend& backend);
  Parity parity_on(const Backend& backend);
  Parity parity_of_file(const Backend& backend);
  void show_loss(const Backend& backend);
  void examine(const Backend& backend, const Parity& parity, StoredResult& stored);
  void find_faults(const Parity& parity, const Backend& backend, StoredResult& stored);
  void file(StoredResult stored, bool finished);

  Session& session_;
  Recorder& recorder_;
  const CheckOrder order_;
  const CheckObserver observer_;
  StudiedModel subject_;
  /// The form of its cache; nothing until it is loaded.
  std::optional<std::string> cache_;
  bool has_shown_loss_ = false;
  /// What the order's file says of itself, by backend.
  std::map<std::string, ArtifactFacts> facts_;
  /// All but the backend that a result depends on.
  std::string common_key_;
  /// The results of the runs being resumed, by their keys.
  std::map<std::string, Result> earlier_;
  /// What eager PyTorch has made of the module against its graph, which backends share.
  std::map<std::string, Result> eager_results_;
};

}  // namespace opcliff
