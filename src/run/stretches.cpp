// Judges a giant case that slides along one long axis. See run/parts.h.
//
// A stretch of the input gives a stretch of the result, but for its ends, which padding has made.
// So those are left out, except at the ends of the whole.

#include <algorithm>
#include <cstring>

#include "ops/operator.h"
#include "oracle/oracle.h"
#include "oracle/scan.h"
#include "run/attempt.h"
#include "run/parts.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

/// Stretches start at multiples of this, which the usual strides divide.
constexpr int64_t kStretchStep = 720;
constexpr int64_t kStepsOfAStretch = 9;
/// The most that the other axes may multiply to.
constexpr int64_t kWidestStretch = 256;

int64_t elements_after(const Shape& shape, size_t axis) {
  return numel({shape.begin() + static_cast<ptrdiff_t>(axis) + 1, shape.end()});
}

/// Copies `length` places along an axis. The tensors differ in that axis alone.
void copy_along(size_t axis, const Tensor& from, int64_t source, const Tensor& to, int64_t target,
                int64_t length) {
  const int64_t width = elements_after(from.shape(), axis) * item_size(from.dtype());
  const int64_t lines = from.numel() / from.shape()[axis] / elements_after(from.shape(), axis);
  for (int64_t line = 0; line < lines; ++line) {
    std::memcpy(to.data() + (line * to.shape()[axis] + target) * width,
                from.data() + (line * from.shape()[axis] + source) * width,
                static_cast<size_t>(length * width));
  }
}

Tensor narrowed_along(size_t axis, const Tensor& from, int64_t start, int64_t length) {
  Shape shape = from.shape();
  shape[axis] = length;
  Tensor part(from.dtype(), shape);
  copy_along(axis, from, start, part, 0, length);
  return part;
}

/// A bound on how far a call reaches along an axis: by its padding, its kernel and its dilation.
int64_t reach_of(const Call& call) {
  int64_t number = 1;
  for (const int64_t each : call.integers)
    number = std::max(number, std::min<int64_t>(std::llabs(each), kStretchStep + 1));
  int64_t kernel = 1;
  if (call.operands.size() > 1) {
    const Shape& weight = call.operands[1].shape;
    for (size_t axis = 2; axis < weight.size(); ++axis) kernel = std::max(kernel, weight[axis]);
  }
  return number * std::min(kernel, kStretchStep + 1);
}

/// A short case cannot be relied on to show that a call does the same at every place, or how far it
/// reaches: one may resize by a float, and values may agree by chance.
bool only_slides(const Case& c, const Evaluation& shapes) {
  int64_t reach = 1;
  for (const Step& step : c.steps) {
    bool wraps = false;
    walk(step, [&](const Arg& arg) { wraps = wraps || arg == Arg(std::string("circular")); });
    if (wraps) return false;
    for (const Call& call : shapes.steps.at(step.name).calls) {
      const ops::Operator& row = ops::row_of(call.op);
      if (row.has(ops::kSlides)) reach *= reach_of(call);
      if (reach > kStretchStep || call.random ||
          !(call.pointwise || row.has(ops::kSlides) || row.has(ops::kUnitAxis)))
        return false;
    }
  }
  return true;
}

class StretchCheck final : public PartCheck {
 public:
  using PartCheck::PartCheck;

