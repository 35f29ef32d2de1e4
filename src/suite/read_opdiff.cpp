#include <algorithm>

#include "suite/limits.h"
#include "suite/read.h"
#include "support/hash.h"
#include "support/random.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

bool is_tensor_type(std::string_view type) {
  return is_one_of(type, {"tensor", "scalar_tensor", "const_tensor"});
}

/// The type of an input node that is not a ref.
std::string input_type(const Scope& scope, Node node) {
  if (!node.is(Kind::map)) {
    node.fail("an input must be a node, not " + node.describe() +
              "; write {type: const, value: ...} or {ref: ...}");
  }
  const auto type = node.find("type");
  if (type) {
    return read_choice(scope.resolve(*type), "type of input",
                       {"tensor", "scalar", "scalar_tensor", "const", "const_tensor", "int_list",
                        "list", "tuple", "optional", "ref"});
  }
  if (node.find("shape") || node.find("file")) return "tensor";
  node.fail("an input needs \"type\", or to be {ref: ...} with no other key");
}

Fields input_fields(const Scope& scope, Node node, std::string_view type) {
  if (is_tensor_type(type)) return tensor_fields(scope, node);
  if (type == "scalar")
    return {scope, node, "a scalar", {"type", "kind", "dtype", "value", "low", "high", "p"}};
  if (type == "const") return {scope, node, "a const", {"type", "value"}};
  if (type == "list") return {scope, node, "a list", {"type", "len", "elem"}};
  if (type == "optional") return {scope, node, "an optional", {"type", "p_none", "elem"}};
  return {scope, node, type == "tuple" ? "a tuple" : "an int_list", {"type", "elems"}};
}

/// Reads the inputs and constructors of one test, with one value for each template variable.
class CallReader {
 public:
  CallReader(Context& context, const std::string& id, Bindings vars)
      : scope_(context, Dialect::opdiff, std::move(vars)), random_(hash64(id, context.seed)) {
    case_.id = id;
  }

  /// A case with one step that has the test's arguments. The caller sets the step's operator or
  /// module.
  Case read_call(const Fields& test) {
    Step step{.name = "out"};
    step.args = read_inputs(test.need("in"), "\"in\"", 0);
    if (const auto kwargs = test.written("kwargs")) {
      for (const Entry& entry : scope_.entries(*kwargs, "\"kwargs\"")) {
        step.kwargs.push_back({std::string(entry.key.text()), read_input(entry.value, 0)});
      }
    }
    case_.outputs = {{step.name}};
    case_.steps.push_back(std::move(step));
    return std::move(case_);
  }

  /// Reads `path`, `args` and `kwargs` from `fields`. If there is a `common`, it supplies defaults.
  Construct read_construct(const Fields& fields, const Fields* common = nullptr, int depth = 0) {
    Construct construct{read_path(fields.need("path"), scope_.context())};
    auto args = fields.get("args");
    if (!args && common != nullptr) args = common->get("args");
    for (const Node item : args ? read_list(*args, "\"args\"") : std::vector<Node>()) {
      construct.args.push_back(read_literal(item, true, depth + 1));
    }
    if (common != nullptr) add_kwargs(construct.kwargs, *common, depth);
    add_kwargs(construct.kwargs, fields, depth);
    return construct;
  }

  const Scope& scope() const { return scope_; }

 private:
  void add_kwargs(Kwargs& kwargs, const Fields& fields, int depth) {
    const auto node = fields.written("kwargs");
    if (!node) return;
    const auto inherited = std::ssize(kwargs);
    for (const Entry& entry : scope_.entries(*node, "\"kwargs\"")) {
      NamedArg kwarg{std::string(entry.key.text()), read_literal(entry.value, true, depth + 1)};
      const auto end = kwargs.begin() + inherited;
      const auto old = std::ranges::find(kwargs.begin(), end, kwarg.name, &NamedArg::name);
      (old != end ? *old : kwargs.emplace_back()) = std::move(kwarg);
    }
  }

