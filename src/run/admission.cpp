#include "run/admission.h"

#include <fmt/format.h>

#include "graph/calls.h"
#include "graph/kernel_step.h"
#include "graph/regions.h"
#include "space/kernel_space.h"

namespace opcliff {

std::optional<Outcome> misfit_of(const Backend& backend, const Case& c) {
  const Case given = c.original ? as_given(c) : Case();
  const Case& shown = c.original ? given : c;
  if (tests_a_kernel(shown) != backend.runs_kernels) {
    return Outcome{
        Verdict::skipped, Stage::exporting,
        backend.runs_kernels
            ? "this backend takes only the cases of `opcliff kernel`"
            : "opcliff runs a kernel only on kernel_cpu_fp32, kernel_cuda_fp32 and their kin"};
  }
  if (backend.space == nullptr || backend.space->has(shown)) return std::nullopt;
  return Outcome{Verdict::invalid, Stage::exporting, "it is not among the kernel's valid inputs"};
}

std::optional<Outcome> refusal_of(const Backend& backend, const Case& c, uint64_t seed) {
  const auto refuse = [](Verdict verdict, std::string why) {
    return Outcome{verdict, Stage::exporting, std::move(why)};
  };
  if (c.backward && !backend.has_autograd)
    return refuse(Verdict::unsupported, backend.title + " has no autograd, so gives no gradients");
  if (backend.accelerator && !backend.exports && uses_autocast(as_given(c))) {
    return refuse(Verdict::skipped,
                  "opcliff's reference runs on the CPU, where autocast has other "
                  "rules than on this device");
  }
  for (const Input& input : c.inputs) {
    if (!backend.exports || !input.number || !varies(c, input, seed)) continue;
    if (!is_integer(input.spec.type.dtype)) {
      return refuse(
          Verdict::unsupported,
          fmt::format("torch.export fixes {} at its first value; pass a tensor", input.name));
    }
    if (!backend.takes_integers) {
      return refuse(Verdict::skipped,
                    fmt::format("opcliff's adapter for this backend passes only tensors, and the "
                                "integer {} changes between calls; pass a tensor",
                                input.name));
    }
  }
  return std::nullopt;
}

}  // namespace opcliff
