#pragma once

#include "catalog/catalog.h"

namespace opcliff {

/// Which operators a hunt is about.
struct Territory {
  /// Globs on operators and subjects' names; none means all.
  std::vector<std::string> patterns;
  /// A shard gets every `shards`-th subject.
  size_t shard = 0, shards = 1;
  /// With gradients, only cases that have some are run.
  Demands demands;
  /// Of a user's model. If there are any, they are the subjects, in place of the catalogue's.
  std::vector<Case> pieces;

  /// "aten::sum" and "sum" mean each of its overloads.
  bool has(const std::string& name) const;
  /// The subjects of this shard, as places among `pieces` or in the catalogue.
  std::vector<size_t> places() const;
  size_t size() const { return places().size(); }
  /// Throws Error if a pattern matches no subject.
  void check() const;
};

}  // namespace opcliff
