#include <numbers>
#include <set>

#include "check.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string with_inputs(const std::string& inputs) {
  return "dims: {N: 2}\npresets: {x: {type: tensor, shape: [N], kind: float}}\n"
         "tests:\n- id: t\n  op: a::f\n  in: [" +
         inputs + "]\n";
}

std::string with_template(const std::string& keys, const std::string& inputs = "") {
  return "dims: {N: 2}\ntests:\n- id: t\n  op: {type: template_module, path: a.B, " + keys +
         "}\n  in: [" + inputs + "]\n";
}

std::string step_of(const std::string& text) { return lines_of(only_case(text)).back(); }

/// The step with each draw of its nodes, over many seeds.
std::set<std::string> draws_of(const std::string& node) {
  std::set<std::string> steps;
  for (uint64_t seed = 0; seed < 80; ++seed) {
    const std::string step = lines_of(only_case(with_inputs(node), seed)).back();
    steps.insert(step.substr(step.find('[') + 1, step.rfind(']') - step.find('[') - 1));
  }
  return steps;
}

TEST(OpdiffTest, TensorsBecomeInputsInOrder) {
  const Case c = only_case(
      with_inputs(
          "{ref: x}, {type: ref, ref: x}, {type: scalar_tensor, dtype: float64, value: 3}") +
      "  kwargs: {w: {type: const_tensor, shape: [N, 1], kind: float, dtype: int8, value: [[1], "
      "[2]]}}\n");
  EXPECT_THAT(lines_of(c),
              ElementsAre("x0: {shape: [2], dtype: float32, init: normal}",
                          "x1: {shape: [2], dtype: float32, init: normal}",
                          "x2: {shape: [], dtype: float64, values: [3.0], constant: true}",
                          "x3: {shape: [2, 1], dtype: int8, values: [1, 2], constant: true}",
                          "- {name: out, op: a::f, args: [$x0, $x1, $x2], kwargs: {w: $x3}}"));
  EXPECT_NE(input_values(c.inputs[0], 0).bytes(), input_values(c.inputs[1], 0).bytes());
}

TEST(OpdiffTest, DistributionsHaveOpdiffsDefaults) {
  const Case c = only_case(with_inputs(
      "{type: tensor, shape: [1], kind: int, low: '1'}, {type: tensor, shape: [1], kind: bool}, "
      "{type: const_tensor, shape: [1], kind: float, init: uniform, low: N}, {type: tensor, shape: "
      "[1], dtype: complex64}"));
  EXPECT_THAT(lines_of(c)[0], HasSubstr("int64, init: randint, low: 1, high: 10"));
  EXPECT_THAT(lines_of(c)[1], HasSubstr("bool, init: bernoulli, p: 0.5"));
  EXPECT_THAT(lines_of(c)[2], HasSubstr("init: uniform, low: 2.0, high: 10.0, constant: true"));
  EXPECT_EQ(std::get<Normal>(c.inputs.at(3).spec.fill).deviation, std::numbers::sqrt2);
}

TEST(OpdiffTest, ContainersAndConstants) {
  EXPECT_EQ(
      step_of(with_inputs("{type: int_list, elems: [0, -1]}, {type: list, len: 0, elem: {ref: x}}, "
                          "{type: tuple, elems: [{ref: x}, {type: const, value: null}]}, {type: "
                          "const, value: [1e-3, '1e-3', $x, {k: 1}]}") +
              "  kwargs: {all: {type: list, len: N, elem: {ref: x}}}\n"),
      R"(- {name: out, op: a::f, args: [{tuple: [0, -1]}, [], {tuple: [$x0, null]}, [0.001, "1e-3", $$x, {dict: {k: 1}}]], kwargs: {all: [$x1, $x2]}})");
}

