#include "hunt/casebook.h"

#include <algorithm>

#include "explain/signature.h"
#include "known/values.h"

namespace opcliff {
namespace {

constexpr int kLeastUrgent = 4;

bool is_case_of(const Catch& caught, const Lead& lead) {
  return is_instance(caught.fault, lead) ||
         (!caught.accepted && is_akin(caught.fault, caught.reduced, lead));
}

/// Notes the operator of a one-step case, if it is another than the fault's own.
void note_operator(Catch& caught, const Lead& lead) {
  if (lead.graph.steps.size() != 1) return;
  const std::string op = stem(lead.graph.steps[0]);
  const auto is_own = [&](const Step& step) { return stem(step) == op; };
  if (std::ranges::none_of(caught.fault.reduced.steps, is_own)) caught.also_in.insert(op);
}

bool takes_in(Catch& caught, Lead& lead) {
  if (!is_case_of(caught, lead)) return false;
  caught.reduced.cases += lead.cases;
  note_operator(caught, lead);
  if (!caught.fault.bounded) caught.on_trust.push_back(std::move(lead));
  return true;
}

}  // namespace

int urgency(const Result& result, const Case& c) {
  if (result.verdict == Verdict::crash) return 0;
  if (result.verdict == Verdict::hang) return 2;
  int level = result.mismatch && result.mismatch->kind != Mismatch::Kind::dtype ? 1 : 3;
  for (const Input& input : c.inputs) {
    if (numel(input.spec.type.shape) == 0) level = std::max(level, 3);
    for (const std::string& each : extreme_classes(input)) {
      level =
          std::max(level, each == "nan" || is_integer(input.spec.type.dtype) ? 3 : kLeastUrgent);
    }
  }
  return level;
}

bool Casebook::join(Lead& lead) {
  for (const bool bounded : {true, false}) {
    for (Catch& caught : catches_) {
      if (caught.fault.bounded == bounded && takes_in(caught, lead)) return true;
    }
  }
  return false;
}

void Casebook::add(Lead lead) {
  if (!join(lead)) leads_.push_back(std::move(lead));
}

void Casebook::absorb_leads(Catch& caught) {
  for (auto lead = leads_.begin(); lead != leads_.end();) {
    lead = takes_in(caught, *lead) ? leads_.erase(lead) : std::next(lead);
  }
}

std::optional<Lead> Casebook::take_lead(bool all) {
  auto best = leads_.end();
  std::pair<int, int64_t> least;
  for (auto lead = leads_.begin(); lead != leads_.end(); ++lead) {
    const bool taken = std::ranges::any_of(in_hand_, [&](const auto& other) {
      return other.first == lead->family ||
             (lead->result.verdict == Verdict::crash && same_fault(other.second, lead->result));
    });
    const int level = urgency(lead->result, *lead->c);
    if (taken || (level == kLeastUrgent && !all)) continue;
    // A chain mostly fails through one operator, whose own case is quicker to explain.
    const int chained = std::min(static_cast<int>(lead->graph.steps.size()) - 1, 2);
    const std::pair cost(
        2 * followed_[lead->subject] + followed_[lead->family] / 2 + chained + 2 * level,
        input_bytes(*lead->c));
    if (best == leads_.end() || cost < least) std::tie(best, least) = std::pair(lead, cost);
  }
  if (best == leads_.end()) return std::nullopt;
  Lead lead = std::move(*best);
  leads_.erase(best);
  ++followed_[lead.subject];
  ++followed_[lead.family];
  in_hand_.emplace(lead.family, lead.result);
  return lead;
}

Catch* Casebook::settle_lead(const Lead& lead, std::optional<Lead> reduced, KnownFault fault) {
  in_hand_.erase(in_hand_.find(lead.family));
  if (!reduced || join(*reduced)) return nullptr;
  Catch& caught = add_known(std::move(*reduced), std::move(fault));
  caught.busy = true;
  return &caught;
}

Catch& Casebook::add_known(Lead reduced, KnownFault fault) {
  Catch& caught = catches_.emplace_back(Catch{numbers_++, std::move(fault), std::move(reduced)});
  absorb_leads(caught);
  return caught;
}

Catch* Casebook::take_catch(bool all) {
  Catch* best = nullptr;
  const auto cost = [](const Catch& caught) {
    return std::tuple(caught.fault.bounded, input_bytes(caught.fault.reduced) > 1 << 23,
                      urgency(caught.fault.result, caught.fault.reduced), -caught.reduced.cases);
  };
  for (Catch& caught : catches_) {
    // An accepted fault is studied only to tell whether what it has taken on trust is its own.
    if (!caught.inquiry || caught.busy || (caught.accepted && caught.on_trust.empty()) ||
        (!all && (caught.fault.bounded || std::get<2>(cost(caught)) == kLeastUrgent)))
      continue;
    if (best == nullptr || cost(caught) < cost(*best)) best = &caught;
  }
  if (best != nullptr) best->busy = true;
  return best;
}

std::vector<Pattern> Casebook::regions_to_avoid(const Lead& lead) const {
  std::vector<Pattern> regions;
  for (const Catch& caught : catches_) {
    if (auto region = region_to_avoid(caught.fault, lead)) regions.push_back(std::move(*region));
  }
  return regions;
}

std::vector<const Lead*> Casebook::unexplained() const {
  std::vector<const Lead*> waiting;
  for (const Lead& lead : leads_) waiting.push_back(&lead);
  for (const Catch& caught : catches_) {
    if (!caught.accepted) continue;
    for (const Lead& lead : caught.on_trust) waiting.push_back(&lead);
  }
  return waiting;
}

std::vector<size_t> Casebook::revise(Catch& caught, KnownFault fault) {
  caught.fault = std::move(fault);
  if (!caught.fault.bounded) return {};
  if (!caught.on_trust.empty()) caught.also_in.clear();
  for (Lead& lead : std::exchange(caught.on_trust, {})) {
    caught.reduced.cases -= lead.cases;
    add(std::move(lead));
  }
  absorb_leads(caught);
  std::vector<size_t> merged;
  std::vector<Lead> loose;
  catches_.remove_if([&](Catch& other) {
    if (&other == &caught || other.busy || other.accepted || !is_case_of(caught, other.reduced))
      return false;
    note_operator(caught, other.reduced);
    if (other.fault.bounded) caught.also_in.merge(other.also_in);
    merged.push_back(other.number);
    caught.reduced.cases += other.reduced.cases;
    for (Lead& lead : other.on_trust) {
      caught.reduced.cases -= lead.cases;
      loose.push_back(std::move(lead));
    }
    return true;
  });
  for (Lead& lead : loose) add(std::move(lead));
  return merged;
}

}  // namespace opcliff
