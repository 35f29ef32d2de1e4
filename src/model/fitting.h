#pragma once

#include "backend/artifact.h"
#include "backend/backend.h"
#include "model/study.h"

// Matches a converted model's file to the model that it is said to be made from.
namespace opcliff {

/// The backend that runs such a file, of these. Throws Error if there is none.
const Backend& backend_for_file(const fs::path& file, const std::vector<Backend>& backends);

/// Inputs are matched by name, and those that are left in order; so are outputs. Throws Error if
/// they do not fit, or if one of the user's own calls does not.
Artifact fit_file(const fs::path& file, const ArtifactFacts& facts, const StudiedModel& subject,
                  const Rules& rules);

/// Why the file does not take some call or sample of the case; or "" if it takes them all.
std::string misfit_of(const Artifact& file, const ArtifactFacts& facts, const Case& c,
                      const Rules& rules);

}  // namespace opcliff