TEST(OpdiffTest, ScalarsAndOptionalsAreDrawn) {
  EXPECT_THAT(draws_of("{type: scalar, kind: int}"),
              ElementsAre("-1", "-2", "-3", "0", "1", "2", "3"));
  EXPECT_THAT(draws_of("{type: scalar, dtype: int8, low: 1, high: N}"), ElementsAre("1", "2"));
  EXPECT_THAT(draws_of("{type: scalar, kind: bool}"), ElementsAre("false", "true"));
  EXPECT_THAT(draws_of("{type: scalar, kind: float, value: 2}"), ElementsAre("2"));
  EXPECT_THAT(draws_of("{type: scalar, kind: float, low: 5, high: 6}"),
              testing::Each(testing::StartsWith("5.")));
  EXPECT_THAT(draws_of("{type: optional, elem: {ref: x}}"), ElementsAre("$x0"));
  EXPECT_THAT(draws_of("{type: optional, p_none: 0.5, elem: {ref: x}}, {ref: x}"),
              ElementsAre("$x0, $x1", "null, $x0"));
}

TEST(OpdiffTest, ADrawDoesNotDependOnOtherTests) {
  const std::string rest = ", op: a::f, in: [{type: scalar, kind: float}]}\n";
  const Suite both = parse("tests:\n- {id: a" + rest + "- {id: b" + rest, 7);
  const Lines alone = lines_of(only_case("tests:\n- {id: b" + rest, 7));
  EXPECT_EQ(lines_of(*both.tests.at(1).sides[0]), alone);
  EXPECT_NE(lines_of(*both.tests[0].sides[0]), alone);
}

TEST(OpdiffTest, ModulesAndNestedConstructs) {
  EXPECT_EQ(step_of("tests:\n- in: []\n  op: {type: module, path: a.B, args: [[{type: construct, "
                    "path: a.C}]], "
                    "kwargs: {eps: 1e-5, m: {type: module, path: a.D, args: [N]}}}"),
            "- {name: out, module: {path: a.B, args: [[{construct: {path: a.C}}]], kwargs: {eps: "
            "1.0e-05, m: {construct: {path: a.D, args: [N]}}}}}");
}

TEST(OpdiffTest, InertKeysAreAccepted) {
  const Suite suite =
      parse(with_inputs("{ref: x}") +
            "  impl: eager\n  device: gpu\n  out: {type: tensor, shape: [Unknown], kind: float}\n");
  EXPECT_EQ(lines_of(*suite.tests.at(0).sides[0]), lines_of(only_case(with_inputs("{ref: x}"))));
  EXPECT_THAT(suite.warnings, IsEmpty());
}

TEST(OpdiffTest, CastToComplexAddsStepsForARealInput) {
  const auto steps = [](const std::string& keys) {
    const Lines lines = lines_of(only_case(with_inputs("{type: tensor, " + keys + "}") +
                                           "  cast_input0_to_complex: true\n"));
    return Lines(lines.begin() + 1, lines.end());
  };
  EXPECT_THAT(steps("shape: [2], dtype: complex64"),
              ElementsAre("- {name: out, op: a::f, args: [$x0]}"));
  EXPECT_THAT(
      steps("shape: [3, 2], kind: float"),
      ElementsAre(HasSubstr("select.int, args: [$x0, -1, 0]"),
                  HasSubstr("select.int, args: [$x0, -1, 1]"),
                  HasSubstr("complex, args: [$re, $im]"), HasSubstr("a::f, args: [$as_complex]")));
  EXPECT_THAT(steps("shape: [3], kind: int"),
              ElementsAre(HasSubstr("to.dtype"), HasSubstr("zeros_like"),
                          HasSubstr("complex, args: [$as_float, $im]"),
                          HasSubstr("a::f, args: [$as_complex]")));
}

TEST(OpdiffTest, WhatIsIgnoredGetsAWarning) {
  const std::string test = "{op: a::f, in: []}";
  expect_warnings({
      {with_inputs("{type: tensor, shape: [1], kind: float, ^inti: ones}"),
       R"(did you mean "init"?)"},
      {with_inputs("{type: tensor, shape: [1], kind: float, ^low: 1}"), "use init: uniform"},
      {with_inputs("{type: tensor, shape: [1], kind: int, high: ^2.5}"), "write 2"},
      {with_inputs("{type: tensor, shape: [1], dtype: complex64, ^mean: 1}"), "only the real part"},
      {with_inputs("{type: scalar, kind: bool, ^p: 0.9}"), "no effect"},
      {with_inputs("{type: scalar, kind: int, value: 1, ^low: 0}"), "no effect"},
      {with_inputs("{type: const, value: 1, ^value: 2}"), "given twice"},
      {with_inputs("{type: list, len: 3, elem: {type: const, value: 1, ^note: x}}"), "unknown key"},
      {with_template("args: [^{type: const, value: 1}]"), "plain dict"},
      {with_template("vars: {^N: [7, 8]}"), "overrides"},
      {"^dim: {}\nx-shared: 1\ntests: []", R"(did you mean "dims"?)"},
      {"tests: [" + test + ", ^" + test + ", " + test + "]", R"(the id "None" too)"},
  });
}

