#pragma once

#include "reduce/prober.h"
#include "support/random.h"

namespace opcliff {

/// Eager PyTorch may take such a step with sizes or numbers that do not fit, and then reads out of
/// bounds or draws at random. So its accepting a changed one does not show that to be valid.
bool trusts_its_caller(const Step& step);

/// Whether the parameter is a number or a list of them, with a documented range beside this dtype.
bool has_a_range(const std::string& parameter, const Arg& own, Dtype dtype);
/// A value from that range, which is small if it is whole.
Arg nearby_value(const std::string& parameter, const Arg& own, Dtype dtype, Random& random);

/// By its position if the step gives that, and else by its name.
void set_argument(Step& step, size_t position, const std::string& parameter, Arg value);

/// The case with each other value of each number that its step `out` takes, one at a time, as far
/// as eager PyTorch accepts them. If there are very many, `random` picks some. Each id ends with
/// its change, such as "+alpha=0.25".
std::vector<Case> with_other_parameters(Prober& prober, const Case& c, Random& random);

}  // namespace opcliff
