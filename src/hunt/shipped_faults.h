#pragma once

#include <mutex>

#include "finding/fault.h"
#include "rule/rule.h"
#include "run/runner.h"

namespace opcliff {

/// A fault of docs/found-faults.md: its lint rule, and the case that shows it.
struct ShippedFault {
  Rule rule;
  std::shared_ptr<const Case> c;
};

/// Tells the faults that opcliff ships from new ones. Safe from any thread.
class ShippedFaults {
 public:
  ShippedFaults(Runner& runner, const Backend& backend, std::vector<ShippedFault> faults);

  /// The id of the fault whose rule the failure meets, and whose own case fails alike on this
  /// backend today; or an empty one. The failure must have been traced.
  std::string recognise(const Failure& failure);
  /// The patterns that have the failure's operators, under conditions that it does not meet. It may
  /// be a new fault, and reducing it into one of these would pass it off as a shipped one.
  std::vector<Pattern> neighbours_of(const Failure& failure) const;
  const ShippedFault& at(const std::string& id) const { return entries_.at(id).fault; }

 private:
  struct Entry {
    ShippedFault fault;
    std::once_flag run;
    Result result;
  };

  bool meets(const Rule& rule, const Failure& failure) const;
  bool has_values(const ValueNeed& need, const Failure& failure, Ref ref) const;

  Runner& runner_;
  const Backend& backend_;
  std::map<std::string, Entry> entries_;
};

}  // namespace opcliff
