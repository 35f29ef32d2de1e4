#pragma once

#include <mutex>

#include "hunt/schedule.h"
#include "reduce/prober.h"
#include "run/opinfo.h"
#include "run/runner.h"

namespace opcliff {

/// A case for a hunt, and where it came from.
struct DrawnCase {
  CaseDraw draw;
  std::shared_ptr<const Case> c;
  /// See Task::revalued. Null if there are none.
  std::shared_ptr<const std::vector<Case>> revalued;
  std::string subject, family;
  /// The case before any demands, if the frontier may take near misses of it.
  std::shared_ptr<const Case> as_parent;
};

/// Turns draws into cases. Safe from any thread.
class CaseGenerator {
 public:
  /// `opinfo` may be null.
  CaseGenerator(Runner& runner, const Backend& backend, Territory territory, uint64_t seed,
                OpInfo* opinfo)
      : runner_(runner),
        backend_(backend),
        territory_(std::move(territory)),
        seed_(seed),
        opinfo_(opinfo) {}

  /// Mostly one. None if the draw gives no case, or one without any operator that was asked for.
  std::vector<DrawnCase> make(const CaseDraw& draw);

 private:
  Prober impatient_prober() const;
  bool meet_demands(DrawnCase& drawn);
  std::optional<DrawnCase> from_catalog(const CaseDraw& draw);
  std::vector<DrawnCase> at_plain_edges(const DrawnCase& ordinary);
  void list_opinfo();
  std::optional<DrawnCase> from_opinfo(const CaseDraw& draw);
  std::optional<DrawnCase> from_model(const CaseDraw& draw);
  std::vector<DrawnCase> for_kernel(const CaseDraw& draw);

  Runner& runner_;
  const Backend& backend_;
  Territory territory_;
  uint64_t seed_;
  OpInfo* opinfo_;
  std::once_flag listed_;
  std::vector<OpInfo::Entry> entries_;
};

}  // namespace opcliff
