#pragma once

#include "cli/flags.h"
#include "session/options.h"

// The flags that several commands share.
namespace opcliff {

struct ClusterAddress;

struct ModelOptions {
  std::string path;
  std::vector<std::string> inputs;

  /// What no output may overwrite.
  std::vector<fs::path> files() const;
};

void add_flags(const Flags& flags, EngineOptions& options);
void add_flags(const Flags& flags, OutputOptions& options);
void add_flags(const Flags& flags, ModelOptions& options);
void add_flags(const Flags& flags, ClusterAddress& where);
/// Only those that say how workers start.
void add_process_flags(const Flags& flags, EngineOptions& options);

/// Says how to go on with the command that was given, which has been interrupted.
void print_how_to_resume(const OutputOptions& options);

}  // namespace opcliff
