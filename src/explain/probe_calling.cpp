// Finds what a fault needs of the way in which its program is called and put together.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "explain/probes.h"
#include "graph/calls.h"
#include "graph/regions.h"
#include "reduce/calling.h"
#include "space/kernel_space.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// Conditions that hold if all of their variants pass.
class Needs {
 public:
  Needs(Prober& prober, Finding& finding)
      : finding_(finding), experiments_(prober, finding, "Program") {}

  void propose(Condition condition) { needs_.push_back({std::move(condition)}); }

  /// A variant that lacks what was last proposed.
  void without(std::string change, std::optional<Case> variant) {
    needs_.back().variants.push_back(experiments_.add(std::move(change), std::move(variant)));
  }

  void settle() {
    experiments_.run();
    for (auto& [condition, variants] : needs_) {
      const auto count = [&, &own = variants](Sign sign) {
        return std::ranges::count_if(own,
                                     [&](size_t each) { return experiments_.sign(each) == sign; });
      };
      if (count(Sign::passes) > 0 && count(Sign::fails) == 0)
        finding_.conditions.push_back(std::move(condition));
    }
  }

 private:
  struct Need {
    Condition condition;
    std::vector<size_t> variants;
  };
  Finding& finding_;
  Experiments experiments_;
  std::vector<Need> needs_;
};

void propose_calls(Needs& needs, const Case& c) {
  const int calls = calls_of(c);
  if (calls == 1) return;
  needs.propose({.quantity = Condition::Quantity::calls,
                 .values = {std::to_string(calls)},
                 .passes_with = {plural(calls - 1, "call")}});
  needs.without("without the last call", without_call(c, calls - 1));
  needs.without("without the first call", without_call(c, 0));
  std::set<std::string> changed;
  for (const std::vector<Input>& call : c.later_calls) {
    for (const Input& input : call) {
      if (!changed.insert(input.name).second) continue;
      needs.propose({Condition::Quantity::changes, input.name});
      needs.without(input.name + " the same in every call", without_changes(c, input.name));
    }
  }
}

void propose_storages(Needs& needs, const Case& c) {
  std::map<std::string, std::vector<std::string>> members;
  for (int call = 0; call < calls_of(c); ++call) {
    for (const Input& input : inputs_in_call(c, call)) {
      if (!input.storage.empty() && std::ranges::count(members[input.storage], input.name) == 0)
        members[input.storage].push_back(input.name);
    }
  }
  for (const auto& [storage, names] : members) {
    needs.propose({.quantity = Condition::Quantity::shared_memory,
                   .of = names[0],
                   .values = {names.begin() + 1, names.end()}});
    needs.without(join(names, ", ") + " in separate memory", without_storage(c, storage));
  }
}

void propose_regions(Needs& needs, const Case& c) {
  for (size_t i = 0; i < c.steps.size(); ++i) {
    const Step& step = c.steps[i];
    if (step.bodies.empty()) continue;
    needs.propose({.quantity = Condition::Quantity::region, .of = step.name, .values = {step.op}});
    for (size_t body = 0; body < step.bodies.size(); ++body) {
      needs.without(fmt::format("body {} of {} in its place", body + 1, step.op),
                    with_body_inlined(c, i, body));
    }
  }
}

void probe_upstream(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  if (!c.backward || c.backward->upstream == Upstream::contiguous || has_giant_gradients(c)) return;
  constexpr std::array kLayouts = {Upstream::contiguous, Upstream::transposed, Upstream::expanded};
  Experiments experiments(prober, finding, "Program");
  for (const Upstream each : kLayouts)
    experiments.add(fmt::format("{} upstream gradients", name(each)), with_upstream(c, each));
  experiments.run();
  Condition condition{.quantity = Condition::Quantity::layout, .name = kUpstream};
  for (size_t i = 0; i < kLayouts.size(); ++i) {
    if (experiments.sign(i) == Sign::fails) condition.values.emplace_back(name(kLayouts[i]));
    if (experiments.sign(i) == Sign::passes) condition.passes_with.emplace_back(name(kLayouts[i]));
  }
  if (!condition.values.empty() && !condition.passes_with.empty())
    finding.conditions.push_back(std::move(condition));
}

/// A kernel's backward pass may go wrong only where it can skip the gradients of other inputs.
void probe_other_gradients(Prober& prober, Finding& finding) {
  const auto needed =
      std::ranges::find(finding.conditions, Condition::Quantity::gradient, &Condition::quantity);
  if (!prober.backend().space || needed == finding.conditions.end() || is_giant(finding.general))
    return;
  Case all = finding.general;
  std::vector<std::string> others;
  for (Input& input : all.inputs) {
    const Input* usual = find_input(prober.backend().space->example, input.name);
    if (input.differentiated || usual == nullptr || !usual->differentiated) continue;
    input.differentiated = true;
    others.push_back(input.name);
  }
  if (others.empty()) return;
  Experiments experiments(prober, finding, "Program");
  experiments.add("with the gradient of " + join(others, " and "), std::move(all));
  experiments.run();
  if (experiments.sign(0) == Sign::passes) needed->values = std::move(others);
}

}  // namespace

void probe_calling(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  Needs needs(prober, finding);
  if (c.backward) {
    const auto& mismatch = finding.result.mismatch;
    needs.propose({Condition::Quantity::gradient, mismatch ? mismatch->where.gradient_of : ""});
    needs.without("no backward pass", without_backward(c));
  }
  propose_calls(needs, c);
  propose_storages(needs, c);
  if (c.autocast) {
    needs.propose(
        {.quantity = Condition::Quantity::autocast, .values = {std::string(name(*c.autocast))}});
    Case plain = c;
    plain.autocast.reset();
    needs.without("no autocast around the call", std::move(plain));
  }
  propose_regions(needs, c);
  needs.settle();
  probe_other_gradients(prober, finding);
  probe_upstream(prober, finding);
}

}  // namespace opcliff