TEST(OpdiffTest, MistakesNameTheirPlace) {
  expect_errors({
      {with_inputs("") + "  ^kwarg: {}",
       R"(unknown key "kwarg" in a test; did you mean "kwargs"?)"},
      {"tests:\n- {op: a::f, ^inputs: []}", R"(did you mean "in"?)"},
      {"tests:\n- ^{op: a::f}", R"(a test needs "in")"},
      {with_inputs("") + "  id: u\n  ^op: a::g", R"(a second "op")"},
      {with_inputs("") + "  device: ^tpu", "unknown device"},
      {with_inputs("") + "  impl: ^[a]", "must be text"},
      {with_inputs("") + "  out: {type: ^tensr}", R"(did you mean "tensor"?)"},
      {with_inputs("") + "  cast_input0_to_complex: ^2", "true or false"},
      {with_inputs("^3"), "{type: const, value: ...}"},
      {with_inputs("^{value: 3}"), R"(needs "type")"},
      {with_inputs("{ref: ^X}"), R"(unknown preset "X"; did you mean "x"?)"},
      {with_inputs("^{type: const}"), R"(needs "value")"},
      {with_inputs("{type: tensor, kind: int, ^shpae: [1]}"), R"(did you mean "shape"?)"},
      {with_inputs("^{type: scalar, kind: int, low: 1}"), R"(needs "high")"},
      {with_inputs("{type: scalar, kind: int, low: 2, ^high: 1}"), "is above"},
      {with_inputs("{type: list, len: ^-1, elem: {ref: x}}"), "must be from 0"},
      {with_inputs("{type: optional, p_none: ^2, elem: {ref: x}}"), "from 0 to 1"},
      {with_inputs("{type: optional, p_none: 1, elem: {ref: ^z9}}"), "unknown preset"},
      {with_inputs("{type: const_tensor, shape: [3], kind: int, value: ^[1, 2]}"),
       "needs 3 values"},
      {"tests:\n- {op: ^{path: a.B}, in: []}", "add type: module"},
      {"presets: {unused: {type: tensor, shape: [1], dtype: ^half}}", R"(did you mean "float16"?)"},
      {"presets: {a: {ref: ^a}}", "leads back to itself"},
      {"dims: {N: ^-1}", "0 or more"},
      {with_template("vars: {size: ^[]}"), "has no values"},
      {with_template("vars: {size: ^3}"), "must be a list"},
      {with_template("vars: {size: [1]}, cases: [{^sise: 1}]"), R"(did you mean "size"?)"},
      {with_template("vars: {size: [1]}, args: [{var: ^sise}]"), R"(did you mean "size"?)"},
  });
}

TEST(Templates, VariablesAreSortedAndTheLastVariesFastest) {
  EXPECT_THAT(ids_of(parse(with_template("vars: {b: [2, 1], a: [yes, null]}")).tests),
              ElementsAre("t__a=True__b=2", "t__a=True__b=1", "t__a=None__b=2", "t__a=None__b=1"));
}

TEST(Templates, CasesAreCrossedWithWhatTheyLeaveUnset) {
  EXPECT_THAT(
      ids_of(parse(with_template("vars: {a: [1, 2], b: [3, 4]}, cases: [{b: 9}, {a: 5, b: 6}]"))
                 .tests),
      ElementsAre("t__a=1__b=9", "t__a=2__b=9", "t__a=5__b=6"));
}

