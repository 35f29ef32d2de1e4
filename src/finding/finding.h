#pragma once

#include <set>

#include "backend/backend.h"
#include "finding/fault.h"
#include "graph/site.h"

namespace opcliff {

/// The version of finding.json.
inline constexpr int kFindingFormat = 1;

/// What a run says about the fault under study.
enum class Sign : uint8_t {
  fails,  ///< In the same way.
  passes,
  other,  ///< Another failure, or a skipped or inconclusive run: evidence for neither.
};

struct Trial {
  Sign sign = Sign::other;
  Result result;
  /// Names the run to the Prober that made it. It is not saved.
  std::string key;
};

/// "works", "fails"; or, for another outcome, its verdict.
std::string_view outcome_word(const Trial& trial);

/// One measured run, for the works/fails table.
struct Experiment {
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

/// All that is known of one fault. Of `backend`, a saved finding keeps the name and the versions;
/// and of a Result in a list, the verdict and the error.
struct Finding : Fault {
  Backend backend;
  Result original_result;
  uint64_t seed = 0;
  /// How often the case failed, of the times that it was run to see.
  int failures = 1, tries = 1;
  std::vector<Experiment> experiments;
  SizeMap size_map;
  /// Error against size, if it grows smoothly.
  std::vector<CurvePoint> curve;
  /// Which part of the pipeline is at fault, as far as the runs show; and a key for that: "export",
  /// "decomposition", "conversion", "optimization", "execution", "reference" or nothing.
  std::string cause, culprit;
  /// Where to file it, if every stage that may be at fault is one project's.
  std::optional<Project> project;
  std::vector<Workaround> workarounds;
  /// What a reader should know about the limits of this finding.
  std::vector<std::string> notes;
  /// If it was found in a model: where each step of the reduced case is; and where else the model
  /// has the same operators, under the same conditions.
  std::vector<Site> sites, other_sites;
  /// The backend runs that it took to get from the model to those steps; and all of them.
  int runs_to_narrow = 0, runs = 0;

  // Filled in when it is saved:
  /// The name of its folder.
  std::string id;
  /// In words: the fault; the reduced case's inputs; and its steps, as Python.
  std::string title, inputs, code;
  int urgency = 2;
  /// Whether repro.py showed the fault in a process of its own. Nothing if it was not run.
  std::optional<bool> repro_fails;
  /// What `describe_environment` gave, as JSON text.
  std::string environment = "null";

  // Only while it is being explained:
  Case original;
  /// The reduced case with recipes for its values, where those fail too. Conditions are measured
  /// on this, and it has the same names.
  Case general;
  /// Of the reduced case in eager mode; nothing if eager PyTorch rejects it.
  std::optional<Evaluation> eager;
  bool interrupted = false;
  /// A kernel's fault has been seen to be the same whatever memory holds before it runs.
  bool ignores_poison = false;
};

/// finding.json, which holds all but the reduced case and the id.
Json to_json(const Finding& finding);
/// Also reads an entry of a known-failures file, which has fewer keys. Throws Error or
/// Json::exception.
Finding finding_from_json(const Json& json);

Json to_json(const Site& site);

/// The reduced case; if it is symbolic, at the sizes and values that fail.
Case failing_sample(const Finding& finding);

/// The types of a case's inputs: "x: float32[2,3], y: int64[3]".
std::string inputs_text(const Case& c);
/// That of one; or its value, if it is a Python number.
std::string input_text(const Input& input);

}  // namespace opcliff
