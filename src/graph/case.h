#pragma once

#include <map>
#include <memory>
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
  /// Arguments with one label here are views of one block of memory, in whichever call they are.
  /// Each is placed by its own strides and offset, and where they meet the later one's values hold.
  std::string storage;
  /// It has rank 0, and is passed as a Python bool, int or float.
  bool number = false;
  /// Its gradient is compared, if the case has a backward pass.
  bool differentiated = false;
};

struct Step;

/// The steps inside a branch, a loop or a mode. They may read any name defined before them.
struct Body {
  std::vector<std::string> parameters;
  std::vector<Step> steps;
  Args outputs;
};

/// One call: of a torch operator, of a module, or of a region. See graph/regions.h for regions.
struct Step {
  std::string name;
  /// "aten::add.Tensor", or "aten::add" to let torch pick the overload. Empty for a module.
  std::string op;
  Args args;
  Kwargs kwargs;
  /// Called once with its own arguments. If that gives a torch.nn.Module, the step calls the
  /// module; if not, it calls `path` with the step's arguments followed by those.
  std::optional<Construct> module;
  std::vector<Body> bodies;
  /// `module` names a user's kernel and its reference. See graph/kernel_step.h.
  bool kernel = false;
};

/// How the gradients that flow into a case's results lie in memory.
enum class Upstream : uint8_t {
  each,  ///< The three that follow are tried in turn, through one conversion.
  contiguous,
  transposed,
  expanded,
  repeated,  ///< Contiguous, and each row the same but for its sign: a giant is judged by rows.
};
std::string_view name(Upstream upstream);

/// After each call, the gradients of the differentiated inputs and of the modules' parameters.
struct Backward {
  Upstream upstream = Upstream::each;
  /// If false, no input is marked yet, and each that PyTorch can differentiate is to be.
  bool chosen = false;
  /// Until then: only the weights that are marked already may be chosen, as a model's parameters
  /// are.
  bool marked_weights = false;
};

/// A user's own model, which a backend is given in place of the steps that stand for it.
struct Original {
  std::vector<Step> steps;
  std::vector<Ref> outputs;
  std::vector<std::string> imports;
  /// If it is a module, which holds the weights itself: each one's name there, such as "net.bias".
  std::optional<std::map<std::string, std::string>> weights;
};

/// A program and its inputs: the engine's one currency. Names are unique within a case, are Python
/// identifiers, and are defined before they are used.
struct Case {
  std::string id;
  std::vector<Input> inputs;
  std::vector<Step> steps;
  /// Never empty. A step with several results, named whole, gives each of them.
  std::vector<Ref> outputs;
  /// Further calls of the same loaded model. Each lists the arguments in which it differs from the
  /// first. See graph/calls.h.
  std::vector<std::vector<Input>> later_calls;
  std::optional<Backward> backward;
  /// Its caller has autocast on, to this dtype, during each call and not during the backward pass.
  std::optional<Dtype> autocast;
  /// A result must have the strides that it has in eager mode.
  bool compare_strides = false;
  /// What is imported first: a module's name, or "file:PATH".
  std::vector<std::string> imports;
  std::shared_ptr<const Original> original;
};

/// What the command line asks of every case.
struct Demands {
  bool gradients = false, strides = false;
  std::vector<std::string> imports;
};
Case with_demands(Case c, const Demands& demands);

/// The case as a backend is given it: with its original, if it has one.
Case as_given(Case c);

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

/// Whether it is one call of one operator, whose arguments are then those of the step.
bool is_operator(const Step& step);
/// Whether it names an operator that is not PyTorch's own.
bool is_custom(const Step& step);

/// Calls `visit` on every argument of the step, at any depth. That takes in the arguments in its
/// bodies, but for the names that those define.
void walk(Step& step, const std::function<void(Arg&)>& visit);
void walk(const Step& step, const std::function<void(const Arg&)>& visit);
/// The inputs and steps that a step reads, in order.
std::vector<Ref> refs_of(const Step& step);

/// Whether the operator's name says that it writes to an argument: `add_`, or an `out=` form.
bool writes_in_place(const Step& step);

/// The inputs and steps that the value `name` may depend on, itself included. A step that writes
/// in place, or might, counts if it shares any ancestor with them, or any memory.
std::set<std::string> ancestors(const Case& c, const std::string& name);

/// Several cases as one, sharing nothing. Case i's names get the prefix `pack_prefix(i)`.
Case merge(std::span<const Case* const> cases);
std::string pack_prefix(size_t index);

/// How many samples it takes to run every size of the case's sweep; 1 if it has none.
int samples_of(const Case& c);

/// The values of one input, for one sample of a run with this seed. Weights ignore the sample.
/// Sample 0 has the input's own shape, and sample k the k-th sizes of its sweep, over and over.
Tensor input_values(const Input& input, uint64_t seed, int sample = 0);

/// A value for each of a case's inputs, and then for each argument of each later call.
using Inputs = std::vector<Tensor>;
Inputs make_inputs(const Case& c, uint64_t seed, int sample);

/// Whether any input is giant. See tensor/periodic.h.
bool is_giant(const Case& c);

/// The bytes of all inputs together, in the largest sample; INT64_MAX if that overflows.
int64_t input_bytes(const Case& c);

}  // namespace opcliff
