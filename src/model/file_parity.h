#pragma once

#include "backend/artifact.h"
#include "model/parity.h"
#include "run/runner.h"

// The verdict on a converted model's file, run as it is.
namespace opcliff {

struct FileCheck {
  fs::path file;
  const ArtifactFacts& facts;
  const Backend& backend;
  Runner& runner;
  EagerRuns eager;
  uint64_t seed = 0;
};

/// The subject with calls enough for its results to show whether a file keeps its state; or else
/// with that among what is not compared.
StudiedModel with_calls_for_a_file(StudiedModel subject, const EagerRuns& eager, uint64_t seed);

/// `intake` is that of a conversion. Throws Error if the file does not fit the model.
Result check_file(const FileCheck& check, const StudiedModel& subject, const Demands& demands,
                  Intake intake);

/// For a file that fails: says what a fresh conversion of its model does. What is left to search is
/// that conversion's failure, if it has one.
Parity beside_a_fresh_conversion(Result of_file, Parity fresh);

}  // namespace opcliff
