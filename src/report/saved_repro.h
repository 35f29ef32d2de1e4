#pragma once

#include "report/repro.h"

// A script for those who maintain a runtime: it runs the converted file, and needs no PyTorch.
namespace opcliff {

inline constexpr const char* kSavedReproFile = "repro_runtime.py";

/// Whether the fault is the runtime's, and one call on saved arrays can show it.
bool suits_a_saved_repro(const Finding& finding);

/// `source` defines `run_backend(folder)`.
Repro write_saved_repro(const Finding& finding, const std::string& source,
                        const std::string& layout);

}  // namespace opcliff
