#pragma once

#include "graph/values.h"
#include "reduce/prober.h"
#include "support/random.h"

namespace opcliff {

/// The same case at other sizes. Dimensions that must be equal move together, and arguments that
/// follow from shapes are refitted by their operator's family.
class Sizer {
 public:
  /// An axis of an input, or an entry of a step's own list of sizes.
  struct Site {
    std::string owner;
    size_t axis = 0;
  };
  /// Sites that PyTorch accepts changing only together.
  using Group = std::vector<Site>;

  /// The case must be valid.
  Sizer(Prober& prober, Case base);
  /// With only a group or two, which `random` picks. That takes far fewer runs in eager mode.
  Sizer(Prober& prober, Case base, Random& random);

  const Case& base() const { return base_; }
  const std::vector<Group>& groups() const { return groups_; }
  /// The base's size for each group.
  const Shape& sizes() const { return sizes_; }

  /// Nothing if PyTorch rejects these sizes, or the prober excludes them. Given values are cut or
  /// repeated: from their start, or `from_end`.
  std::optional<Case> at(const Shape& sizes, bool from_end = false) const;

 private:
  using SizedSites = std::vector<std::pair<Site, int64_t>>;

  SizedSites all_sites();
  /// Takes the first site out of `open`, with those that it is coupled with.
  void take_group(SizedSites& open, size_t most_subsets);
  std::optional<Case> with(const SizedSites& changes, bool from_end) const;
  Group coupled_with(const Site& site, const Group& equal, int64_t size, size_t most_subsets) const;

  Prober& prober_;
  Case base_;
  std::vector<Group> groups_;
  Shape sizes_;
};

/// Brings the arguments of `changed`, whose inputs differ in shape from `base`'s, into line.
/// Nothing if PyTorch then rejects it.
std::optional<Case> refitted(Prober& prober, const Case& base, Case changed);

/// The most axes that any input has.
int64_t rank_of(const Case& c);
/// The elements of the largest input or result, or of the scores of an attention.
int64_t largest_tensor(const Case& c, const Evaluation& shapes);

/// Each valid way to have one axis fewer: by joining two, which keeps every element, and then, if
/// `may_cut`, by leaving one out.
std::vector<Case> with_lower_rank(Prober& prober, const Case& c, bool may_cut);
/// The case with one more axis, of size 1, as near the front as PyTorch accepts.
std::optional<Case> with_higher_rank(Prober& prober, const Case& c);

}  // namespace opcliff
