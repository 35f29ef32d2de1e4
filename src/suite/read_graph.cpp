#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "graph/regions.h"
#include "suite/read.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

/// A name must be valid in Python, since it becomes a variable of a repro script.
bool is_python_keyword(std::string_view name) {
  return is_one_of(
      name,
      {"False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
       "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
       "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
       "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"});
}

std::string read_device(Node node) {
  std::string text = read_text(node, "a device");
  const size_t colon = std::min(text.find(':'), text.size());
  const bool numbered = colon + 1 < text.size() &&
                        text.find_first_not_of("0123456789", colon + 1) == std::string::npos;
  if (!is_identifier(text.substr(0, colon)) || (colon < text.size() && !numbered)) {
    node.fail(in_quotes(text) + " is not a device; write it like cpu or cuda:0");
  }
  return text;
}

std::complex<double> read_complex(Node node) {
  std::vector<double> parts;
  for (const Node part : node.items()) {
    if (!part.is(Kind::integer) && !part.is(Kind::real)) {
      part.fail("a part of a complex number must be a number, not " + part.describe());
    }
    parts.push_back(plain_real(part.text()));
  }
  if (parts.size() != 2) node.fail("a complex number must be [re, im]");
  return {parts[0], parts[1]};
}

class GraphReader {
 public:
  explicit GraphReader(Context& context) : scope_(context, Dialect::graph) {}

  Test read(Node node) {
    const Fields fields(scope_, node, "a graph test",
                        {"id", "inputs", "graph", "outputs", "later_calls", "grad", "autocast",
                         "compare_strides", "imports"});
    const auto id = fields.get("id");
    case_.id = test_.id = id ? read_text(*id, "an id") : "None";
    if (const auto inputs = fields.written("inputs")) read_inputs(*inputs);
    case_.steps = read_steps(fields.need("graph"), 0);
    const auto is_kernel = [](const Step* step) { return step->kernel; };
    if (const auto all = all_steps(case_.steps);
        all.size() > 1 && std::ranges::any_of(all, is_kernel))
      fields.key("graph").fail("a step with \"kernel\" must be the only one of its graph");
    case_.outputs = read_outputs(fields, case_.steps);
    if (case_.outputs.empty())
      fields.need("outputs").fail("\"outputs\" is empty; leave it out to use the last step");
    read_calling(scope_, fields, case_);
    test_.sides.push_back(std::make_shared<const Case>(std::move(case_)));
    return std::move(test_);
  }

 private:
  enum class Role : uint8_t { input, step, later_step, in_ended_body };

  std::string declare(Node node, Role role) {
    std::string name = read_text(node, "a name");
    if (!is_identifier(name)) {
      node.fail(in_quotes(name) +
                " cannot be a name; use letters, digits and _, and start with a letter");
    }
    if (is_python_keyword(name)) {
      node.fail(in_quotes(name) + " is a Python keyword; use another name, such as " + name + "_");
    }
    if (!names_.emplace(name, role).second) {
      node.fail("the name " + in_quotes(name) + " is taken in this test; use another");
    }
    return name;
  }

  void read_inputs(Node node) {
    const std::vector<Entry> entries = scope_.entries(node, "\"inputs\"");
    case_.inputs.reserve(entries.size());
    for (const Entry& entry : entries) {
      scope_.count(entry.value, 0);
      case_.inputs.push_back(read_input(scope_, scope_.follow(entry.value)));
      case_.inputs.back().name = declare(entry.key, Role::input);
      for (const Input& input :
           case_.inputs.back().sweep.empty() ? std::vector<Input>() : case_.inputs) {
        if (!input.sweep.empty() &&
            std::ssize(input.sweep.begin()->second) + 1 != samples_of(case_)) {
          entry.value.fail(
              "the sweeps of a test are walked together, so they must have one length");
        }
      }
    }
  }

