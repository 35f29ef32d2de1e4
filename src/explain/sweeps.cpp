// Finds whether the fault of a case with symbolic axes needs them.

#include <algorithm>

#include "explain/probes.h"
#include "graph/sweep.h"

namespace opcliff {

void probe_sweep(Prober& prober, Finding& finding) {
  const Case& c = finding.general;
  const Input& first = *std::ranges::find_if(c.inputs, [](auto& x) { return !x.sweep.empty(); });
  const size_t axis = first.sweep.begin()->first;
  const int64_t converted_at = first.spec.type.shape[axis];
  const int64_t failing = first.sweep.begin()->second.back();
  Experiments experiments(prober, finding, "Size");
  const Case fixed = at_sample(c, samples_of(c) - 1);
  const size_t without = experiments.add(inputs_text(fixed) + ", with no symbolic axis", fixed);
  for (const int64_t size : std::set<int64_t>{1, 2, converted_at + 1, 2 * converted_at, 257}) {
    Case other = sweeping_only(c, samples_of(c) - 1);
    for (Input& input : other.inputs) {
      for (auto& [each, sizes] : input.sweep) sizes[0] = sizes[0] == failing ? size : sizes[0];
    }
    if (size != failing && size != converted_at) experiments.add(inputs_text(other), other);
  }
  experiments.run();
  if (experiments.sign(without) != Sign::passes) return;
  finding.conditions.push_back(
      {Condition::Quantity::symbolic,
       first.name,
       {static_cast<int>(axis) - static_cast<int>(first.spec.type.shape.size())}});
  finding.workarounds.push_back({"Convert the model for each size, with no symbolic axis"});
}

}  // namespace opcliff
