#pragma once

#include <unordered_map>

#include "graph/case.h"

namespace opcliff {

/// What each value of a case may depend on, as `ancestors` says. Each question takes a few passes
/// over numbers, as a model's calls have tens of thousands of steps and hundreds of outputs.
class Ancestry {
 public:
  /// A flag for each step, in order; and after those, for each other name.
  using Values = std::vector<bool>;

  explicit Ancestry(const Case& c);

  Values none() const { return Values(operands_.size()); }
  /// Adds the value, and all that it may depend on.
  void add(const std::string& name, Values& values) const;
  bool has(const Values& values, const std::string& name) const;

 private:
  size_t number_of(const std::string& name);
  void add_operands(Values& values) const;

  size_t steps_;
  std::unordered_map<std::string, size_t> numbers_;
  std::vector<std::vector<size_t>> operands_;
  Values may_write_;
  /// The inputs of each storage.
  std::map<std::string, std::vector<size_t>> storages_;
};

}  // namespace opcliff
