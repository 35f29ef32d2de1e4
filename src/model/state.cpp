#include "model/state.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "oracle/scan.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

using Weights = std::map<std::string, Tensor>;

Tensor with_each(const Tensor& from, const std::function<void(std::vector<double>&)>& change) {
  const Tensor made(from.dtype(), from.shape());
  std::vector<double> values = parts_as_doubles(from);
  if (!values.empty()) change(values);
  made.parts().write(0, values);
  return made;
}

Tensor shifted(const Tensor& from, double by) {
  return with_each(from, [&](std::vector<double>& values) {
    for (double& value : values) value += by;
  });
}

/// Other values of the same signs, and no larger, so that they stay in the model's domain.
Tensor halved_and_rotated(const Tensor& from) {
  return with_each(from, [](std::vector<double>& values) {
    std::ranges::rotate(values, values.begin() + 1);
    for (double& value : values) value /= 2;
  });
}

/// How far integers must move to be clear of where they are, as the next positions of a sequence.
double span_of(const Tensor& integers) {
  double span = 1;
  with_each(integers, [&](std::vector<double>& values) {
    span += std::ranges::max(values) - std::ranges::min(values);
  });
  return span;
}

/// The same inputs; other floats; and those with one integer input moved, or all of them.
std::vector<SecondCall> second_calls(const Case& model, uint64_t seed) {
  SecondCall varied;
  for (const Input& input : model.inputs) {
    if (!input.spec.constant) varied.inputs.push_back(input.spec);
  }
  std::vector<SecondCall> calls = {varied};
  std::vector<std::tuple<size_t, std::string, Tensor>> integers;
  size_t place = 0;
  for (const Input& input : model.inputs) {
    if (input.spec.constant) continue;
    const Tensor values = input_values(input, seed);
    calls[0].inputs[place].fill = Given{values};
    varied.inputs[place].fill =
        Given{is_inexact(values.dtype()) && !input.number ? halved_and_rotated(values) : values};
    if (is_inexact(values.dtype())) varied.change = "other floats";
    if (is_integer(values.dtype())) integers.emplace_back(place, input.name, values);
    ++place;
  }
  if (!varied.change.empty()) calls.push_back(varied);
  const auto move = [](SecondCall& call, const auto& integer, double by) {
    const auto& [at, name, values] = integer;
    call.inputs[at].fill = Given{shifted(values, by)};
    call.change += fmt::format("{}{} {} {:.0f}", call.change.empty() ? "" : " and ", name,
                               by < 0 ? '-' : '+', std::fabs(by));
  };
  SecondCall all = varied;
  // Positions most often come last among a model's inputs.
  for (auto each = integers.rbegin(); each != integers.rend(); ++each) {
    const double span = span_of(std::get<Tensor>(*each));
    if (span > 1) move(calls.emplace_back(varied), *each, span);
    for (const double by : {1, -1}) move(calls.emplace_back(varied), *each, by);
    move(all, *each, 1);
  }
  if (integers.size() > 1) calls.push_back(std::move(all));
  return calls;
}

/// The weights that a run wrote to, as it left them.
Weights state_after(const Case& model, const Evaluation& run) {
  Weights state;
  size_t place = run.outputs.size() - run.mutated.size();
  for (const std::string& name : run.mutated) {
    if (find_input(model, name)->spec.constant) state.emplace(name, run.outputs[place]);
    ++place;
  }
  return state;
}

class StateProbe {
 public:
  StateProbe(const Case& model, const EagerRuns& eager, Weights after_first)
      : model_(model), eager_(eager), after_first_(std::move(after_first)) {}

  /// The weights whose loss the call would not show. Nothing if it is no valid call.
  std::optional<std::set<std::string>> hidden_by(const SecondCall& call) const {
    const auto kept = run(call, after_first_);
    if (!kept) return std::nullopt;
    const auto lost = run(call, {});
    const Weights with = state_after(model_, *kept);
    const Weights without = lost ? state_after(model_, *lost) : Weights();
    std::set<std::string> hidden;
    for (const auto& [name, values] : with) {
      if (without.contains(name) && same_bits(values, without.at(name))) hidden.insert(name);
    }
    return hidden;
  }

