#pragma once

#include "worker/pool.h"

// What commands ask of a worker, beside running cases. Each throws Error if the worker fails.
namespace opcliff {

/// The backend's part of a repro script, and how it takes its model.
BackendSource source_of(WorkerPool& pool, const Backend& backend, bool symbolic = false,
                        bool users_module = false, bool quantised = false);

/// Opens a converted model's file, and loads it once. Throws Error if it is damaged.
ArtifactFacts facts_of(WorkerPool& pool, const Backend& backend, const fs::path& file);

/// Converts the case, and writes it and its inputs into the folder in the runtime's own form. Gives
/// Python source that defines `run_backend(folder)`; or "" if the backend cannot do that.
std::string save_converted(WorkerPool& pool, const Job& job, const fs::path& folder);

/// Runs a Python script in a fresh worker of the backend, which has its imports done. Gives how
/// that failed, if it did.
std::optional<Outcome> run_script(WorkerPool& pool, const Backend& backend, const fs::path& script,
                                  const Budget& budget);

/// The names of each operator's parameters, by its name without "aten::" and an overload.
std::map<std::string, std::vector<std::string>> operator_parameters(WorkerPool& pool,
                                                                    const std::string& python);

/// Suggestions for an unknown operator's name.
struct OperatorHints {
  /// If only the overload is unknown, the operator's `overloads`; otherwise `others`, the names of
  /// other operators.
  std::vector<std::string> overloads, others;
};
std::map<std::string, OperatorHints> unknown_operators(WorkerPool& pool, const std::string& python,
                                                       const std::set<std::string>& names,
                                                       const std::set<std::string>& imports);

/// How far one step's result in a lower precision is from its result in float32.
struct Drift {
  std::string step;
  /// The norm of the difference, over that of the result.
  double error = 0;
  /// The largest magnitude in float32.
  double largest = 0;
  bool overflows = false;
};

/// The drift of each step that gives floats, in order. `narrow` is the model rewritten for the
/// job's precision. Empty if eager PyTorch cannot run it in that precision.
std::vector<Drift> measure_drift(WorkerPool& pool, const EagerJob& job, const Case& narrow);

struct ValueRange {
  double least = 0, greatest = 0, mean = 0, deviation = 0;
};
/// For each input, and for each result of each step.
using ValueRanges = std::map<std::string, std::vector<ValueRange>>;
ValueRanges measure_ranges(WorkerPool& pool, const EagerJob& job);

}  // namespace opcliff
