#pragma once

#include "explain/lab.h"
#include "known/condition.h"

namespace opcliff {

/// One measured run, for the works/fails table.
struct Row {
  /// The kind of change, such as "Size" or "Sibling operator".
  std::string group;
  std::string change;
  Trial trial;
};

struct CurvePoint {
  int64_t elements = 0;
  Result result;
};

/// The sizes that were tried, as points in a plane.
struct SizeMap {
  struct Point {
    int64_t x = 0, y = 0;
    bool fails = false;
    auto operator<=>(const Point&) const = default;
  };
  /// What each axis measures, with the bounds that were found on it.
  Condition x, y;
  std::set<Point> points;
};

/// A change that was run, and passed.
struct Workaround {
  std::string advice;
  /// The reduced case rewritten; or nothing, if the advice is about the backend.
  std::optional<Case> rewritten;
};

/// Where in a user's model a step is. What is not known is empty, or 0.
struct Site {
  std::string op;
  /// Such as "encoder.layers.0.conv", and its class.
  std::string module, kind;
  std::string file;
  int line = 0;
  auto operator<=>(const Site&) const = default;
};

/// How far a finding has been taken: to a small case; to its conditions; to its cause and
/// workarounds.
enum class Depth : uint8_t { reduced, bounded, complete };

/// All that `explain` has found out about one fault.
struct Finding {
  Backend backend;
  Case original, reduced;
  Result original_result, result;
  /// The reduced case with recipes for its values, where those fail too. Conditions are measured
  /// on this, and it has the same names.
  Case general;
  /// Of the reduced case in eager mode; nothing if eager PyTorch rejects it.
  std::optional<Evaluation> eager;
  uint64_t seed = 0;

  /// How often the case failed, of the times that it was run to see.
  int failures = 1, tries = 1;
  std::vector<Condition> conditions;
  std::vector<Row> rows;
  /// For an operator of the reduced case, others that show the same fault in its place. By base
  /// name.
  std::multimap<std::string, std::string> failing_siblings;
  SizeMap size_map;
  /// Error against size, if it grows smoothly.
  std::vector<CurvePoint> curve;
  /// Which part of the pipeline is at fault, as far as the runs show; and a key for that: "export",
  /// "decomposition", "conversion", "optimization", "execution", "reference" or nothing.
  std::string cause, culprit;
  std::vector<Workaround> workarounds;
  /// What a reader should know about the limits of this finding.
  std::vector<std::string> notes;
  /// If it was found in a model: where each step of the reduced case is; and where else the model
  /// has the same operators, under the same conditions.
  std::vector<Site> sites, other_sites;
  /// The backend runs that it took to get from the model to those steps.
  int runs_to_narrow = 0;
  int runs = 0;
  Depth depth = Depth::reduced;
  bool interrupted = false;
};

/// The reduced case; if it is symbolic, at the sizes and values that fail.
Case failing_sample(const Finding& finding);

/// The types of a case's inputs: "x: float32[2,3], y: int64[3]".
std::string inputs_text(const Case& c);

/// Each adds conditions, rows or workarounds for `finding.general`.
void probe_sizes(Lab& lab, Finding& finding);
/// From cases that have been run, once the size conditions are known.
SizeMap map_sizes(Lab& lab, const std::vector<Condition>& conditions, const Case& base,
                  const std::vector<Case>& tried);
void trace_curve(Lab& lab, Finding& finding);
void probe_sweep(Lab& lab, Finding& finding);
void probe_rank(Lab& lab, Finding& finding);
void probe_dtypes(Lab& lab, Finding& finding);
void probe_values(Lab& lab, Finding& finding);
void probe_attributes(Lab& lab, Finding& finding);
void probe_output(Lab& lab, Finding& finding);
void contrast_operators(Lab& lab, Finding& finding);

/// Other backends that say something about a fault. Any may be missing.
struct Peers {
  /// The same runtime on other devices and at other precisions.
  std::vector<Backend> relatives;
  std::optional<Backend> eager, exported, decomposed;
};

void contrast_backends(Lab& lab, const Peers& peers, Finding& finding);
void find_workarounds(Lab& lab, const Peers& peers, Finding& finding);

/// Runs labelled variants of the case, and adds a row for each that PyTorch accepts.
class Experiments {
 public:
  Experiments(Lab& lab, Finding& finding, std::string group)
      : lab_(lab), finding_(finding), group_(std::move(group)) {}

  /// Gives the variant's number, for `sign`.
  size_t add(std::string change, std::optional<Case> variant);
  void run();
  /// `other` for a variant that was not run.
  Sign sign(size_t variant) const { return signs_.at(variant); }

 private:
  Lab& lab_;
  Finding& finding_;
  std::string group_;
  std::vector<std::pair<std::string, std::optional<Case>>> variants_;
  std::vector<Sign> signs_;
};

}  // namespace opcliff