  /// Reads plain data. With `constructs`, as in a constructor's arguments, it may hold nested
  /// constructors.
  Arg read_literal(Node node, bool constructs, int depth) {
    scope_.count(node, depth);
    node = scope_.resolve(node);
    if (node.is_scalar()) return scalar_arg(node);
    if (node.is(Kind::list)) {
      Args items;
      for (const Node item : node.items())
        items.push_back(read_literal(item, constructs, depth + 1));
      return items;
    }
    const std::string type(constructs ? type_of(node) : "");
    if (type == "construct" || type == "module") {
      return read_construct({scope_, node, "a construct", {"type", "path", "args", "kwargs"}},
                            nullptr, depth);
    }
    if (is_tensor_type(type) || is_one_of(type, {"ref", "const", "scalar", "int_list"})) {
      scope_.object(node, "a constructor gets this " + type +
                              " node as a plain dict; write the value itself");
    }
    return read_dict(node, constructs, depth);
  }

  Dict read_dict(Node node, bool constructs, int depth) {
    Dict dict;
    for (const Entry& entry : scope_.entries(node, "a dict")) {
      if (!entry.key.is(Kind::text)) {
        scope_.object(entry.key,
                      "the key " + entry.key.describe() + " is passed as text; put it in quotes");
      }
      dict.items.push_back(
          {std::string(entry.key.text()), read_literal(entry.value, constructs, depth + 1)});
    }
    return dict;
  }

  Args read_inputs(Node node, std::string_view what, int depth) {
    Args args;
    for (const Node item : read_list(node, what)) args.push_back(read_input(item, depth + 1));
    return args;
  }

  Arg read_input(Node written, int depth) {
    scope_.count(written, depth);
    const Node node = scope_.follow(written);
    if (!node.is(Kind::map) && type_of(written) == "var") return read_literal(node, false, depth);
    const std::string type = input_type(scope_, node);
    if (is_tensor_type(type)) return add_input(read_tensor(scope_, node));

    const Fields fields = input_fields(scope_, node, type);
    if (type == "scalar") return read_scalar(fields);
    if (type == "list") return read_repeated(fields, depth);
    if (type == "optional") return read_optional(fields, depth);
    if (type == "tuple") return Tuple{read_inputs(fields.need("elems"), "\"elems\"", depth)};
    if (type == "int_list") return read_integers(fields.need("elems"), depth);
    const auto value = node.find("value");
    return read_literal(value ? *value : fields.need("value"), false, depth);
  }

  Ref add_input(Input input) {
    input.name = "x" + std::to_string(case_.inputs.size());
    case_.inputs.push_back(std::move(input));
    return {case_.inputs.back().name};
  }

  Tuple read_integers(Node node, int depth) {
    Tuple tuple;
    for (const Node item : read_list(node, "\"elems\"")) {
      scope_.count(item, depth);
      tuple.items.emplace_back(scope_.integer(item, "an element of an int_list"));
    }
    return tuple;
  }

  Args read_repeated(const Fields& fields, int depth) {
    const Node len = fields.need("len");
    const int64_t count = whole_number(scope_, len, "\"len\"");
    if (count < 0 || count > kMaxTestValues) {
      len.fail("\"len\" must be from 0 to the limit of " + with_commas(kMaxTestValues) + ", not " +
               with_commas(count));
    }
    const Node elem = element_of(fields);
    if (count == 0) check_form(scope_, elem);
    Args items;
    for (int64_t i = 0; i < count; ++i) items.push_back(read_input(elem, depth + 1));
    return items;
  }

  /// `elem` without resolving a variable, since read_input treats a variable and a bare literal
  /// differently.
  static Node element_of(const Fields& fields) {
    const auto elem = fields.written("elem");
    return elem ? *elem : fields.need("elem");
  }

  Arg read_optional(const Fields& fields, int depth) {
    const auto p_none = fields.get("p_none");
    const bool none = p_none && random_.chance(scope_.probability(*p_none, "\"p_none\""));
    // Read the element even if this seed draws None, so that a mistake in it shows with every seed.
    const size_t inputs = case_.inputs.size();
    Arg element = read_input(element_of(fields), depth + 1);
    if (!none) return element;
    case_.inputs.resize(inputs);
    return None{};
  }