  std::vector<Step> read_steps(Node node, int depth) {
    // Reserve the names that the suite gives first, so that a generated name never clashes with
    // one.
    std::vector<Fields> listed;
    for (const Node step : read_list(node, "\"graph\"")) {
      listed.emplace_back(scope_, step, "a step",
                          Words{"name", "op", "module", "kernel", "args", "kwargs", "bodies"});
      if (const auto name = listed.back().get("name")) declare(*name, Role::later_step);
    }
    std::vector<Step> steps;
    steps.reserve(listed.size());
    test_.operators.reserve(listed.size());
    for (const Fields& fields : listed) {
      Step step = read_step(fields, depth);
      const auto name = fields.get("name");
      step.name = name          ? std::string(name->text())
                  : step.kernel ? default_name("kernel")
                                : default_name(fmt::format("step{}", steps_read_ + 1));
      ++steps_read_;
      names_[step.name] = Role::step;
      steps.push_back(std::move(step));
    }
    return steps;
  }

  std::string default_name(std::string name) const {
    while (names_.contains(name)) name += '_';
    return name;
  }

  Step read_step(const Fields& fields, int depth) {
    scope_.count(fields.node(), depth);
    Step step;
    const auto bodies = fields.get("bodies");
    const Words regions = {kCond, kWhileLoop, kScan, kMap, kAutocast, kNoGrad, kEnableGrad};
    step.kernel = fields.get("kernel").has_value();
    if (const auto module = fields.get(step.kernel ? "kernel" : "module")) {
      if (step.kernel &&
          (fields.get("op") || fields.get("module") || fields.get("kwargs") || bodies))
        fields.key("kernel").fail("a step with \"kernel\" has only \"name\" and \"args\" besides");
      if (fields.get("op") || bodies)
        fields.key("module").fail("a step has \"op\" or \"module\"; remove one");
      in_module_ = true;
      step.module = read_construct(*module, "a module", 0);
      in_module_ = false;
    } else if (bodies) {
      step.op = read_choice(fields.need("op"), "kind of region", regions);
    } else {
      step.op = read_operator(fields.need("op"), test_);
    }
    if (const auto args = fields.get("args")) step.args = read_args(*args, "\"args\"", 0);
    if (const auto kwargs = fields.written("kwargs"))
      step.kwargs = read_kwargs(*kwargs, "\"kwargs\"", 0);
    if (!bodies) return step;
    for (const Node body : read_list(*bodies, "\"bodies\""))
      step.bodies.push_back(read_body(body, depth + 1));
    check_region(fields, step);
    return step;
  }

  Body read_body(Node node, int depth) {
    const Fields fields(scope_, node, "a body", {"inputs", "graph", "outputs"});
    Body body;
    if (const auto names = fields.get("inputs")) {
      for (const Node name : read_list(*names, "a body's \"inputs\""))
        body.parameters.push_back(declare(name, Role::input));
    }
    body.steps = read_steps(fields.need("graph"), depth);
    for (const Ref& output : read_outputs(fields, body.steps)) body.outputs.emplace_back(output);
    for (const std::string& name : body.parameters) names_[name] = Role::in_ended_body;
    for (const Step& step : body.steps) names_[step.name] = Role::in_ended_body;
    return body;
  }

  std::vector<Ref> read_outputs(const Fields& fields, const std::vector<Step>& steps) {
    const auto node = fields.get("outputs");
    if (!node) {
      if (steps.empty()) fields.key("graph").fail("the graph is empty; add a step");
      return {{steps.back().name}};
    }
    std::vector<Ref> outputs;
    for (const Node output :
         node->is_scalar() ? std::vector{*node} : read_list(*node, "\"outputs\"")) {
      if (!output.text().starts_with('$')) {
        output.fail("an output must be a $name, not " + output.describe() +
                    similar_name(output.text()));
      }
      outputs.push_back(read_ref(output));
    }
    return outputs;
  }

  std::string similar_name(std::string_view name) const {
    std::vector<std::string> known;
    for (const auto& [each, role] : names_) {
      if (role < Role::later_step) known.push_back("$" + each);
    }
    return did_you_mean("$" + std::string(name), known);
  }