  /// Of weights that the call leaves the same whether or not they were kept: those that it reads
  /// all the same, and whose loss changes none of its other results.
  std::vector<std::string> untested(const SecondCall& call,
                                    const std::set<std::string>& hidden) const {
    std::vector<std::string> names;
    const auto kept = hidden.empty() ? std::nullopt : run(call, after_first_);
    if (!kept) return {hidden.begin(), hidden.end()};
    const auto changes_nothing = [&](const Weights& state) {
      const auto other = run(call, state);
      return other && std::ranges::equal(other->outputs, kept->outputs, same_bits);
    };
    for (const std::string& name : hidden) {
      Weights state = after_first_;
      state.erase(name);
      if (!changes_nothing(state)) continue;
      state.emplace(name, with_each(after_first_.at(name), [](std::vector<double>& values) {
                      for (double& value : values) value = value == 0 ? 1 : 0;
                    }));
      if (!changes_nothing(state)) names.push_back(name);
    }
    return names;
  }

 private:
  /// One call, with these weights in place of the model's own.
  std::optional<Evaluation> run(const SecondCall& call, const Weights& state) const {
    Case c = model_;
    size_t next = 0;
    for (Input& input : c.inputs) {
      if (!input.spec.constant) input.spec = call.inputs[next++];
      if (state.contains(input.name)) input.spec.fill = Given{state.at(input.name)};
    }
    return eager_.evaluate(c);
  }

  const Case& model_;
  const EagerRuns& eager_;
  Weights after_first_;
};

/// By more than a backend's rounding could hide. Attention over copies of one key, for example,
/// gives what that key alone does, in all but the last bits.
bool differs_plainly(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || !is_inexact(a.dtype())) return !same_bits(a, b);
  const std::vector<double> kept = parts_as_doubles(b);
  double size = 0;
  for (const double each : kept) size = std::max(size, std::isfinite(each) ? std::fabs(each) : 0);
  const double rounding = size * std::max(0x1p-12, 16 * epsilon(real_dtype(a.dtype())));
  return !std::ranges::equal(parts_as_doubles(a), kept,
                             [&](double x, double y) { return is_close(x, y, {0, rounding}); });
}

/// A model's calls as eager PyTorch makes them, with its state after each.
class CallHistory {
 public:
  CallHistory(Case calls, const std::vector<std::string>& state, const EagerRuns& eager)
      : calls_(std::move(calls)), state_(state), eager_(eager) {
    const Case flat = unroll(calls_, state).flat;
    kept_ = eager.evaluate(flat);
    if (kept_) at_the_end_ = state_after(flat, *kept_);
  }

  /// Whether putting the weight back before a call changes the state at the end, and never a
  /// result.
  bool hides_loss_of(const std::string& name) const {
    bool matters = !kept_;
    std::vector<int> rest;
    for (int call = calls_of(calls_) - 1; kept_ && call > 0; --call) {
      rest.insert(rest.begin(), call);
      Case lost = unroll(with_calls(calls_, rest)).flat;
      for (size_t i = 0; i < state_.size(); ++i) {
        if (state_[i] == name) continue;
        find_input(lost, state_[i])->spec.fill =
            Given{kept_->outputs.at(start_of(call - 1) + calls_.outputs.size() + i)};
      }
      const auto run = eager_.evaluate(lost);
      if (!run || !has_kept_results(*run, rest)) return false;
      matters = matters ||
                !std::ranges::equal(state_after(lost, *run), at_the_end_, same_bits,
                                    &Weights::value_type::second, &Weights::value_type::second);
    }
    return matters;
  }

  /// Whether each call gives the same by itself. Losses may cancel, as a sum's and its count's do.
  bool hides_loss_of_all() const {
    for (int call = 1; kept_ && call < calls_of(calls_); ++call) {
      const auto alone = eager_.evaluate(with_calls(calls_, {call}));
      if (!alone || !has_kept_results(*alone, {call})) return false;
    }
    return true;
  }

 private:
  size_t start_of(int call) const {
    return static_cast<size_t>(call) * (calls_.outputs.size() + state_.size());
  }