  Arg read_scalar(const Fields& fields) {
    const std::optional<Dtype> declared = declared_dtype(fields);
    const Dtype dtype = declared ? *declared : read_dtype(fields.need("dtype"));
    const auto value = fields.get("value");
    if (fields.get("p")) {
      scope_.probability(fields.need("p"), "\"p\"");
      scope_.object(fields.key("p"), "\"p\" has no effect on a scalar; remove it");
    }
    for (const std::string_view key : {"low", "high"}) {
      if (!fields.get(key) || (!value && dtype != Dtype::boolean)) continue;
      scope_.object(fields.key(key), in_quotes(key) + " has no effect " +
                                         (value ? "beside \"value\"" : "on a bool") +
                                         "; remove it");
    }
    if (!value)
      return dtype == Dtype::boolean ? Arg(random_.chance(0.5)) : draw_number(fields, dtype);
    if (value->is(Kind::boolean)) return scalar_arg(*value);
    return std::visit([](auto number) { return Arg(number); }, scope_.number(*value, "\"value\""));
  }

  Arg draw_number(const Fields& fields, Dtype dtype) {
    constexpr int64_t kDefaultBound = 3;
    const bool bounded = fields.get("low") || fields.get("high");
    const auto check = [&](auto low, auto high) {
      if (low > high) fields.key("high").fail("\"low\" is above \"high\"; swap them");
    };
    if (is_integer(dtype)) {
      const int64_t low =
          bounded ? whole_number(scope_, fields.need("low"), "\"low\"") : -kDefaultBound;
      const int64_t high =
          bounded ? whole_number(scope_, fields.need("high"), "\"high\"") : kDefaultBound;
      check(low, high);
      return random_.between(low, high);
    }
    const double low = bounded ? scope_.real(fields.need("low"), "\"low\"") : -kDefaultBound;
    const double high = bounded ? scope_.real(fields.need("high"), "\"high\"") : kDefaultBound;
    check(low, high);
    const double share = random_.unit();
    return std::clamp(low * (1 - share) + high * share, low, high);
  }

  Scope scope_;
  Random random_;
  Case case_;
};

/// Makes a real first argument complex: from a last axis of 2 as (re, im), else with zeros.
void cast_first_to_complex(Case& c) {
  Step call = c.steps.back();
  const Ref* ref = call.args.empty() ? nullptr : call.args[0].get<Ref>();
  if (ref == nullptr) return;
  const TensorType type = find_input(c, ref->name)->spec.type;
  if (is_complex(type.dtype)) return;

  c.steps.clear();
  const auto add = [&](const char* name, const char* op, Args args) {
    c.steps.push_back({name, op, std::move(args)});
    return Ref{name};
  };
  Ref real = *ref;
  if (!is_float(type.dtype) || type.dtype == Dtype::bfloat16) {
    real = add("as_float", "aten::to.dtype", {real, Dtype::float32});
  }
  Args parts;
  if (!type.shape.empty() && type.shape.back() == 2) {
    parts = {add("re", "aten::select.int", {real, int64_t{-1}, int64_t{0}}),
             add("im", "aten::select.int", {real, int64_t{-1}, int64_t{1}})};
  } else {
    parts = {real, add("im", "aten::zeros_like", {real})};
  }
  call.args[0] = add("as_complex", "aten::complex", parts);
  c.steps.push_back(std::move(call));
}

/// The fields of a test. Unlike those of its nodes, they are checked strictly.
Fields test_fields(const Scope& scope, Node node) {
  const Words keys = {"id",   "op",  "in",     "kwargs",
                      "impl", "out", "device", "cast_input0_to_complex"};
  std::vector<Node> repeated;
  for (const Entry& entry : node.entries(&repeated)) {
    const std::string_view key = entry.key.text();
    if (is_one_of(key, keys)) continue;
    entry.key.fail("unknown key " + in_quotes(key) + " in a test" +
                   suggest(is_one_of(key, {"inputs", "args"}) ? "in" : key, keys));
  }
  for (const Node key : repeated) {
    if (key.text() == "op") key.fail("this test has a second \"op\"; start each test with \"- \"");
  }
  Fields fields(scope, node, "a test", keys);
  if (const auto impl = fields.get("impl")) read_text(*impl, "\"impl\"");
  if (const auto device = fields.get("device"))
    read_choice(*device, "device", {"cpu", "gpu", "cuda", "mps"});
  if (const auto out = fields.get("out")) check_form(scope, *out);
  return fields;
}

void add_side(Test& test, Case side) {
  test.sides.push_back(std::make_shared<const Case>(std::move(side)));
}

