#pragma once

#include "kernel/learning.h"

// The steps of `learn_kernel`, in the order in which they fill in the space.
namespace opcliff {

struct Learner {
  Runner& runner;
  /// It has no space yet, so that any case can be asked about.
  Backend backend;
  KernelSpace space;

  /// Nothing if the reference rejects the case. A large one has no values.
  std::optional<Evaluation> trace(const Case& c) const {
    return runner.evaluate(c, backend, false);
  }
  std::optional<Evaluation> values(const Case& c) const {
    return runner.evaluate(c, backend, true);
  }
  /// Runs the kernel. A case that the user has ruled out is `invalid`.
  std::vector<Result> run(const std::vector<Case>& cases) const;
};

/// Whether nothing speaks against the kernel's values.
bool gives_right_values(const Result& result);
/// Whether the reference multiplies matrices.
bool has_products(const Evaluation& trace);

/// The one negative value among integers that are otherwise not, such as the -100 that a loss
/// ignores.
std::optional<int64_t> sentinel_in(const Tensor& given);

/// The example with recipes in place of its values, but for the inputs that must keep them.
Case learn_recipes(Learner& learner);
/// Which axes change together, and which integers follow them.
KernelForm learn_dimensions(Learner& learner, const Case& base);
/// Makes one dimension of those that pass the test and are as long as the first of them. The form's
/// terms are then out of date.
void tie(KernelForm& form, const std::function<bool(const Dimension&)>& is_one);
/// The form with its base at other sizes.
KernelForm rebased(const Learner& learner, KernelForm form, const Shape& sizes);
/// The form's sizes, halved until its largest tensor has at most so many elements.
Shape sizes_within(const KernelSpace& space, const KernelForm& form, double elements);
/// Which integer inputs point into an axis.
void learn_indices(Learner& learner, const KernelForm& form);
/// The space must have its first form.
void learn_facets(Learner& learner);
void learn_equal_sizes(Learner& learner);
void learn_pace(Learner& learner);
void learn_ranks(Learner& learner);

}  // namespace opcliff
