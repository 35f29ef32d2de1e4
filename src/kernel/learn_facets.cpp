// Finds the dtypes, layouts, values and arguments that a kernel's reference takes.

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "graph/kernel_step.h"
#include "kernel/learner.h"
#include "space/value_kinds.h"
#include "tensor/range.h"

namespace opcliff {
namespace {

bool draws_at_random(const Evaluation& eager) {
  return std::ranges::any_of(eager.steps, [](const auto& step) {
    return std::ranges::any_of(step.second.calls, &Call::random);
  });
}

bool gives_a_nan(const Evaluation& eager) {
  return std::ranges::any_of(eager.outputs, [](const Tensor& output) {
    return std::isnan(range_of({output.type(), Given{output}}).first);
  });
}

class FacetLearner {
 public:
  explicit FacetLearner(Learner& learner)
      : learner_(learner),
        space_(learner.space),
        base_(space_.forms[0].base),
        own_(learner.values(base_).value_or(Evaluation())) {}

  void learn() {
    std::set<Dtype> seen;
    for (const Input& input : base_.inputs) {
      const Dtype dtype = input.spec.type.dtype;
      // Floats of a second dtype are mostly meant to have it, as the statistics beside activations.
      const bool is_second = is_float(dtype) && std::ranges::any_of(seen, is_float);
      if (!seen.insert(dtype).second) continue;
      Facet facet = dtype_facet(base_, input);
      if (is_second) facet.options = {facet.options.at(facet.find(name(dtype)))};
      add(std::move(facet));
    }
    for (const Input& input : base_.inputs) {
      add(layout_facet(input));
      if (!std::holds_alternative<Given>(input.spec.fill)) add(values_facet(input));
    }
    for (const Arg& parameter : *items_of(*kernel_setting(base_, kParameters)))
      add_argument(*parameter.get<std::string>());
    space_.facets = std::move(facets_);
  }

 private:
  Facet values_facet(const Input& input) const {
    Facet facet{Facet::Kind::values, input.name};
    const auto offer = [&](const Fill& fill, const std::vector<Scalar>& sprinkle = {}) {
      const std::string kind(values_name({input.spec.type, fill, sprinkle}));
      if (facet.find(kind) < facet.options.size()) return;
      const auto refill = change_of_input(kind, input.name, [=](TensorSpec& spec) {
        spec.fill = fill;
        spec.sprinkle = sprinkle;
      });
      // There is no derivative at an infinity.
      const bool is_forward = is_inexact(input.spec.type.dtype) &&
                              (!sprinkle.empty() || std::holds_alternative<Masked>(fill));
      facet.options.push_back({kind, [refill, is_forward](Case& c) {
                                 refill.apply(c);
                                 if (is_forward) c = without_backward(std::move(c));
                               }});
    };
    offer(input.spec.fill);
    const auto* given = std::get_if<Given>(&find_input(space_.example, input.name)->spec.fill);
    if (const auto sentinel = given != nullptr ? sentinel_in(given->values) : std::nullopt)
      offer(input.spec.fill, {*sentinel});
    const auto index = std::ranges::find(space_.indices, input.name, &KernelSpace::Index::input);
    const bool has_ends = index != space_.indices.end() || input.spec.type.dtype == Dtype::boolean;
    if (has_ends) offer(Full{int64_t{0}});
    if (has_ends) offer(Full{int64_t{1}});
    if (!has_ends && is_integer(input.spec.type.dtype)) {
      offer(Full{int64_t{0}});
      offer(large_integers(input.spec.type.dtype));
    }
    // Other floats are a mask of 0 and 1, or the zeros that a result is added to.
    if (!is_float(input.spec.type.dtype) || !(std::holds_alternative<Normal>(input.spec.fill) ||
                                              std::holds_alternative<Uniform>(input.spec.fill)))
      return facet;
    for (const ValueKind& kind : float_kinds()) offer(kind.fill, kind.sprinkle);
    return facet;
  }

  void add_argument(const std::string& parameter) {
    Case c = base_;
    Arg& own = c.steps[0].args.at(*place_of_parameter(c, parameter));
    const std::vector<int64_t*> integers = integers_in(c);
    const auto is_it = [&](const KernelSpace::Count& each) {
      return integers[each.place] == own.get<int64_t>();
    };
    if (own.is<Ref>() || items_of(own) != nullptr || std::ranges::any_of(space_.counts, is_it))
      return;
    Args wanted;
    for (const Assumption& each : space_.assumptions) {
      if (each.of.input == parameter && each.test == Assumption::Test::among && !own.is<Dtype>())
        wanted = each.operands;
    }
    add(argument_facet(base_, parameter, wanted), !wanted.empty());
  }

  /// Whether the reference gives results with the option that a kernel can be held to.
  bool is_meaningful(const Facet& facet, const Facet::Option& option, const Evaluation& eager,
                     bool is_wanted) const {
    if (draws_at_random(eager) && !draws_at_random(own_)) return false;
    if (std::ranges::all_of(eager.outputs, [](const Tensor& each) { return each.numel() == 0; }))
      return false;
    if (facet.kind == Facet::Kind::argument && !is_wanted &&
        // One that the reference ignores tunes the kernel, and has rules that only its author
        // knows.
        std::ranges::equal(eager.outputs, own_.outputs, {}, &Tensor::bytes, &Tensor::bytes))
      return false;
    if (facet.kind == Facet::Kind::dtype || facet.kind == Facet::Kind::layout) return true;
    // A product spreads a NaN through the zeros that it pads or skips, which is up to the kernel.
    if (option.name == "nan") return !has_products(own_);
    if (option.name.ends_with("infinite") || option.name == "masked")
      return !gives_a_nan(eager) &&
             (!has_products(own_) || std::ranges::all_of(eager.outputs, all_finite));
    // Of a reference that cannot be followed, no kink is known.
    if (base_.backward && kernel_setting(base_, kOpaque) != nullptr &&
        (option.name == "tied" || option.name == "all-zero"))
      return false;
    return std::ranges::all_of(eager.outputs, all_finite) ||
           !std::ranges::all_of(own_.outputs, all_finite);
  }

  void add(Facet facet, bool is_wanted = false) {
    const std::string own = option_in(base_, facet);
    std::erase_if(facet.options, [&](const Facet::Option& option) {
      if (option.name == own) return false;
      const Case c = space_.choosing(base_, option);
      // It may be a layout of another rank.
      if (option_in(c, facet) != option.name) return facet.kind != Facet::Kind::layout;
      const auto eager = space_.has(c) ? learner_.values(c) : std::nullopt;
      return !eager || !is_meaningful(facet, option, *eager, is_wanted);
    });
    facets_.push_back(std::move(facet));
  }

  const Learner& learner_;
  KernelSpace& space_;
  const Case& base_;
  const Evaluation own_;
  std::vector<Facet> facets_;
};

}  // namespace

void learn_facets(Learner& learner) { FacetLearner(learner).learn(); }

}  // namespace opcliff
