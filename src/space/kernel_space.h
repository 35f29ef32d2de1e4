#pragma once

#include "space/assumption.h"
#include "space/facet.h"

namespace opcliff {

/// A size that can change by itself, and the axes that follow from it.
struct Dimension {
  /// Its length is `times` the size, and `plus` more.
  struct Member {
    Axis axis;
    int64_t times = 1, plus = 0;
  };
  /// The first has the size itself.
  std::vector<Member> members;
  /// The share of a case's time that grows with it, at the sizes of the form's base.
  double share_of_time = 0;

  const Axis& leader() const { return members.at(0).axis; }
  bool has(const Axis& axis) const;
};

/// A kernel's inputs at one rank. An axis that is in no dimension keeps the base's length.
struct KernelForm {
  /// A tensor that the reference makes or takes: its elements at the base's sizes, and the power of
  /// each dimension that they grow with.
  struct Term {
    double elements = 0;
    std::vector<double> powers;
  };
  /// Small, valid, and with the first option of each facet but for the example's dtypes.
  Case base;
  std::vector<Dimension> dimensions;
  std::vector<Term> terms;

  Shape sizes_in(const Case& c) const;
  double elements_at(const Term& term, const Shape& sizes) const;
  /// Those of the largest term.
  double elements_at(const Shape& sizes) const;
};

/// The valid inputs of a kernel. kernel/learning.h works them out.
struct KernelSpace {
  /// An integer argument that is an input's length, or with no axis its number of elements.
  struct Count {
    /// Among the step's integers, in the order of `walk`.
    size_t place = 0;
    std::string input;
    std::optional<int> axis;
  };
  /// An integer input whose values depend on the length of an axis.
  struct Index {
    enum class Role : uint8_t {
      index,     ///< Below that length.
      distinct,  ///< The same, and no value twice.
      length,    ///< Up to that length.
      offsets,   ///< Rising from 0 to that length.
    };
    std::string input;
    Role role = Role::index;
    Axis bound;
    int64_t least = 0;
  };

  Case example;
  /// The first has the example's ranks. A later one with the same ranks lets sizes differ that the
  /// kernel gets wrong unless they are equal.
  std::vector<KernelForm> forms;
  std::vector<Facet> facets;
  std::vector<Count> counts;
  std::vector<Index> indices;
  std::vector<Assumption> assumptions;
  /// The inputs that keep the example's values, and so its shape.
  std::set<std::string> fixed;
  /// What a case takes at the sizes of the base, and what any one case may take.
  double base_seconds = 0, most_seconds = 0;
  /// There is time and a device for tensors past 2^31 elements.
  bool has_giants = false;

  /// The first that the case's first call fits; or null.
  const KernelForm* form_of(const Case& c) const;
  /// Whether all of its calls are within the space. The reference may still reject it.
  bool has(const Case& c) const;
  /// Whether the assumptions allow a dimension to have this size.
  bool admits(const Dimension& dimension, int64_t size) const;

  /// A case of the form, with its first call at these sizes.
  Case resized(const KernelForm& form, Case c, const Shape& sizes) const;
  /// With all that follows from a dimension's first axis brought into line, in every call. Given
  /// values are cut or repeated: from their start, or `from_end`.
  Case refitted(const KernelForm& form, Case c, bool from_end = false) const;
  /// A case of one call in a form of other ranks. A leading axis that goes is folded into the next,
  /// and one that comes has the length 1. Nothing if an input's layout would be lost.
  std::optional<Case> in_form(const KernelForm& form, Case c) const;
  /// With an option of a facet, and then refitted.
  Case choosing(Case c, const Facet::Option& option) const;

  /// An estimate, from the times of a few runs.
  double seconds_for(const KernelForm& form, const Shape& sizes) const;
  double seconds_for(const Case& c) const;
};

/// The step's integer arguments, those in lists too.
std::vector<int64_t*> integers_in(Case& c);

}  // namespace opcliff
