#pragma once

#include <map>

#include "hunt/schedule.h"
#include "space/kernel_space.h"

namespace opcliff {

/// A hunt in a kernel's space. First come cases that each change one thing about the base, the
/// cheapest and likeliest first. Later ones mix changes, mostly those that were right by
/// themselves: one that the kernel rejects or gets wrong would hide the others.
class KernelSchedule final : public Schedule {
 public:
  /// The space must outlive it.
  KernelSchedule(const KernelSpace& space, uint64_t seed);

  std::vector<CaseDraw> next_round(size_t matched) override;
  void record(const CaseDraw& draw, Verdict verdict, int sample) override;
  void set_aside(const CaseDraw& /*draw*/) override {}
  Coverage coverage() const override { return {}; }

 private:
  /// One change. If `axis` is set, it is that size; otherwise `text` names it.
  struct Change {
    std::string text;
    std::optional<Axis> axis;
    int64_t size = 0;
    bool right = false, rejected = false, failed = false;
  };

  /// Gives the number of the change with this text.
  size_t change_named(const std::string& text);
  void plan(int tier, Case c, size_t change = 0);
  void plan_sizes();
  void plan_options();
  Case with_tails(const Case& plain) const;
  void plan_in_16_bits(const Case& wide, int first_tier);
  /// Two long axes at once.
  void plan_pairs();
  /// Terms of one sign in 16 bits, which a narrow accumulator soon stops adding.
  void plan_long_sums();
  void plan_long_masks();
  /// With these sizes for some dimensions, and the others small enough for so many elements.
  std::optional<Shape> sizes_with(const std::map<size_t, int64_t>& wanted,
                                  double most_elements) const;
  int64_t draw_size(const Dimension& dimension, int64_t usual, int64_t most);
  bool is_avoided(const std::string& text);
  std::optional<Case> mixed();

  const KernelSpace& space_;
  Random random_;
  /// The first stands for none.
  std::vector<Change> changes_{1};
  std::map<std::string, size_t> numbers_;
  /// By tier.
  std::multimap<int, CaseDraw> planned_;
  int64_t mixes_ = 0;
};

}  // namespace opcliff
