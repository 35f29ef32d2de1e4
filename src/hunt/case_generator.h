#pragma once

#include "hunt/schedule.h"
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
  bool is_random_program = false;
};

/// Turns draws into cases. One thread at a time may use it.
class CaseGenerator {
 public:
  /// `opinfo` may be null.
  CaseGenerator(Runner& runner, const Backend& backend, Territory territory, OpInfo* opinfo)
      : runner_(runner), backend_(backend), territory_(std::move(territory)), opinfo_(opinfo) {}

  /// Mostly one. None if the draw gives no case, or one without any operator that was asked for.
  std::vector<DrawnCase> make(const CaseDraw& draw);

 private:
  bool meet_demands(DrawnCase& drawn);
  std::optional<DrawnCase> from_catalog(const CaseDraw& draw);
  std::vector<DrawnCase> at_plain_edges(const DrawnCase& ordinary);
  std::optional<DrawnCase> from_opinfo(const CaseDraw& draw);
  std::optional<DrawnCase> from_model(const CaseDraw& draw);

  Runner& runner_;
  const Backend& backend_;
  Territory territory_;
  OpInfo* opinfo_;
  std::optional<std::vector<OpInfo::Entry>> entries_;
};

}  // namespace opcliff
