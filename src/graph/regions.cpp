#include "graph/regions.h"

#include <algorithm>

#include "graph/edit.h"

namespace opcliff {
namespace {

/// What a body's parameters are in its first run. Adds the steps that take the first rows.
Args first_operands(const Step& region, const Body& body, std::vector<Step>& steps) {
  if (region.op == kWhileLoop) return region.args;
  if (region.op != kScan && region.op != kMap) return {};
  Args operands = region.op == kScan ? *items_of(region.args.at(0)) : Args();
  for (const Arg& whole : region.op == kScan ? *items_of(region.args.at(1)) : region.args) {
    const std::string& name = body.parameters.at(operands.size());
    steps.push_back({name, "aten::select.int", {whole, int64_t{0}, int64_t{0}}});
    operands.emplace_back(Ref{name});
  }
  return operands;
}

}  // namespace

bool is_mode(const Step& step) {
  return step.op == kAutocast || step.op == kNoGrad || step.op == kEnableGrad;
}

std::vector<const Step*> all_steps(const std::vector<Step>& steps) {
  std::vector<const Step*> all;
  for (const Step& step : steps) {
    all.push_back(&step);
    for (const Body& body : step.bodies)
      std::ranges::copy(all_steps(body.steps), std::back_inserter(all));
  }
  return all;
}

bool has_regions(const Case& c) {
  return std::ranges::any_of(c.steps, [](const Step& step) { return !step.bodies.empty(); });
}

bool uses_autocast(const Case& c) {
  return c.autocast || std::ranges::any_of(all_steps(c.steps), [](const Step* step) {
           return step->op == kAutocast && step->args.at(0).is<Dtype>();
         });
}

Case with_autocast_inside(Case c) {
  if (!c.autocast) return c;
  Step region{unused_name(c, "region"), kAutocast, {*c.autocast}};
  region.bodies.push_back({{}, std::move(c.steps), {c.outputs.begin(), c.outputs.end()}});
  c.outputs = {{region.name}};
  c.steps = {std::move(region)};
  c.autocast.reset();
  return c;
}

std::optional<Case> with_body_inlined(const Case& c, size_t step, size_t body) {
  const Step& region = c.steps.at(step);
  const Body& chosen = region.bodies.at(body);
  const auto at = c.steps.begin() + static_cast<ptrdiff_t>(step);
  Case inlined = c;
  inlined.steps.assign(c.steps.begin(), at);
  const Args operands = first_operands(region, chosen, inlined.steps);
  inlined.steps.insert(inlined.steps.end(), chosen.steps.begin(), chosen.steps.end());
  inlined.steps.insert(inlined.steps.end(), at + 1, c.steps.end());
  const bool several = chosen.outputs.size() > 1;
  const auto whole = std::ranges::find(inlined.outputs, Ref{region.name});
  std::vector<Ref> results;
  for (const Arg& output : chosen.outputs) {
    if (!output.is<Ref>()) return std::nullopt;
    const Ref result{region.name, several ? static_cast<int>(results.size()) : -1};
    redirect(inlined, result, results.emplace_back(*output.get<Ref>()));
  }
  if (several && whole != inlined.outputs.end())
    inlined.outputs.insert(inlined.outputs.erase(whole), results.begin(), results.end());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!operands[i].is<Ref>()) return std::nullopt;
    redirect(inlined, {chosen.parameters.at(i)}, *operands[i].get<Ref>());
  }
  const auto reads_region = [&](const Step& each) {
    return std::ranges::count(refs_of(each), region.name, &Ref::name) > 0;
  };
  if (std::ranges::any_of(inlined.steps, reads_region) ||
      std::ranges::count(inlined.outputs, region.name, &Ref::name) > 0) {
    return std::nullopt;
  }
  return inlined;
}

}  // namespace opcliff
