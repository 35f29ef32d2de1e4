#pragma once

#include <list>

#include "explain/inquiry.h"
#include "hunt/grouping.h"

namespace opcliff {

/// One fault, and the cases that have shown it.
struct Catch {
  /// Its place among the hunt's findings, for good.
  size_t number = 0;
  KnownFault fault;
  /// The reduced case, and the count of all cases.
  Lead reduced;
  /// Null once there is nothing more to find out.
  std::shared_ptr<Inquiry> inquiry;
  /// Those that joined it before its conditions were known, and may yet turn out to be others.
  std::vector<Lead> on_trust;
  /// Other operators whose failures it has taken in.
  std::set<std::string> also_in;
  /// The user has accepted it, so it must not take in a new fault that only resembles it.
  bool accepted = false;
  bool busy = false;
};

/// Sorts a hunt's failures into faults, and says which deserves work next. It runs nothing.
class Casebook {
 public:
  /// Counts the failure towards a known fault, or keeps it to be explained.
  void add(Lead lead);
  /// The most promising lead that is unlike those being worked on, which it then counts among.
  /// Unless `all`, one of the lowest urgency is left waiting.
  std::optional<Lead> take_lead(bool all);
  /// Ends the work on a lead. Gives its new catch, which is busy; or null if `reduced` is nothing,
  /// or a fault that is known.
  Catch* settle_lead(const Lead& lead, std::optional<Lead> reduced, KnownFault fault = {});
  /// A fault that an earlier run has found.
  Catch& add_known(Lead reduced, KnownFault fault);

  /// The most urgent catch that has more to find out, which becomes busy. Conditions come first.
  /// Unless `all`, it is only they, and not for the lowest urgency.
  Catch* take_catch(bool all);
  /// Takes in what is now known of the catch. Gives the numbers of those that it shows to be the
  /// same fault, which are gone.
  std::vector<size_t> revise(Catch& caught, KnownFault fault);

  /// The cases of the known faults that the lead is not, but could be reduced to.
  std::vector<Pattern> regions_to_avoid(const Lead& lead) const;
  /// The failures that no finding accounts for yet.
  std::vector<const Lead*> unexplained() const;

  const std::list<Catch>& catches() const { return catches_; }
  const std::list<Lead>& leads() const { return leads_; }

 private:
  bool join(Lead& lead);
  void absorb_leads(Catch& caught);

  std::list<Catch> catches_;
  std::list<Lead> leads_;
  size_t numbers_ = 0;
  /// The family and the result of each lead being worked on.
  std::multimap<std::string, Result> in_hand_;
  /// How many leads of each subject, and of each family, have been followed.
  std::map<std::string, int> followed_;
};

/// Lower is more urgent: crashes and wrong results on ordinary values; hangs; NaN, empty tensors
/// and dtypes; and last, infinite, huge and denormal values.
int urgency(const Result& result, const Case& c);

}  // namespace opcliff