TEST(Templates, IdsUsePythonsSpelling) {
  EXPECT_THAT(
      ids_of(parse(with_template(
                       "vars: {v: [0.50, [1, 2], [a], {k: 1}, 0x10, -1, 1e-3, 1.0e-5, a b]}"))
                 .tests),
      ElementsAre("t__v=0_5", "t__v=_1__2_", "t__v=__a__", "t__v=__k___1_", "t__v=16", "t__v=-1",
                  "t__v=1e-3", "t__v=1e-05", "t__v=a_b"));
  EXPECT_EQ(only_case("tests: [{op: {type: template_module, path: a.B}, in: []}]").id, "template");
}

TEST(Templates, VariablesReachArgumentsShapesAndPresets) {
  const Case c =
      only_case("presets: {p: {type: tensor, shape: [n, {var: k}], dtype: {var: d}, high: k}}\n" +
                with_template("vars: {n: [N], k: [3], d: [int8], which: [p]}, args: [{var: n}, "
                              "[{type: var, name: k}], {var: N}]",
                              "{ref: {var: which}}, {var: k}"));
  EXPECT_EQ(c.id, "t__d=int8__k=3__n=N__which=p");
  EXPECT_THAT(lines_of(c),
              ElementsAre("x0: {shape: [2, 3], dtype: int8, init: randint, low: 0, high: 3}",
                          "- {name: out, module: {path: a.B, args: [2, [3], 2]}, args: [$x0, 3]}"));
}

TEST(Templates, ADimOverridesAListButNotACase) {
  EXPECT_THAT(ids_of(parse(with_template("vars: {N: [7, 8]}")).tests), ElementsAre("t__N=2"));
  EXPECT_THAT(step_of(with_template("vars: {N: [7]}, cases: [{N: 9}], args: [{var: N}]")),
              HasSubstr("args: [9]"));
}

TEST(Pairs, SidesShareInputsAndMergeArguments) {
  const Suite suite = parse(R"(tests:
  - op:
      type: template_compare_pair
      vars: {n: [4]}
      common: {args: [{var: n}], kwargs: {p: 1, q: 2}}
      a: {impl: one, path: m.A}
      b: {impl: two, type: module, path: m.B, args: [], kwargs: {p: 3}}
    in: [{type: tensor, shape: [n], kind: float}, {type: scalar, kind: float}]
)");
  ASSERT_THAT(ids_of(suite.tests), ElementsAre("template_compare_pair__n=4"));
  const Case& a = *suite.tests[0].sides.at(0);
  const Case& b = *suite.tests[0].sides.at(1);
  EXPECT_EQ(a.id, "template_compare_pair__n=4__a");
  EXPECT_EQ(b.id, "template_compare_pair__n=4__b");
  EXPECT_THAT(lines_of(a).back(), HasSubstr("{path: m.A, args: [4], kwargs: {p: 1, q: 2}}"));
  EXPECT_THAT(lines_of(b).back(), HasSubstr("{path: m.B, kwargs: {p: 3, q: 2}}"));
  EXPECT_TRUE(a.steps[0].args == b.steps[0].args);
  EXPECT_EQ(input_values(a.inputs.at(0), 1).bytes(), input_values(b.inputs.at(0), 1).bytes());
}

TEST(Expansion, IsLimited) {
  std::string vars;
  for (int i = 0; i < 70; ++i) vars += "v" + std::to_string(i) + ": [1, 2], ";
  expect_errors({
      {"tests:\n- in: []\n  op: ^{type: template_module, path: a.B, vars: {" + vars + "}}",
       "limit of 1,000,000 tests"},
      {with_inputs("{type: list, len: ^1000000000000, elem: {ref: x}}"), "limit of 250,000"},
      {"presets: {a: {type: optional, elem: ^{ref: a}}}\ntests: [{op: a::f, in: [{ref: a}]}]",
       "contain itself"},
      {with_template("vars: {v: [[^{var: v}]]}, args: [{var: v}]"), "contain itself"},
  });
  const std::string row = "{type: const, value: [" + repeated("1, ", 1000) + "]}";
  EXPECT_THAT(error_of([&] { parse(with_inputs("{type: list, len: 200000, elem: " + row + "}")); }),
              HasSubstr("limit of 250,000 values"));
}

}  // namespace
}  // namespace opcliff
