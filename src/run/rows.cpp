#include "run/rows.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "oracle/oracle.h"
#include "oracle/scan.h"
#include "oracle/traits.h"
#include "run/attempt.h"
#include "support/random.h"
#include "support/text.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

constexpr int64_t kLongestRow = 1 << 20;
constexpr int64_t kSliceElements = 1 << 25;
constexpr int kRandomRows = 4;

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
void place_in_whole(Mismatch& mismatch, const RowExecution& execution, int64_t all_rows) {
  const Shape& rows = execution.rows;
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

}  // namespace

std::optional<RowCheck> RowCheck::plan(const Executor& executor, const Task& task,
                                       const Evaluation& shapes, const Rules& rules) {
  const Case& c = *task.c;
  RowCheck check(executor, task, rules);
  for (const Input& input : c.inputs) {
    const Shape& shape = input.spec.type.shape;
    if (numel(shape) < kGiantElements) continue;
    if (check.rows_ == 0) check.rows_ = shape[0];
    if (!check.is_batched(input)) return std::nullopt;
    check.input_row_elements_.push_back(numel(shape) / check.rows_);
  }
  if (check.rows_ == 0 || task.baseline != nullptr || samples_of(c) > 1) return std::nullopt;
  check.row_elements_ = std::ranges::max(check.input_row_elements_);
  for (const auto& [name, step] : shapes.steps) {
    const bool output = std::ranges::count(c.outputs, name, &Ref::name) > 0;
    for (const TensorType& type : step.results) {
      if (output && (type.shape.empty() || type.shape[0] != check.rows_)) return std::nullopt;
      check.row_elements_ = std::max(check.row_elements_, numel(type.shape) / check.rows_);
    }
  }
  if (check.row_elements_ > kLongestRow || !check.rows_are_independent(shapes)) return std::nullopt;
  return check;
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

EagerJob RowCheck::eager_job(const Case& c) const {
  return {c, task_.backend->python, rules_.precision, executor_->budget(task_.seconds)};
}

EagerRun RowCheck::evaluate(const Case& c) const {
  return executor_->evaluate(eager_job(c), make_inputs(c, seed_, 0), false);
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
  std::vector<Tensor> whole;
  for (const Shape& rows : {eight, Shape{2, 0, 1}, Shape{7, 4, 6, 3, 5}}) {
    const Case small = on_rows(inputs, rows);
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

Attempt RowCheck::run(double device_bytes, bool& fresh) const {
  const Case& c = *task_.c;
  const Inputs inputs = make_inputs(c, seed_, 0);
  std::set<int64_t> wanted = {0, rows_ - 1};
  Random random(seed_);
  for (int i = 0; i < kRandomRows; ++i) wanted.insert(random.between(0, rows_ - 1));
  for (const int64_t width : input_row_elements_) {
    for (const int64_t edge : {int64_t{1} << 31U, int64_t{1} << 32U}) {
      wanted.insert({std::min(edge / width, rows_ - 1), std::min(edge / width + 1, rows_ - 1)});
    }
  }
  RowRequest request{{}, std::move(wanted), std::min(kSliceElements / row_elements_, rows_)};
  for (const Input& input : c.inputs) {
    if (is_batched(input)) request.batched.push_back(input.name);
  }
  const RowExecution execution = executor_->execute_rows({c,
                                                          {&inputs, 1},
                                                          *task_.backend,
                                                          rules_.precision,
                                                          executor_->budget(task_.seconds),
                                                          fresh,
                                                          {},
                                                          device_bytes},
                                                         request);
  fresh = execution.fresh;
  if (execution.failure) return {result_for(task_, *execution.failure)};
  return judge_rows(inputs, execution);
}

Attempt RowCheck::judge_rows(const Inputs& inputs, const RowExecution& execution) const {
  if (execution.outputs.empty()) {
    return {result_for(task_, {Verdict::converted, Stage::load,
                               "converted, but cannot be executed on this platform"})};
  }
  Result result = result_for(task_);
  result.placement = execution.placement;
  result.by_rows = true;
  const Case small = on_rows(inputs, execution.rows);
  const EagerRun run = evaluate(small);
  if (run.rejection) return {result_for(task_, run.rejection->outcome)};
  const Evaluation& eager = run.evaluation;
  Rules rules = rules_;
  if (eager.widened || execution.took_float32) rules.allow_either(rules.precision, Dtype::float32);
  Judgement judgement = judge(small, eager, execution.outputs[0], rules, *run.reference);
  result.verdict = judgement.verdict;
  result.units = judgement.units;
  result.message = judgement.message;
  result.mismatch = std::move(judgement.mismatch);
  result.off_device = execution.ran_nothing_on_device();
  if (result.mismatch && result.mismatch->bad > 0) {
    place_in_whole(*result.mismatch, execution, rows_);
    result.message = describe(*result.mismatch);
  } else if (result.mismatch && result.mismatch->kind != Mismatch::Kind::count) {
    const auto output = static_cast<size_t>(result.mismatch->output);
    TensorType expected = eager.outputs.at(output).type();
    expected.shape[0] = rows_;
    result.mismatch->expected = expected;
    result.mismatch->got = execution.types.at(output);
    result.message = describe(*result.mismatch);
  } else if (result.verdict == Verdict::pass && result.off_device) {
    result.verdict = Verdict::fallback;
    result.message = "right, but the device or delegate asked for ran none of it";
  }
  std::erase(judgement.worth_trying, OtherValues::float32);
  return {std::move(result), judgement.powerless, std::move(judgement.worth_trying)};
}

}  // namespace opcliff