Test operator_test(Context& context, const Fields& fields, const std::string& id, bool cast) {
  Test test{id};
  const std::string op = read_operator(fields.need("op"), test);
  Case call = CallReader(context, id, {}).read_call(fields);
  call.steps[0].op = op;
  if (cast) cast_first_to_complex(call);
  add_side(test, std::move(call));
  return test;
}

Fields op_fields(const Scope& scope, Node op, std::string_view type) {
  if (type == "module") return {scope, op, "a module", {"type", "path", "args", "kwargs"}};
  if (type == "template_module") {
    return {scope, op, "a template", {"type", "path", "vars", "cases", "args", "kwargs"}};
  }
  return {scope, op, "a pair", {"type", "vars", "cases", "common", "a", "b"}};
}

void add_pair(Test& test, CallReader& reader, const Fields& pair, const Case& call) {
  std::optional<Fields> common;
  if (const auto node = pair.get("common"))
    common.emplace(reader.scope(), *node, "\"common\"", Words{"args", "kwargs"});
  for (const std::string letter : {"a", "b"}) {
    const Fields fields(reader.scope(), pair.need(letter), "a side of a pair",
                        {"type", "impl", "path", "args", "kwargs"});
    if (const auto type = fields.get("type")) read_choice(*type, "type of side", {"module"});
    if (const auto impl = fields.get("impl")) read_text(*impl, "\"impl\"");
    Case side = call;
    side.id += "__" + letter;
    side.steps[0].module = reader.read_construct(fields, common ? &*common : nullptr);
    add_side(test, std::move(side));
  }
}

Test module_test(Context& context, const Fields& fields, std::string_view type,
                 const std::string& id, Bindings vars) {
  CallReader reader(context, id, std::move(vars));
  const Fields op = op_fields(reader.scope(), fields.need("op"), type);
  Test test{id};
  Case call = reader.read_call(fields);
  if (type == "template_compare_pair") {
    add_pair(test, reader, op, call);
  } else {
    call.steps[0].module = reader.read_construct(op);
    add_side(test, std::move(call));
  }
  return test;
}

}  // namespace

void check_form(const Scope& scope, Node node) {
  if (type_of(node) == "var") return;
  if (type_of(node) == "ref") {
    if (const auto name = node.find("ref"); !name || name->is_scalar()) scope.follow(node);
    return;
  }
  const std::string type = input_type(scope, node);
  input_fields(scope, node, type);
  for (const auto& [key, value] : node.entries()) {
    if (key.text() == "dtype" && value.is(Kind::text)) read_dtype(value);
    if (key.text() == "elem" && is_one_of(type, {"list", "optional"})) check_form(scope, value);
    if (key.text() != "elems" || type != "tuple") continue;
    for (const Node item : value.items()) check_form(scope, item);
  }
}

std::vector<Test> read_opdiff_tests(Context& context, Node node) {
  const Scope scope(context, Dialect::opdiff);
  const Fields fields = test_fields(scope, node);
  const auto id_or = [&](const char* otherwise) {
    const auto id = fields.get("id");
    return id ? read_text(*id, "an id") : otherwise;
  };
  const auto flag = fields.get("cast_input0_to_complex");
  const bool cast = flag && read_flag(*flag, "\"cast_input0_to_complex\"");
  const Node op = fields.need("op");
  if (!op.is(Kind::map)) return {operator_test(context, fields, id_or("None"), cast)};

  if (cast) scope.object(*flag, "\"cast_input0_to_complex\" has no effect on a module; remove it");
  const auto type_node = op.find("type");
  if (!type_node) op.fail("a module needs \"type\"; add type: module");
  const std::string type =
      read_choice(*type_node, "type of op", {"module", "template_module", "template_compare_pair"});
  if (type == "module") return {module_test(context, fields, type, id_or("None"), {})};

  const std::string base = id_or(type == "template_module" ? "template" : "template_compare_pair");
  std::vector<Test> tests;
  for_variants(scope, op_fields(scope, op, type), [&](Variant variant) {
    context.count_bytes(node, base.size());
    tests.push_back(
        module_test(context, fields, type, base + variant.id_suffix, std::move(variant.vars)));
  });
  return tests;
}

}  // namespace opcliff::suite
