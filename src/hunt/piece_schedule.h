#pragma once

#include <map>

#include "hunt/schedule.h"
#include "support/random.h"

namespace opcliff {

/// A hunt on the pieces of a user's model. Each runs first as it is. Then they take turns at other
/// sizes, with a symbolic axis, and changed a little.
class PieceSchedule final : public Schedule {
 public:
  PieceSchedule(const Territory& territory, uint64_t seed);

  std::vector<CaseDraw> next_round(size_t matched) override;
  void record(const CaseDraw& draw, Verdict verdict, int sample) override;
  void set_aside(const CaseDraw& draw) override;
  Coverage coverage() const override;

 private:
  struct Entry {
    size_t place;
    std::string id;
    bool tried = false, compared = false;
    /// As it is, the backend fails on it or has no use for it. Its variants would show the same.
    bool spent = false;
  };

  Entry& entry_of(const CaseDraw& draw);

  Random random_;
  std::vector<Entry> entries_;
  size_t opened_ = 0, turn_ = 0;
  std::map<CaseDraw::Source, int64_t> counts_;
};

}  // namespace opcliff
