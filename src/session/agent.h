#pragma once

#include "session/options.h"

namespace opcliff {

/// Answers a cluster's requests until standard input ends. `from_client` is the JSON text in which
/// `Session::connect` has put the settings.
void serve_cluster(const EngineOptions& options, const std::string& from_client);

}  // namespace opcliff
