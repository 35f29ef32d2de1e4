// The keys of a graph test that say how its model is called.

#include <algorithm>

#include "graph/calls.h"
#include "graph/sweep.h"
#include "suite/read.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

std::vector<Node> one_or_list(Node node, std::string_view what) {
  return node.is_scalar() ? std::vector{node} : read_list(node, what);
}

Input& input_named(Case& c, Node node) {
  std::string name = read_text(node, "an input's name");
  if (name.starts_with('$')) name.erase(0, 1);
  if (Input* input = find_input(c, name)) return *input;
  std::vector<std::string> names;
  for (const Input& input : c.inputs) names.push_back(input.name);
  node.fail("this test has no input " + in_quotes(name) + did_you_mean(name, names));
}

void read_later_calls(const Scope& scope, Node node, Case& c) {
  if (is_symbolic(c)) node.fail(R"(give "later_calls" or a "sweep", not both)");
  for (const Node call : read_list(node, "\"later_calls\"")) {
    scope.context().count_bytes(call, (c.inputs.size() + c.steps.size()) * sizeof(Step));
    std::vector<Input>& inputs = c.later_calls.emplace_back();
    for (const Entry& entry : scope.entries(call, "a call")) {
      const Input& first = input_named(c, entry.key);
      Input input = read_input(scope, scope.follow(entry.value));
      if (first.spec.constant || input.spec.constant)
        entry.key.fail("a weight is part of the model, so a call cannot give it");
      if (!input.sweep.empty()) entry.value.fail("a later call has one shape; add more calls");
      if (input.number != first.number)
        entry.value.fail(in_quotes(first.name) + " must be a number in every call, or in none");
      input.name = first.name;
      if (input.stream.empty()) input.stream = input.name + "_" + std::to_string(calls_of(c));
      inputs.push_back(std::move(input));
    }
  }
}

void read_backward(const Scope& scope, Node node, Case& c) {
  if (!node.is(Kind::map)) {
    if (read_flag(node, "\"grad\"")) c.backward.emplace();
    return;
  }
  const Fields fields(scope, node, "\"grad\"", {"of", "upstream"});
  Backward backward;
  if (const auto layout = fields.get("upstream")) {
    const std::string word = read_choice(
        *layout, "upstream layout", {"each", "contiguous", "transposed", "expanded", "repeated"});
    for (const auto each :
         {Upstream::contiguous, Upstream::transposed, Upstream::expanded, Upstream::repeated}) {
      if (name(each) == word) backward.upstream = each;
    }
  }
  if (const auto names = fields.get("of")) {
    backward.chosen = true;
    for (const Node name : one_or_list(*names, "\"of\"")) {
      Input& input = input_named(c, name);
      if (input.number || !is_inexact(input.spec.type.dtype))
        name.fail(in_quotes(input.name) + " has no gradient, as it is no float or complex tensor");
      input.differentiated = true;
    }
  }
  c.backward = backward;
}

/// A file is found as that of a module is.
std::string read_import(Node node, Context& context) {
  std::string name = read_text(node, "an import");
  if (name.ends_with(".py") && !name.starts_with("file:")) name.insert(0, "file:");
  if (name.starts_with("file:"))
    return "file:" + find_code_file(name.substr(5), node, context).string();
  if (!std::ranges::all_of(split(name, '.'), is_identifier))
    node.fail(in_quotes(name) + " cannot be imported; write it like my_ops.py or package.ops");
  return name;
}

void check_storages(Node where, const Case& c) {
  std::map<std::string, Dtype> dtypes;
  for (int call = 0; call < calls_of(c); ++call) {
    for (const Input& input : inputs_in_call(c, call)) {
      const Dtype dtype = input.spec.type.dtype;
      if (input.storage.empty() || dtypes.emplace(input.storage, dtype).first->second == dtype)
        continue;
      where.fail("the inputs in the storage " + in_quotes(input.storage) +
                 " must have one dtype; to change it, use aten::view.dtype in a step");
    }
  }
}

}  // namespace

Input read_input(const Scope& scope, Node node) {
  if (!node.find("number")) return read_tensor(scope, node);
  const Node value = Fields(scope, node, "a number", {"number"}).need("number");
  const Scalar number = value.is(Kind::boolean) ? Scalar(read_flag(value, "a number"))
                        : value.is(Kind::real)  ? Scalar(*scalar_arg(value).get<double>())
                                                : scope.number(value, "a number");
  const Dtype dtype = std::holds_alternative<bool>(number)      ? Dtype::boolean
                      : std::holds_alternative<int64_t>(number) ? Dtype::int64
                                                                : Dtype::float64;
  return {.spec = {{dtype, {}}, Full{number}}, .number = true};
}

void read_calling(const Scope& scope, const Fields& fields, Case& c) {
  if (const auto names = fields.get("imports")) {
    for (const Node name : one_or_list(*names, "\"imports\""))
      c.imports.push_back(read_import(name, scope.context()));
  }
  if (const auto calls = fields.get("later_calls")) read_later_calls(scope, *calls, c);
  if (const auto grad = fields.get("grad")) read_backward(scope, *grad, c);
  if (const auto dtype = fields.get("autocast")) {
    read_choice(*dtype, "dtype for autocast", {"float16", "bfloat16"});
    c.autocast = read_dtype(*dtype);
  }
  if (const auto flag = fields.get("compare_strides"))
    c.compare_strides = read_flag(*flag, "\"compare_strides\"");
  check_storages(fields.node(), c);
}

}  // namespace opcliff::suite
