#include "run/pack_outputs.h"

#include <algorithm>

namespace opcliff {
namespace {

size_t results_in(const Evaluation& eager) {
  return eager.outputs.size() - eager.differentiated.size();
}

template <class T>
std::vector<T> picked(const std::vector<T>& all, std::span<const size_t> places) {
  std::vector<T> some;
  for (const size_t place : places) {
    if (place < all.size()) some.push_back(all[place]);
  }
  return some;
}

}  // namespace

BackwardJob backward_of_pack(std::span<const Prepared* const> cases) {
  if (!cases[0]->task.c->backward) return {};
  BackwardJob backward{.layouts = cases[0]->upstreams};
  for (size_t i = 0; i < cases.size(); ++i) {
    const Evaluation& eager = cases[i]->evaluations[0];
    for (const std::string& name : eager.differentiated)
      backward.of.push_back(pack_prefix(i) + name);
    for (size_t seed = 0; seed < results_in(eager); ++seed)
      backward.seeds.push_back(static_cast<int>(seed));
  }
  return backward;
}

std::optional<std::vector<Execution>> shares_of(std::span<const Prepared* const> cases,
                                                const Execution& execution) {
  size_t results = 0;
  size_t total = 0;
  for (const Prepared* prepared : cases) {
    results += results_in(prepared->evaluations[0]);
    total += prepared->evaluations[0].outputs.size();
  }
  const auto is_complete = [&](const auto& outputs) { return outputs.size() == total; };
  if (execution.failure || !execution.clobbered.empty() ||
      !std::ranges::all_of(execution.outputs, is_complete) ||
      !(execution.on_device.empty() || execution.on_device.size() == results)) {
    return std::nullopt;
  }
  std::vector<Execution> shares;
  size_t next_result = 0;
  size_t next_gradient = results;
  for (const Prepared* prepared : cases) {
    const Evaluation& eager = prepared->evaluations[0];
    std::vector<size_t> places;
    for (size_t i = 0; i < eager.outputs.size(); ++i)
      places.push_back(i < results_in(eager) ? next_result++ : next_gradient++);
    const std::string prefix = pack_prefix(shares.size());
    Execution& share = shares.emplace_back(Execution{.took_float32 = execution.took_float32});
    share.on_device = picked(execution.on_device, places);
    share.reached = picked(execution.reached, places);
    for (const auto& outputs : execution.outputs) share.outputs.push_back(picked(outputs, places));
    for (const Views& all : execution.views) {
      Views& own = share.views.emplace_back(Views{picked(all.outputs, places)});
      for (const auto& [name, view] : eager.views.arguments)
        own.arguments[name] = all.arguments.at(prefix + name);
    }
  }
  return shares;
}

}  // namespace opcliff