 private:
  bool fits(const Evaluation& shapes) override {
    if (!only_slides(*task_.c, shapes) || !find_long_axis()) return false;
    PartRequest::Lengths& whole = request_.whole;
    const auto with_steps = [&](int64_t steps) {
      const int64_t length = whole.operand % kStretchStep + steps * kStretchStep;
      const auto traced = executor_->trace(eager_job(at_length(length)));
      return PartRequest::Lengths{length, traced ? result_length(*traced) : 0};
    };
    const PartRequest::Lengths part = request_.part = with_steps(kStepsOfAStretch);
    const int64_t step = with_steps(kStepsOfAStretch + 1).result - part.result;
    whole.result = result_length(shapes);
    last_ = (whole.operand - part.operand) / kStretchStep;
    request_.step = {kStretchStep, step};
    request_.margin = 2 * step;
    // A place that strays is put within a step of the middle, which must be clear of the margins.
    if (step <= 0 || part.result < 2 * (request_.margin + step) ||
        whole.result != part.result + last_ * step)
      return false;
    const int64_t more = std::min(kSliceElements / width_ / std::max(kStretchStep, step), last_);
    request_.slice = {part.operand + more * kStretchStep, part.result + more * step};
    const Shape& shape = find_input(*task_.c, request_.cut[0])->spec.type.shape;
    const int64_t stride = kStretchStep * elements_after(shape, request_.axis);
    // A stretch is judged in its middle.
    for (const int64_t at : wanted_parts(last_ + kStepsOfAStretch / 2, {stride}))
      request_.wanted.insert(std::max<int64_t>(at - kStepsOfAStretch / 2, 0));
    return stretches_agree();
  }

  bool find_long_axis() {
    for (const Input& input : task_.c->inputs) {
      const Shape& shape = input.spec.type.shape;
      if (numel(shape) < kGiantElements) continue;
      const auto longest = std::ranges::max_element(shape);
      const auto axis = static_cast<size_t>(longest - shape.begin());
      if (input.spec.constant || std::holds_alternative<Given>(input.spec.fill) ||
          (!request_.cut.empty() && (axis != request_.axis || *longest != request_.whole.operand)))
        return false;
      request_.axis = axis;
      request_.whole.operand = *longest;
      request_.cut.push_back(input.name);
      width_ = std::max(width_, numel(shape) / *longest);
    }
    return !request_.cut.empty() && width_ <= kWidestStretch;
  }

  /// Of the outputs along the long axis; 0 unless they all have one, and are narrow.
  int64_t result_length(const Evaluation& shapes) const {
    std::set<int64_t> lengths;
    for (const Ref& output : task_.c->outputs) {
      if (!shapes.steps.contains(output.name)) return 0;
      for (const TensorType& type : shapes.steps.at(output.name).results) {
        if (request_.axis >= type.shape.size() || numel(type.shape) == 0 ||
            numel(type.shape) / type.shape[request_.axis] > kWidestStretch)
          return 0;
        lengths.insert(type.shape[request_.axis]);
      }
    }
    return lengths.size() == 1 ? *lengths.begin() : 0;
  }

  bool is_cut(const Input& input) const { return std::ranges::count(request_.cut, input.name) > 0; }

  Case at_length(int64_t length) const {
    Case shorter = *task_.c;
    for (Input& input : shorter.inputs) {
      if (is_cut(input)) input.spec.type.shape[request_.axis] = length;
    }
    return shorter;
  }

  Case on_stretch(const Inputs& inputs, int64_t stretch) const {
    Case small = *task_.c;
    for (size_t i = 0; i < inputs.size(); ++i) {
      TensorSpec& spec = small.inputs[i].spec;
      const Tensor values = is_cut(small.inputs[i])
                                ? narrowed_along(request_.axis, inputs[i], stretch * kStretchStep,
                                                 request_.part.operand)
                                : inputs[i];
      spec = {values.type(), Given{values}, {}, spec.layout, spec.constant, spec.strides};
    }
    return small;
  }

  /// The result of a stretch as it is within a whole. `inner` has its values at `start`, and the
  /// ends that padding has made are `own`'s.
  Tensor with_ends_of(const Tensor& own, const Tensor& inner, int64_t start, bool first,
                      bool last) const {
    const int64_t length = request_.part.result;
    const int64_t from = first ? 0 : request_.margin;
    const int64_t to = last ? length : length - request_.margin;
    Tensor joined = narrowed_along(request_.axis, own.to(inner.dtype()), 0, length);
    copy_along(request_.axis, inner, start + from, joined, from, to - from);
    return joined;
  }

