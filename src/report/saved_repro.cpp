#include "report/saved_repro.h"

#include <fmt/format.h>

#include <cmath>

#include "graph/calls.h"
#include "graph/sweep.h"
#include "support/text.h"
#include "tensor/npy.h"

namespace opcliff {
namespace {

/// What a tracker takes as an attachment.
constexpr int64_t kMostAttachedBytes = 20 << 20;

std::vector<std::string> array_comparison(const Mismatch& mismatch, const Tensor& expected) {
  std::vector<std::string> lines = {
      fmt::format("got = np.asarray(run_backend(folder)[{}])", mismatch.output),
      R"(expected = np.load(folder / "expected.npy")  # From eager PyTorch.)"};
  if (expected.numel() <= 64)
    lines.insert(lines.end(), {R"(print("expected:", expected))", R"(print("got:     ", got))"});
  if (mismatch.bad == 0) {
    lines.emplace_back(mismatch.kind == Mismatch::Kind::dtype
                           ? "assert got.dtype == expected.dtype"
                           : "assert got.shape == expected.shape");
    return lines;
  }
  lines.push_back(
      fmt::format("np.testing.assert_allclose(got.flat[{0}].item(), expected.flat[{0}].item(), "
                  "rtol=0, atol={1:.3g})",
                  mismatch.worst,
                  std::isfinite(mismatch.tolerance_at_worst) ? mismatch.tolerance_at_worst : 0));
  return lines;
}

}  // namespace

bool suits_a_saved_repro(const Finding& finding) {
  const Case& c = finding.reduced;
  const auto& mismatch = finding.result.mismatch;
  if ((finding.culprit != "execution" && finding.culprit != "optimization") || !finding.eager ||
      !finding.eager->mutated.empty() || !is_one_call(c) || is_symbolic(c) ||
      input_bytes(c) > kMostAttachedBytes || finding.failures < finding.tries) {
    return false;
  }
  if (!mismatch) return finding.result.verdict != Verdict::hang;
  if (mismatch->aggregate || mismatch->kind == Mismatch::Kind::count ||
      mismatch->kind > Mismatch::Kind::nonfinite ||
      mismatch->output >= std::ssize(finding.eager->outputs)) {
    return false;
  }
  const Tensor& expected = finding.eager->outputs[static_cast<size_t>(mismatch->output)];
  return npy_dtype(expected.dtype()) == expected.dtype() &&
         byte_size(expected.type()) <= kMostAttachedBytes;
}

Repro write_saved_repro(const Finding& finding, const std::string& source,
                        const std::string& layout) {
  Repro repro;
  std::vector<std::string> lines = {"run_backend(folder)"};
  if (const auto& mismatch = finding.result.mismatch) {
    const Tensor& expected = finding.eager->outputs.at(static_cast<size_t>(mismatch->output));
    lines = array_comparison(*mismatch, expected);
    repro.files.emplace("expected.npy", expected);
  }
  repro.script = fill_template(layout, {{"title", title_comment(finding)},
                                        {"backend", std::string(trim(source))},
                                        {"body", "    " + join(lines, "\n    ")}});
  return repro;
}

}  // namespace opcliff
