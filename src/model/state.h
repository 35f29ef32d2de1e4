#pragma once

#include "model/eager.h"

// A weight that a model writes to, such as a cache, is its state. A backend can compute the new
// state rightly and then forget it, which only a second call shows. The same inputs again may not
// do: writing one token to one place of a cache twice leaves what writing it once does. So other
// inputs are tried in eager mode, until forgetting the first call changes what the second gives.
namespace opcliff {

struct SecondCall {
  /// One for each input that is not a weight; or none, if they are as in the first call.
  std::vector<TensorSpec> inputs;
  /// How they differ from the first call's, such as "pos + 1". Empty if they do not.
  std::string change;
};

struct ModelState {
  /// The inputs and weights that one call writes to, in the order in which they follow its outputs.
  std::vector<std::string> written;
  /// Missing if there is no state, or eager PyTorch rejects every second call that was tried.
  std::optional<SecondCall> second;
  /// The weights that a backend could forget between those calls without it showing.
  std::vector<std::string> untested;
};

/// The model with that call after its first, in memory of its own.
Case with_second_call(Case model, const SecondCall& second);

/// For a runtime that returns no state, which may take several calls to reach a result: the
/// arguments of up to eight. Each is changed from the last as `second` is, unless another change
/// shows more.
std::vector<std::vector<Input>> calls_to_show_state(const Case& model,
                                                    const std::vector<std::string>& state,
                                                    const SecondCall& second,
                                                    const EagerRuns& eager, uint64_t seed);

/// The first of these weights whose loss between two of the calls would leave other state, and yet
/// change no result; or the first of all, if losing them all would change none.
std::optional<std::string> state_that_no_result_shows(const Case& model,
                                                      const std::vector<std::string>& state,
                                                      const std::vector<std::vector<Input>>& calls,
                                                      const EagerRuns& eager);

ModelState find_state(const Case& model, const EagerRuns& eager, uint64_t seed);

}  // namespace opcliff
