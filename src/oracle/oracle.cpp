#include "oracle/oracle.h"

#include <algorithm>

#include "oracle/examiner.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The one place where a `pass` is given.
Verdict verdict_on(const Evidence& evidence) {
  if (evidence.mismatch) return evidence.wrong ? Verdict::wrong : Verdict::imprecise;
  return evidence.compared && evidence.had_power ? Verdict::pass : Verdict::inconclusive;
}

/// Whether `a` says more against the backend than `b` does. No other values make up for something
/// that was not compared, so that comes before a lack of power.
bool is_worse(const Evidence& a, const Evidence& b) {
  return std::tuple(verdict_on(a), a.compared, -a.units) <
         std::tuple(verdict_on(b), b.compared, -b.units);
}

}  // namespace

Judgement judge(const Case& c, const Evaluation& eager, const std::vector<Tensor>& got,
                const Rules& rules, Reference& reference, const std::vector<Tensor>* baseline) {
  const std::vector<Tensor>& expected = baseline != nullptr ? *baseline : eager.outputs;
  for (const size_t count : {expected.size(), eager.outputs.size()}) {
    if (got.size() == count) continue;
    const Mismatch mismatch{Mismatch::Kind::count, 0, Scalar(static_cast<int64_t>(got.size())),
                            Scalar(static_cast<int64_t>(count))};
    return {Verdict::wrong, describe(mismatch), mismatch};
  }
  OutputExaminer examiner(c, eager, got, rules, reference);
  Evidence worst{.message = "the case gives no tensor or number to compare; make it return one"};
  Judgement judgement;
  for (size_t i = 0; i < got.size() && !worst.wrong; ++i) {
    Evidence next = examiner.examine(i, expected[i], baseline == nullptr);
    if (!next.mismatch && !next.message.empty() && got.size() > 1) {
      const std::string where = where_text(static_cast<int>(i), where_of(eager, i));
      next.message.insert(0, where.empty() ? "output 0: " : where);
    }
    add_worth_trying(judgement.worth_trying, next.worth_trying);
    if (next.varies) judgement.varying.push_back(i);
    if (i == 0 || is_worse(next, worst)) worst = std::move(next);
  }
  if (!eager.uncompared.empty() && !worst.mismatch) {
    worst = {.message = "not compared: " + join(eager.uncompared, "; ")};
  }
  judgement.verdict = verdict_on(worst);
  judgement.message = std::move(worst.message);
  judgement.mismatch = std::move(worst.mismatch);
  judgement.units = worst.units;
  judgement.powerless = judgement.verdict == Verdict::inconclusive && worst.compared;
  return judgement;
}

}  // namespace opcliff
