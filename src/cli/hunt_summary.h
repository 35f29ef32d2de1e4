#pragma once

#include "session/hunt_run.h"

// What `hunt` and `kernel` both print at their end.
namespace opcliff {

/// The first few, and how many more there are.
std::string some_of(const std::vector<std::string>& names);

/// The most urgent first, and of those the one with the most cases. Those that opcliff ships
/// follow.
std::string findings_text(const Recorder& recorder, const std::vector<HuntedBackend>& hunted);

/// What was too slow, proved nothing, or had no time to be explained.
std::string loose_ends_text(const HuntedBackend& hunted);

std::string hunt_totals_text(const Recorder& recorder, const std::vector<HuntedBackend>& hunted,
                             double seconds);

}  // namespace opcliff