  Ref read_ref(Node node) const {
    const std::string_view text = node.text().substr(1);
    const size_t dot = std::min(text.find('.'), text.size());
    Ref ref{std::string(text.substr(0, dot))};
    const char* end = text.data() + text.size();
    const bool indexed = dot < text.size() &&
                         std::from_chars(&text[dot] + 1, end, ref.index).ptr == end &&
                         ref.index >= 0;
    if (!is_identifier(ref.name) || (dot < text.size() && !indexed)) {
      node.fail(node.describe() +
                " is not a reference; write $name or $name.1, or $$ for a dollar sign");
    }
    if (in_module_)
      node.fail("a module is built before the graph runs; move " + node.describe() +
                " to the step's \"args\"");
    const auto found = names_.find(ref.name);
    if (found == names_.end()) {
      const std::string hint = similar_name(ref.name);
      node.fail("unknown name " + in_quotes("$" + ref.name) +
                (hint.empty() ? "; define it in \"inputs\" or in an earlier step" : hint));
    }
    if (found->second == Role::later_step) {
      node.fail(node.describe() + " is used before its step has run; move that step up");
    }
    if (found->second == Role::in_ended_body) {
      node.fail(node.describe() + " is known only inside its body; list it in that body's outputs");
    }
    if (indexed && found->second == Role::input) {
      node.fail("an input is one tensor, and has no numbered results; write $" + ref.name);
    }
    return ref;
  }

  Args read_args(Node node, std::string_view what, int depth) {
    const std::vector<Node> items = read_list(node, what);
    Args args;
    args.reserve(items.size());
    for (const Node item : items) args.push_back(read_arg(item, depth + 1));
    return args;
  }

  Kwargs read_kwargs(Node node, std::string_view what, int depth) {
    Kwargs kwargs;
    for (const Entry& entry : scope_.entries(node, what)) {
      kwargs.push_back({std::string(entry.key.text()), read_arg(entry.value, depth + 1)});
    }
    return kwargs;
  }

  Construct read_construct(Node node, std::string_view what, int depth) {
    const Fields fields(scope_, node, what, {"path", "args", "kwargs"});
    Construct construct{read_path(fields.need("path"), scope_.context())};
    if (const auto args = fields.get("args")) construct.args = read_args(*args, "\"args\"", depth);
    if (const auto kwargs = fields.written("kwargs"))
      construct.kwargs = read_kwargs(*kwargs, "\"kwargs\"", depth);
    return construct;
  }

  Arg read_arg(Node node, int depth) {
    scope_.count(node, depth);
    if (node.is(Kind::list)) return read_args(node, "a list", depth);
    if (node.is(Kind::map)) return read_tagged(node, depth);
    if (node.text().starts_with("$$")) return std::string(node.text().substr(1));
    if (node.text().starts_with('$')) return read_ref(node);
    return scalar_arg(node);
  }

  /// An argument such as {dtype: float64}.
  Arg read_tagged(Node node, int depth) {
    const std::vector<Entry> entries = scope_.entries(node, "an argument");
    if (entries.size() != 1) {
      node.fail(
          "a mapping in an argument has one key, as in {dtype: float32}; put tensors in "
          "\"inputs\", and write a Python dict as {dict: {...}}");
    }
    const Node value = entries[0].value;
    const std::string tag = read_choice(entries[0].key, "kind of argument",
                                        {"dtype", "memory_format", "layout", "device", "complex",
                                         "tuple", "dict", "construct", "var"});
    if (tag == "dtype") return read_dtype(value);
    if (tag == "device") return Symbol{tag, read_device(value)};
    if (tag == "complex") return read_complex(value);
    if (tag == "tuple") return Tuple{read_args(value, "a tuple", depth)};
    if (tag == "dict") return Dict{read_kwargs(value, "a dict", depth)};
    if (tag == "construct") return read_construct(value, "a construct", depth);
    if (tag == "var") return scope_.integer(node, "a dim");
    if (tag == "layout") {
      return Symbol{tag, read_choice(value, tag,
                                     {"strided", "sparse_coo", "sparse_csr", "sparse_csc",
                                      "sparse_bsr", "sparse_bsc", "jagged", "_mkldnn"})};
    }
    return Symbol{tag, read_choice(value, tag,
                                   {"contiguous_format", "preserve_format", "channels_last",
                                    "channels_last_3d"})};
  }

  Scope scope_;
  Test test_;
  Case case_;
  std::map<std::string, Role> names_;
  size_t steps_read_ = 0;
  bool in_module_ = false;
};

}  // namespace

Test read_graph_test(Context& context, Node node) { return GraphReader(context).read(node); }

}  // namespace opcliff::suite