  /// Eager PyTorch is asked, on a whole that is a few steps longer than a stretch.
  bool stretches_agree() const {
    constexpr int64_t kLast = 7;
    Case longer = at_length(request_.part.operand + kLast * kStretchStep);
    for (Input& input : longer.inputs) {
      input.spec.sprinkle.clear();
      if (is_cut(input)) input.spec.fill = default_fill(input.spec.type.dtype);
    }
    const Inputs inputs = make_inputs(longer, seed_, 0);
    const EagerRun whole = evaluate(longer);
    if (whole.rejection || !whole.evaluation.mutated.empty()) return false;
    return std::ranges::all_of(Shape{0, 1, kLast}, [&](int64_t stretch) {
      const Case small = on_stretch(inputs, stretch);
      const EagerRun run = evaluate(small);
      const auto agrees = [&](const Tensor& own, const Tensor& all) {
        const double slack = is_inexact(own.dtype()) ? std::sqrt(epsilon(own.dtype())) / 4 : 0;
        return all_close(
            with_ends_of(own, all, stretch * request_.step.result, stretch == 0, stretch == kLast),
            own, {slack, slack});
      };
      return !run.rejection &&
             std::ranges::equal(run.evaluation.outputs, whole.evaluation.outputs, agrees);
    });
  }

  /// What the backend gave for the i-th stretch that came back. One that lacks the right shape is
  /// left as it is, for the oracle to reject.
  std::vector<Tensor> results_at(size_t i, const PartExecution& execution,
                                 const std::vector<Tensor>& expected) const {
    std::vector<Tensor> got = execution.outputs[0];
    const int64_t stretch = execution.parts[i];
    for (size_t k = 0; k < std::min(got.size(), expected.size()); ++k) {
      Shape all = expected[k].shape();
      all[request_.axis] *= std::ssize(execution.parts);
      if (got[k].shape() != all) {
        got[k] = Tensor(got[k].dtype(), {0});
        continue;
      }
      got[k] = with_ends_of(expected[k], got[k], static_cast<int64_t>(i) * request_.part.result,
                            stretch == 0, stretch == last_);
    }
    return got;
  }

  void place_in_whole(Mismatch& mismatch, int64_t stretch) const {
    const int64_t inner = elements_after(mismatch.shape, request_.axis);
    const int64_t line = request_.part.result * inner;
    for (int64_t* position : {&mismatch.first, &mismatch.last, &mismatch.worst}) {
      *position = *position / line * request_.whole.result * inner +
                  stretch * request_.step.result * inner + *position % line;
    }
    mismatch.shape[request_.axis] = request_.whole.result;
    mismatch.map.clear();
    mismatch.aggregate.reset();
    mismatch.pattern = "in the first of the stretches judged that has any";
  }

  Attempt judge_parts(const Inputs& inputs, const PartExecution& execution) const override {
    std::optional<Judgement> worst;
    for (size_t i = 0; i < execution.parts.size(); ++i) {
      const Case small = on_stretch(inputs, execution.parts[i]);
      const EagerRun run = evaluate(small);
      if (run.rejection) return {result_for(task_, run.rejection->outcome)};
      Judgement judgement =
          judge_part(small, run, results_at(i, execution, run.evaluation.outputs), execution);
      if (judgement.mismatch && judgement.mismatch->bad > 0)
        place_in_whole(*judgement.mismatch, execution.parts[i]);
      if (!worst || judgement.verdict < worst->verdict) worst = std::move(judgement);
      if (worst->verdict == Verdict::wrong) break;
    }
    Attempt judged = conclude(std::move(worst).value(), execution);
    judged.result.by_stretches = true;
    return judged;
  }

  /// The stretch that ends with the whole.
  int64_t last_ = 0;
  int64_t width_ = 1;
};

}  // namespace

std::unique_ptr<PartCheck> check_by_stretches(const Executor& executor, const Task& task,
                                              const Rules& rules) {
  return std::make_unique<StretchCheck>(executor, task, rules);
}

}  // namespace opcliff
