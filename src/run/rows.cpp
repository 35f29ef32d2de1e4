// Judges a giant case that treats the rows of its first axis independently. See run/parts.h.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "oracle/oracle.h"
#include "oracle/scan.h"
#include "oracle/traits.h"
#include "run/attempt.h"
#include "run/parts.h"
#include "support/text.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

constexpr int64_t kLongestRow = 1 << 20;

Tensor gather_rows(const Tensor& from, const Shape& rows) {
  Shape shape = from.shape();
  const size_t width = from.bytes().size() / static_cast<size_t>(shape[0]);
  shape[0] = std::ssize(rows);
  Tensor result(from.dtype(), shape);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::memcpy(result.data() + i * width, from.data() + static_cast<size_t>(rows[i]) * width,
                width);
  }
  return result;
}

/// From positions among the rows that were judged, to positions in the whole output.
void place_in_whole(Mismatch& mismatch, const PartExecution& execution, int64_t all_rows) {
  const Shape& rows = execution.parts;
  const int64_t width = numel(mismatch.shape) / std::ssize(rows);
  for (int64_t* position : {&mismatch.first, &mismatch.last, &mismatch.worst}) {
    *position = rows.at(static_cast<size_t>(*position / width)) * width + *position % width;
  }
  mismatch.shape[0] = all_rows;
  mismatch.map.clear();
  mismatch.pattern = fmt::format("in the {} rows judged", rows.size());
  for (const auto& [first, count] : execution.strays) {
    if (first != mismatch.first / width) continue;
    mismatch.pattern += fmt::format(
        " (the backend disagrees with its own results on small slices in {}, from position {} on)",
        plural(count, "row"), with_commas(mismatch.first / width * width));
    return;
  }
}

/// Whether a call does the same to each of `all` rows as it does to each of `few`. A few rows
/// cannot show that of one that counts rows, takes a range of them, or makes them out of nothing.
bool treats_rows_alike(const Call& giant, int64_t all, const Call& small, int64_t few) {
  const auto grows = [&](const TensorType& a, const TensorType& b) {
    return numel(a.shape) != numel(b.shape);
  };
  const auto none_grows = [&](const auto& a, const auto& b) {
    return std::ranges::equal(a, b, std::not_fn(grows));
  };
  const auto in_proportion = [&](const TensorType& a, const TensorType& b) {
    return !grows(a, b) ||
           (numel(a.shape) % all == 0 && numel(a.shape) / all * few == numel(b.shape));
  };
  if (none_grows(giant.operands, small.operands)) return none_grows(giant.results, small.results);
  return !giant.random && !counts_rows(giant) && !none_grows(giant.results, small.results) &&
         std::ranges::equal(giant.results, small.results, in_proportion);
}

bool treats_rows_alike(const Evaluation& giant, int64_t all, const Evaluation& small, int64_t few) {
  return std::ranges::all_of(giant.steps, [&](const auto& step) {
    const std::vector<Call>& calls = step.second.calls;
    const std::vector<Call>& others = small.steps.at(step.first).calls;
    return std::ranges::equal(calls, others, [&](const Call& a, const Call& b) {
      return a.op == b.op && treats_rows_alike(a, all, b, few);
    });
  });
}

class RowCheck final : public PartCheck {
 public:
  using PartCheck::PartCheck;

 private:
  bool fits(const Evaluation& shapes) override;
  Attempt judge_parts(const Inputs& inputs, const PartExecution& execution) const override;

  bool is_batched(const Input& input) const;
  bool rows_are_independent(const Evaluation& giant) const;
  bool takes_its_extremes(const Case& small) const;
  /// The case on these rows of `inputs`.
  Case on_rows(const Inputs& inputs, const Shape& rows) const;

  int64_t rows_ = 0;
};

bool RowCheck::fits(const Evaluation& shapes) {
  const Case& c = *task_.c;
  std::vector<int64_t> widths;
  for (const Input& input : c.inputs) {
    const Shape& shape = input.spec.type.shape;
    if (numel(shape) < kGiantElements) continue;
    if (rows_ == 0) rows_ = shape[0];
    if (!is_batched(input)) return false;
    widths.push_back(numel(shape) / rows_);
  }
  if (rows_ == 0) return false;
  int64_t widest = std::ranges::max(widths);
  for (const auto& [name, step] : shapes.steps) {
    const bool output = std::ranges::count(c.outputs, name, &Ref::name) > 0;
    for (const TensorType& type : step.results) {
      if (output && (type.shape.empty() || type.shape[0] != rows_)) return false;
      widest = std::max(widest, numel(type.shape) / rows_);
    }
  }
  if (widest > kLongestRow || !rows_are_independent(shapes)) return false;
  for (const Input& input : c.inputs) {
    if (is_batched(input)) request_.cut.push_back(input.name);
  }
  const int64_t height = std::min(kSliceElements / widest, rows_);
  request_.whole = {rows_, rows_};
  request_.slice = {height, height};
  request_.wanted = wanted_parts(rows_ - 1, widths);
  return true;
}