  bool has_kept_results(const Evaluation& run, const std::vector<int>& calls) const {
    size_t next = 0;
    for (const int call : calls) {
      for (size_t i = 0; i < calls_.outputs.size(); ++i) {
        if (differs_plainly(run.outputs.at(next++), kept_->outputs.at(start_of(call) + i)))
          return false;
      }
    }
    return true;
  }

  const Case calls_;
  const std::vector<std::string>& state_;
  const EagerRuns& eager_;
  std::optional<Evaluation> kept_;
  Weights at_the_end_;
};

}  // namespace

Case with_second_call(Case model, const SecondCall& second) {
  std::vector<Input>& call = model.later_calls.emplace_back();
  for (Input input : model.inputs) {
    if (input.spec.constant) continue;
    if (call.size() < second.inputs.size()) input.spec = second.inputs[call.size()];
    if (!input.storage.empty()) input.storage += "_again";
    call.push_back(std::move(input));
  }
  return model;
}

namespace {

/// The first call's arguments, and those of up to seven more, each changed from the last as
/// `second` is.
std::vector<std::vector<Input>> run_of_calls(const Case& model, const SecondCall& second,
                                             const EagerRuns& eager, uint64_t seed) {
  constexpr size_t kCallsOfAFile = 8;
  std::vector<std::vector<Input>> calls = {model.inputs};
  std::erase_if(calls[0], [](const Input& each) { return each.spec.constant; });
  Case all = model;
  for (Case last = model; calls.size() < kCallsOfAFile;) {
    const std::vector<SecondCall> changes = second_calls(last, seed);
    const auto next = std::ranges::find(changes, second.change, &SecondCall::change);
    if (next == changes.end()) break;
    std::vector<Input> call = with_second_call(last, *next).later_calls.back();
    all.later_calls.push_back(call);
    if (!eager.evaluate(unroll(all).flat)) break;
    for (const Input& each : call) *find_input(last, each.name) = each;
    calls.push_back(std::move(call));
  }
  return calls;
}

}  // namespace

std::vector<std::vector<Input>> calls_to_show_state(const Case& model,
                                                    const std::vector<std::string>& state,
                                                    const SecondCall& second,
                                                    const EagerRuns& eager, uint64_t seed) {
  auto usual = run_of_calls(model, second, eager, seed);
  if (!state_that_no_result_shows(model, state, usual, eager)) return usual;
  for (const SecondCall& other : second_calls(model, seed)) {
    if (other.change == second.change) continue;
    auto calls = run_of_calls(model, other, eager, seed);
    if (!state_that_no_result_shows(model, state, calls, eager)) return calls;
  }
  return usual;
}

std::optional<std::string> state_that_no_result_shows(const Case& model,
                                                      const std::vector<std::string>& state,
                                                      const std::vector<std::vector<Input>>& calls,
                                                      const EagerRuns& eager) {
  if (calls.size() < 2) return state.at(0);
  Case all = model;
  all.later_calls.assign(calls.begin() + 1, calls.end());
  const CallHistory history(std::move(all), state, eager);
  if (history.hides_loss_of_all()) return state.at(0);
  for (const std::string& name : state) {
    if (history.hides_loss_of(name)) return name;
  }
  return std::nullopt;
}

ModelState find_state(const Case& model, const EagerRuns& eager, uint64_t seed) {
  const auto first = eager.evaluate(model);
  if (!first) return {};
  ModelState state{first->mutated};
  const Weights after_first = state_after(model, *first);
  if (after_first.empty()) return state;
  const StateProbe probe(model, eager, after_first);
  std::set<std::string> hidden;
  for (const auto& [name, values] : after_first) hidden.insert(name);
  for (SecondCall& call : second_calls(model, seed)) {
    auto left = probe.hidden_by(call);
    if (!left) continue;
    std::erase_if(*left, [&](const std::string& name) { return !after_first.contains(name); });
    if (state.second && left->size() >= hidden.size()) continue;
    state.second = std::move(call);
    hidden = std::move(*left);
    if (hidden.empty()) break;
  }
  state.untested = state.second ? probe.untested(*state.second, hidden)
                                : std::vector(hidden.begin(), hidden.end());
  return state;
}

}  // namespace opcliff
