#pragma once

#include "catalog/catalog.h"
#include "catalog/edges.h"

// A tangle is a small random graph of a few kinds of operator, in which much coincides: see
// catalog/echoes.h. It reaches the patterns that no table lists.
namespace opcliff::catalog {

class Tangles {
 public:
  explicit Tangles(const std::vector<Entry>& entries);

  /// Of any kinds.
  Case any(uint64_t seed) const;
  /// Of these stages in about this order, or of others of their kinds. Nothing if this draw finds
  /// none.
  std::optional<Case> like(std::vector<Plan::Stage> stages, uint64_t seed) const;
  /// Every operator that a tangle may have.
  std::vector<const Entry*> entries() const;

 private:
  /// In the order of their table.
  std::vector<Plan::Stage> kinds_;
};

}  // namespace opcliff::catalog
