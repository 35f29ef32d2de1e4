#pragma once

#include "graph/case.h"
#include "graph/place.h"

// A backend loads a case's steps once, and makes each of its calls. The reference and the oracle
// take the same program unrolled: as one call of all the calls' steps in a row, over the same
// weights, in which each backward pass is a step too. So they need not know of calls, and measure
// how one call's rounding reaches the next.

namespace opcliff {

/// Steps that only an unrolled case has. `kKeep` copies its argument, before a later call can write
/// to it. `kGradients` takes a list of results and a list of inputs, and gives the gradients of
/// those inputs and then of the modules' parameters.
inline constexpr std::string_view kOwnNamespace = "opcliff::";
inline constexpr const char* kKeep = "opcliff::keep";
inline constexpr const char* kGradients = "opcliff::gradients";

inline int calls_of(const Case& c) { return 1 + static_cast<int>(c.later_calls.size()); }

/// Whether it is one forward call, and so the same when it is unrolled.
inline bool is_one_call(const Case& c) { return c.later_calls.empty() && !c.backward; }

/// Whether it is one call of a giant, with a backward pass that sends its rows like gradients.
bool has_giant_gradients(const Case& c);

/// "x" in call 0, and "x@2" in call 1. No name of a user's has that form.
std::string name_in_call(const std::string& name, int call);

/// The inputs of one call, weights too, under their own names.
std::vector<Input> inputs_in_call(const Case& c, int call);

/// The arguments of every call but the first, each under its `name_in_call`.
std::vector<Input> later_inputs(const Case& c);

/// The case with only these of its calls, in this order. There must be at least one.
Case with_calls(const Case& c, const std::vector<int>& calls);

Case without_backward(Case c);
/// The first call by itself, with no backward pass.
Case forward_only(Case c);

/// Calls `visit` on an input, and on what each later call gives in its place.
void for_each_call(Case& c, const std::string& name, const std::function<void(Input&)>& visit);

/// Makes each number that is the same in every call a literal of the steps that read it.
Case with_fixed_numbers_inlined(Case c, uint64_t seed);

/// Whether a number is not the same in every call.
bool varies(const Case& c, const Input& number, uint64_t seed);

/// For each axis of an argument at which its calls differ, the largest size.
std::map<size_t, int64_t> axes_that_vary(const Case& c, const Input& input);

struct Unrolled {
  Case flat;
  /// For each of its outputs. A step with several results has one place for them all.
  std::vector<Place> places;
};

/// Each call gives its results, its gradients, and then the weights in `state` as it has left them.
/// The last call leaves those out, as every case ends in the inputs that it has written to.
Unrolled unroll(const Case& c, const std::vector<std::string>& state = {},
                Upstream upstream = Upstream::contiguous);

/// The place of an input of the unrolled case, after the calls have written to it.
Place place_of_written(const Case& c, const std::string& name);

}  // namespace opcliff
