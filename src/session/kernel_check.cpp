#include "session/kernel_check.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/kernel_step.h"
#include "kernel/learning.h"
#include "support/error.h"
#include "support/text.h"
#include "worker/kernel_file.h"

namespace opcliff {
namespace {

/// Of the budget, for any one case.
constexpr double kShareOfACase = 1.0 / 15;
/// A giant case takes a processor about a minute.
constexpr double kSecondsForGiants = 300;

Case with_scratch_space(Case example, const std::vector<std::string>& names) {
  std::vector<std::string> known = {"upstream"};
  for (const Input& input : example.inputs) known.push_back(input.name);
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) > 0) continue;
    throw Error(fmt::format("--may-overwrite takes any of {}; not \"{}\"{}", join(known, ", "),
                            name, did_you_mean(name, known)));
  }
  if (names.empty()) return example;
  return with_kernel_setting(std::move(example), kMayOverwrite, Args(names.begin(), names.end()));
}

/// A parameter of the kernel's own would share the facet's name, so that kernel is left to time.
bool is_tuned(const KernelFile& file) {
  return file.configurations > 1 && !place_of_parameter(file.example, kConfiguration);
}

std::vector<std::string> remarks_on(const KernelFile& file, const Backend& backend) {
  std::vector<std::string> remarks;
  if (kernel_setting(file.example, kOpaque) != nullptr) {
    remarks.emplace_back(
        "the reference's operators cannot be followed, so its noise is measured from outside");
  }
  if (backend.precision == "tf32")
    remarks.emplace_back("the kernel's float32 products round as TF32 does, and are held to that");
  if (is_tuned(file)) {
    remarks.push_back(fmt::format(
        "any Triton autotuner took the configuration of that number, untimed; they have up to {}",
        file.configurations));
  }
  if (!file.unshared.empty()) {
    remarks.push_back("not compared: the gradients of, and writes to, the weights " +
                      one_line(join(file.unshared, ", "), 200));
  }
  return remarks;
}

}  // namespace

OpenedKernel open_kernel(Session& session, const KernelOptions& options, const Say& say) {
  say("loading the kernel");
  // A library of kernels takes many seconds to import, and each worker must do that.
  session.pool().start_all(session.installation.python, nullptr);
  const KernelFile file =
      read_kernel(session.pool(), session.installation.python, options.path, options.device);
  const auto backend_for = [&](std::string_view precision) {
    return session.registry.resolve(fmt::format("kernel_{}_{}", file.device, precision));
  };
  // Most kernels compute in float32 whatever they are given.
  const auto is_wide = [](const Input& each) {
    return is_inexact(each.spec.type.dtype) && real_dtype(each.spec.type.dtype) == Dtype::float64;
  };
  const Backend backend =
      backend_for(std::ranges::any_of(file.example.inputs, is_wide) ? "fp64" : "fp32");
  session.pool().start_all(backend.python, &backend);
  say("learning which inputs are valid");
  KernelOrder order{with_scratch_space(file.example, options.may_overwrite), file.assumptions,
                    kShareOfACase * options.budget_seconds,
                    options.budget_seconds >= kSecondsForGiants};
  order.assumptions.insert(order.assumptions.end(), options.assumptions.begin(),
                           options.assumptions.end());
  order.uniform_weights = file.uniform;
  if (is_tuned(file)) {
    order.configurations = file.configurations;
    order.example = with_kernel_setting(std::move(order.example), kConfiguration, int64_t{1});
  }
  order.example = with_demands(std::move(order.example), options.demands);
  if (options.demands.gradients) {
    order.example.backward = {.chosen = true};
    for (Input& input : order.example.inputs)
      input.differentiated = is_inexact(input.spec.type.dtype);
  }
  if (file.device == "cuda" && backend.precision == "fp32") order.tf32 = backend_for("tf32");
  OpenedKernel opened{learn_kernel(session.runner, backend, order)};
  opened.remarks = remarks_on(file, opened.backend);
  return opened;
}

}  // namespace opcliff
