#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "graph/arg.h"
#include "tensor/spec.h"

namespace opcliff {

/// For each symbolic axis, the sizes that it has after the one that the model is converted with.
/// The lists of one case have one length, and are walked together.
using Sweep = std::map<size_t, std::vector<int64_t>>;

struct Input {
  std::string name;
  TensorSpec spec;
  /// Names the stream of random values, where that is not `name`. Two inputs with one stream and
  /// one recipe are equal, so an input keeps its values when it is renamed.
  std::string stream;
  /// Empty for a weight. See graph/sweep.h.
  Sweep sweep;
};

/// One call: of a torch operator, or of a module.
struct Step {
  std::string name;
  /// "aten::add.Tensor", or "aten::add" to let torch pick the overload. Empty for a module.
  std::string op;
  Args args;
  Kwargs kwargs;
  /// Called once with its own arguments. If that gives a torch.nn.Module, the step calls the
  /// module; if not, it calls `path` with the step's arguments followed by those.
  std::optional<Construct> module;
};

/// A program and its inputs: the engine's one currency. Names are unique within a case, are Python
/// identifiers, and are defined before they are used.
struct Case {
  std::string id;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  /// Never empty. A step with several results, named whole, gives each of them.
  std::vector<Ref> outputs;
  /// If the steps are two calls of one model: the outputs of the first. See graph/calls.h.
  std::vector<Ref> first_outputs;
};

const Input* find_input(const Case& c, std::string_view name);
Input* find_input(Case& c, std::string_view name);
const Step* find_step(const Case& c, std::string_view name);

/// "aten::add.Tensor" gives "add.Tensor". Another namespace than aten is kept: "prims::add".
std::string_view short_name(std::string_view op);
/// The same without the overload: "add".
std::string_view base_name(std::string_view op);
/// A base name without the suffix of an in-place or a copying form: "add" for "add_", and "view"
/// for "view_copy".
std::string_view plain_name(std::string_view base);
/// The operator, or the module's path.
const std::string& target_of(const Step& step);

/// The argument given at `position` or by `keyword`, else null.
const Arg* find_arg(const Step& step, size_t position, std::string_view keyword);

/// Calls `visit` on every argument of the step, at any depth.
void walk(Step& step, const std::function<void(Arg&)>& visit);
void walk(const Step& step, const std::function<void(const Arg&)>& visit);
/// The inputs and steps that a step reads, in order.
std::vector<Ref> refs_of(const Step& step);

/// Whether the operator's name says that it writes to an argument: `add_`, or an `out=` form.
bool writes_in_place(const Step& step);

/// The inputs and steps that the value `name` may depend on, itself included. A step that writes
/// in place counts if it shares any ancestor with them.
std::set<std::string> ancestors(const Case& c, const std::string& name);

/// Several cases as one, sharing nothing. Case i's names get the prefix `pack_prefix(i)`.
Case merge(std::span<const Case* const> cases);
std::string pack_prefix(size_t index);

/// How many samples it takes to run every size of the case's sweep; 1 if it has none.
int samples_of(const Case& c);

/// The values of one input, for one sample of a run with this seed. Weights ignore the sample.
/// Sample 0 has the input's own shape, and sample k the k-th sizes of its sweep, over and over.
Tensor input_values(const Input& input, uint64_t seed, int sample = 0);

/// A value for each of a case's inputs.
using Inputs = std::vector<Tensor>;
Inputs make_inputs(const Case& c, uint64_t seed, int sample);

/// Whether any input is giant. See tensor/periodic.h.
bool is_giant(const Case& c);

/// The bytes of all inputs together, in the largest sample; INT64_MAX if that overflows.
int64_t input_bytes(const Case& c);

}  // namespace opcliff
