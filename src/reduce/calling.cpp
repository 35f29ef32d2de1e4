#include "reduce/calling.h"

#include <algorithm>
#include <numeric>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/regions.h"
#include "support/chunk_search.h"

namespace opcliff {
namespace {

std::vector<int> first_calls(int count) {
  std::vector<int> calls(static_cast<size_t>(count));
  std::iota(calls.begin(), calls.end(), 0);
  return calls;
}

/// Adds each region that is `region` with one step fewer in a body.
void add_smaller_regions(const Step& region, std::vector<Step>& smaller) {
  for (size_t which = 0; which < region.bodies.size(); ++which) {
    const std::vector<Step>& steps = region.bodies[which].steps;
    for (size_t place = steps.size(); place-- > 0;) {
      const std::vector<Ref> operands = refs_of(steps[place]);
      Step shorter = region;
      Body& body = shorter.bodies[which];
      body.steps.erase(body.steps.begin() + static_cast<ptrdiff_t>(place));
      // With its definition gone, the step's name is one that `walk` visits.
      bool valid = true;
      walk(shorter, [&](Arg& arg) {
        const auto* ref = arg.get<Ref>();
        if (ref == nullptr || ref->name != steps[place].name) return;
        valid = valid && !operands.empty() && ref->index < 0;
        if (valid) arg = operands[0];
      });
      if (valid) smaller.push_back(std::move(shorter));
      std::vector<Step> inner;
      add_smaller_regions(steps[place], inner);
      for (Step& each : inner)
        smaller.emplace_back(region).bodies[which].steps[place] = std::move(each);
    }
  }
}

}  // namespace

Case with_upstream(Case c, Upstream upstream) {
  if (c.backward) c.backward->upstream = upstream;
  return c;
}

Case without_storage(Case c, const std::string& storage) {
  for (const Input& first : std::vector(c.inputs)) {
    for_each_call(c, first.name, [&](Input& input) {
      if (input.storage == storage) input.storage.clear();
    });
  }
  return c;
}

Case without_changes(Case c, const std::string& input) {
  for (std::vector<Input>& call : c.later_calls)
    std::erase_if(call, [&](const Input& each) { return each.name == input; });
  return c;
}

Case without_call(const Case& c, int call) {
  std::vector<int> calls = first_calls(calls_of(c));
  std::erase(calls, call);
  return with_calls(c, calls);
}

void drop_calls(Reducer& reducer) {
  const Case& c = reducer.best();
  if (c.later_calls.empty()) return;
  const auto& mismatch = reducer.prober().target().mismatch;
  const int wrong = mismatch && mismatch->where.call > 0 ? mismatch->where.call : calls_of(c);
  const int kept = std::min(wrong, calls_of(c));
  std::vector<Case> candidates = {with_calls(c, {kept - 1}), with_calls(c, first_calls(kept))};
  const std::vector<int> all = first_calls(calls_of(c));
  for (ChunkSearch search(all, all.size() / 2); search.next();)
    candidates.push_back(with_calls(c, search.candidate()));
  reducer.offer(std::move(candidates));
}

void drop_gradients(Reducer& reducer) {
  const Case& c = reducer.best();
  if (!c.backward) return;
  std::vector<Case> candidates = {without_backward(c)};
  for (const auto each : {Upstream::contiguous, Upstream::transposed, Upstream::expanded}) {
    if (!has_giant_gradients(c)) candidates.push_back(with_upstream(c, each));
  }
  std::vector<std::string> names;
  for (const Input& input : c.inputs) {
    if (input.differentiated) names.push_back(input.name);
  }
  const auto keep = [&](const std::vector<std::string>& some) {
    for (Input& input : candidates.emplace_back(c).inputs)
      input.differentiated = std::ranges::count(some, input.name) > 0;
  };
  const auto& mismatch = reducer.prober().target().mismatch;
  if (mismatch && !mismatch->where.gradient_of.empty()) keep({mismatch->where.gradient_of});
  for (ChunkSearch search(names, (names.size() + 1) / 2); search.next();) keep(search.candidate());
  reducer.offer(std::move(candidates));
}

void plain_calls(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  if (c.autocast) candidates.emplace_back(c).autocast.reset();
  if (c.compare_strides) candidates.emplace_back(c).compare_strides = false;
  for (int call = 0; call < calls_of(c); ++call) {
    for (const Input& input : call == 0 ? c.inputs : c.later_calls[static_cast<size_t>(call) - 1]) {
      if (!input.storage.empty()) candidates.push_back(without_storage(c, input.storage));
      if (call > 0) candidates.push_back(without_changes(c, input.name));
    }
  }
  if (std::ranges::any_of(c.inputs, &Input::number))
    candidates.push_back(with_fixed_numbers_inlined(c, reducer.prober().seed()));
  reducer.offer(std::move(candidates));
}

void inline_regions(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (size_t step = 0; step < c.steps.size(); ++step) {
    for (size_t body = c.steps[step].bodies.size(); body-- > 0;) {
      if (auto inlined = with_body_inlined(c, step, body))
        candidates.push_back(pruned(std::move(*inlined)));
    }
  }
  reducer.offer(std::move(candidates));
}

void shrink_bodies(Reducer& reducer) {
  const Case& c = reducer.best();
  std::vector<Case> candidates;
  for (size_t step = 0; step < c.steps.size(); ++step) {
    std::vector<Step> smaller;
    add_smaller_regions(c.steps[step], smaller);
    for (Step& each : smaller) {
      Case shorter = c;
      shorter.steps[step] = std::move(each);
      candidates.push_back(pruned(std::move(shorter)));
    }
  }
  reducer.offer(std::move(candidates));
}

}  // namespace opcliff