bool RowCheck::is_batched(const Input& input) const {
  const Shape& shape = input.spec.type.shape;
  return !input.spec.constant && !shape.empty() && shape[0] == rows_;
}

Case RowCheck::on_rows(const Inputs& inputs, const Shape& rows) const {
  Case small = *task_.c;
  for (size_t i = 0; i < inputs.size(); ++i) {
    TensorSpec& spec = small.inputs[i].spec;
    const Tensor values = is_batched(small.inputs[i]) ? gather_rows(inputs[i], rows) : inputs[i];
    spec = {values.type(), Given{values}, {}, spec.layout, spec.constant, spec.strides};
  }
  return small;
}

/// One index that is out of range makes the whole invalid, and a few rows may not hold it.
bool RowCheck::takes_its_extremes(const Case& small) const {
  for (size_t i = 0; i < small.inputs.size(); ++i) {
    const Input& own = task_.c->inputs[i];
    const auto* range = std::get_if<RandInt>(&own.spec.fill);
    if (range == nullptr || !is_batched(own)) continue;
    for (const int64_t value : {range->low, range->high - 1}) {
      Case extreme = small;
      extreme.inputs[i].spec.fill = Full{value};
      if (evaluate(extreme).rejection) return false;
    }
  }
  return true;
}

/// Eager PyTorch is asked: two shuffled halves of a few rows must give what all of them give.
bool RowCheck::rows_are_independent(const Evaluation& giant) const {
  Inputs inputs;
  for (Input input : task_.c->inputs) {
    TensorSpec& spec = input.spec;
    if (is_batched(input)) {
      if (const auto* given = std::get_if<Given>(&spec.fill)) {
        spec.fill = Given{gather_rows(given->values, {0, 1, 2, 3, 4, 5, 6, 7})};
      }
      if (std::holds_alternative<Full>(spec.fill)) spec.fill = default_fill(spec.type.dtype);
      spec.type.shape[0] = 8;
      spec.sprinkle.clear();
    }
    inputs.push_back(input_values(input, seed_));
  }
  const Shape eight = {0, 1, 2, 3, 4, 5, 6, 7};
  // On meta tensors too, since real ones may take a module through other operators.
  const auto traced = executor_->trace(eager_job(on_rows(inputs, eight)));
  if (!traced || !treats_rows_alike(giant, rows_, *traced, 8)) return false;
  if (!takes_its_extremes(on_rows(inputs, eight))) return false;
  std::vector<Tensor> whole;
  for (const Shape& rows : {eight, Shape{2, 0, 1}, Shape{7, 4, 6, 3, 5}}) {
    Case small = on_rows(inputs, rows);
    // The signs of a giant's upstream gradient go by a row's place, which a shuffle changes.
    if (small.backward) small.backward->upstream = Upstream::expanded;
    const EagerRun run = evaluate(small);
    const Evaluation& eager = run.evaluation;
    if (run.rejection || !eager.mutated.empty()) return false;
    if (whole.empty()) whole = eager.outputs;
    for (size_t i = 0; i < whole.size(); ++i) {
      if (whole[i].shape().empty() || whole[i].shape()[0] != 8) return false;
      const Tensor expected = gather_rows(whole[i], rows);
      const double slack =
          is_inexact(expected.dtype()) ? std::sqrt(epsilon(expected.dtype())) / 4 : 0;
      if (eager.outputs.at(i).type() != expected.type() ||
          !all_close(eager.outputs[i], expected, {slack, slack})) {
        return false;
      }
    }
  }
  return true;
}

Attempt RowCheck::judge_parts(const Inputs& inputs, const PartExecution& execution) const {
  const Case small = on_rows(inputs, execution.parts);
  const EagerRun run = evaluate(small);
  if (run.rejection) return {result_for(task_, run.rejection->outcome)};
  Judgement judgement = judge_part(small, run, execution.outputs[0], execution);
  if (judgement.mismatch && judgement.mismatch->bad > 0)
    place_in_whole(*judgement.mismatch, execution, rows_);
  Attempt judged = conclude(std::move(judgement), execution);
  judged.result.by_rows = true;
  return judged;
}

}  // namespace

std::unique_ptr<PartCheck> check_by_rows(const Executor& executor, const Task& task,
                                         const Rules& rules) {
  return std::make_unique<RowCheck>(executor, task, rules);
}

}  // namespace opcliff
