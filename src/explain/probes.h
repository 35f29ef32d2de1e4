#pragma once

#include "reduce/prober.h"

// The measurements that `explain` makes of a reduced case.
namespace opcliff {

/// Each adds conditions, rows or workarounds for `finding.general`.
void probe_calling(Prober& prober, Finding& finding);
void probe_sizes(Prober& prober, Finding& finding);
void trace_curve(Prober& prober, Finding& finding);
void probe_sweep(Prober& prober, Finding& finding);
void probe_rank(Prober& prober, Finding& finding);
void probe_dtypes(Prober& prober, Finding& finding);
void probe_values(Prober& prober, Finding& finding);
void probe_attributes(Prober& prober, Finding& finding);
void probe_output(Prober& prober, Finding& finding);
void contrast_operators(Prober& prober, Finding& finding);

/// The same for a backend that has a kernel's space.
void probe_facets(Prober& prober, Finding& finding);
void probe_kernel_sizes(Prober& prober, Finding& finding);
void probe_kernel_rank(Prober& prober, Finding& finding);
/// Gives a kernel's fault its cause, if that is memory which the kernel should not have read.
void contrast_memory(Prober& prober, Finding& finding);

/// Other backends that say something about a fault. Any may be missing.
struct Peers {
  /// The same runtime on other devices and at other precisions.
  std::vector<Backend> relatives;
  std::optional<Backend> eager, exported, decomposed;
};

void contrast_backends(Prober& prober, const Peers& peers, Finding& finding);
void find_workarounds(Prober& prober, const Peers& peers, Finding& finding);

/// Runs labelled variants of the case, and adds a row for each that PyTorch accepts.
class Experiments {
 public:
  Experiments(Prober& prober, Finding& finding, std::string group)
      : prober_(prober), finding_(finding), group_(std::move(group)) {}

  /// Gives the variant's number, for `sign`.
  size_t add(std::string change, std::optional<Case> variant);
  void run();
  /// `other` for a variant that was not run.
  Sign sign(size_t variant) const { return signs_.at(variant); }

 private:
  Prober& prober_;
  Finding& finding_;
  std::string group_;
  std::vector<std::pair<std::string, std::optional<Case>>> variants_;
  std::vector<Sign> signs_;
};

}  // namespace opcliff
