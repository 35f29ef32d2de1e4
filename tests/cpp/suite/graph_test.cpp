#include "check.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::string with_steps(const std::string& steps) {
  return "tests:\n- inputs: {x: {shape: [2], dtype: float32}}\n  graph: [" + steps + "]\n";
}

TensorSpec spec_of(const std::string& keys) {
  return only_case(with_tensor(keys)).inputs.at(0).spec;
}

Lines elements_of(const std::string& keys) {
  const Tensor tensor = generate(spec_of(keys), 0);
  Lines texts;
  for (int64_t i = 0; i < tensor.numel(); ++i)
    texts.push_back(scalar_text(tensor.at(i), tensor.dtype()));
  return texts;
}

TEST(GraphTest, BecomesACase) {
  const Suite suite = parse(R"(tests:
  - id: top
    inputs:
      x: {type: tensor, shape: [3, 4], dtype: float16, init: uniform, low: -1, high: 2}
    graph:
      - {name: m, op: aten::max.dim, args: [$x, -1], kwargs: {keepdim: true}}
      - {name: r, op: aten::relu, args: [$m.0]}
    outputs: [$r, $m.1]
)");
  const auto& test = suite.tests.at(0);
  const Case& c = *test.sides.at(0);
  EXPECT_EQ(test.id, "top");
  EXPECT_EQ(c.id, "top");
  EXPECT_EQ(c.inputs.at(0).spec.type, (TensorType{Dtype::float16, {3, 4}}));
  EXPECT_EQ(std::get<Uniform>(c.inputs[0].spec.fill).low, -1);
  EXPECT_EQ(std::get<Uniform>(c.inputs[0].spec.fill).high, 2);
  EXPECT_TRUE(c.steps.at(0).args == (Args{Ref{"x"}, int64_t{-1}}));
  EXPECT_TRUE(c.steps[0].kwargs == (Kwargs{{"keepdim", true}}));
  EXPECT_TRUE(c.outputs == (std::vector<Ref>{{"r"}, {"m", 1}}));
  EXPECT_EQ(test.operators.at(1).op, "aten::relu");
  EXPECT_EQ(test.operators[1].place, "s.yaml:7:23");
  EXPECT_THAT(suite.warnings, IsEmpty());
}

TEST(GraphTest, NamesInputsAndOutputsAreOptional) {
  const Case c = only_case("tests: [{graph: [{op: a::f}, {name: step1, op: a::g}, {op: a::h}]}]");
  EXPECT_EQ(c.id, "None");
  EXPECT_THAT(lines_of(c), ElementsAre("- {name: step1_, op: a::f}", "- {name: step1, op: a::g}",
                                       "- {name: step3, op: a::h}"));
  EXPECT_TRUE(c.outputs == std::vector<Ref>{{"step3"}});
}

TEST(GraphTest, ReadsEveryKindOfArgument) {
  const Case c = only_case(
      "dims: {N: 7}\n" +
      with_args(
          "null, same, $$x, [$x], {dtype: float64}, {memory_format: channels_last}, {layout: "
          "strided}, "
          "{device: 'cuda:0'}, {complex: [1, -2.5]}, {tuple: []}, {dict: {var: 1}}, {var: N}, "
          "{construct: {path: a.B, args: [1.0], kwargs: {k: no}}}"));
  const Args expected = {None{},
                         std::string("same"),
                         std::string("$x"),
                         Args{Ref{"x"}},
                         Dtype::float64,
                         Symbol{"memory_format", "channels_last"},
                         Symbol{"layout", "strided"},
                         Symbol{"device", "cuda:0"},
                         std::complex<double>(1, -2.5),
                         Tuple{},
                         Dict{{{"var", int64_t{1}}}},
                         int64_t{7},
                         Construct{"a.B", {1.0}, {{"k", false}}}};
  EXPECT_TRUE(c.steps.at(0).args == expected) << suite_text({c});
}

TEST(GraphTest, AnInputOrKeywordMayBeNamedVar) {
  const Case c = only_case(
      "tests: [{inputs: {var: {shape: [], kind: int}}, graph: [{op: a::f, kwargs: {var: $var}}]}]");
  EXPECT_TRUE(c.steps.at(0).kwargs == (Kwargs{{"var", Ref{"var"}}}));
}

TEST(GraphTest, AStepMayCallAModule) {
  const Suite suite =
      parse(with_steps("{module: {path: torch.nn.Linear, args: [2, 3]}, args: [$x]}"));
  const Step& step = suite.tests.at(0).sides.at(0)->steps.at(0);
  EXPECT_TRUE(step.module == (Construct{"torch.nn.Linear", {int64_t{2}, int64_t{3}}}));
  EXPECT_EQ(step.op, "");
  EXPECT_TRUE(suite.tests[0].operators.empty());
}

TEST(GraphTest, UsesDimsAndPresets) {
  const Case c = only_case(R"(
tests:
  - inputs: {x: {ref: row}, k: {shape: [N], kind: int, high: N}}
    graph: [{op: a::f}]
presets: {row: {type: tensor, shape: [1, N], kind: float}}
dims: {N: 5}
)");
  EXPECT_THAT(lines_of(c),
              ElementsAre("x: {shape: [1, 5], dtype: float32, init: normal}",
                          "k: {shape: [5], dtype: int64, init: randint, low: 0, high: 5}",
                          "- {name: step1, op: a::f}"));
}

TEST(GraphTest, MistakesNameTheirPlace) {
  expect_errors({
      {"tests:\n- {graph: [], ^ouputs: [$x]}",
       R"(unknown key "ouputs" in a graph test; did you mean "outputs"?)"},
      {"tests:\n- {inputs: {}, ^grpah: []}", R"(did you mean "graph"?)"},
      {"tests:\n- ^{inputs: {}}", R"(a graph test needs "graph")"},
      {"tests:\n- {^graph: []}", "the graph is empty"},
      {"tests:\n- {id: a, graph: [{op: a::f}], ^id: b}", R"(the key "id" is given twice)"},
      {"tests:\n- {inputs: ^[x], graph: []}", "must be a mapping, not a list"},
      {with_steps("{op: a::f, ^arg: []}"), R"(did you mean "args"?)"},
      {with_steps("^{args: []}"), R"(a step needs "op")"},
      {with_steps("{op: a::f, ^module: {path: a.B}}"), "remove one"},
      {with_steps("{op: a::f, args: ^$x}"), "must be a list"},
      {with_steps("{op: a::f, kwargs: {k: 1, ^k: 2}}"), "given twice"},
      {with_steps("{name: ^x, op: a::f}"), "is taken"},
      {with_steps("{name: ^a-b, op: a::f}"), "cannot be a name"},
      {with_steps("{name: ^lambda, op: a::f}"), "Python keyword"},
      {with_steps("{op: a::f, args: [^$b]}, {name: b, op: a::f}"), "before its step"},
      {with_steps("{name: b, op: a::f, args: [^$b]}"), "before its step"},
      {with_steps("{name: total, op: a::f}, {op: a::f, args: [^$totl]}"),
       R"(did you mean "$total"?)"},
      {with_steps("{module: {path: a.B, args: [^$x]}}"), "built before the graph runs"},
      {with_steps("{module: {path: ^'file:m.py'}}"), "is not a path"},
      {with_steps("{op: a::f}") + "  outputs: [^x]", R"(did you mean "$x"?)"},
      {with_steps("{op: a::f}") + "  outputs: ^[]", "is empty"},
      {with_args("^$x.0"), "no numbered results"},
      {with_args("^$x."), "is not a reference"},
      {with_args("^$x.99999999999"), "is not a reference"},
      {with_args("^$5"), "$$ for a dollar sign"},
      {with_args("{^dtpye: float32}"), R"(did you mean "dtype"?)"},
      {with_args("^{a: 1, b: 2}"), "has one key"},
      {with_args("{memory_format: ^torch.channels_last}"), R"(did you mean "channels_last"?)"},
      {with_args("{device: ^'cuda:x'}"), "is not a device"},
      {with_args("{complex: ^[1]}"), "[re, im]"},
      {with_args("^9223372036854775808"), "does not fit in 64 bits"},
  });
}

TEST(GraphTest, SuggestsTheSpellingOfAnOperator) {
  expect_errors({
      {with_steps("{op: ^torch.add}"), R"(did you mean "aten::add"?)"},
      {with_steps("{op: ^aten.add.Tensor}"), R"(did you mean "aten::add.Tensor"?)"},
      {with_steps("{op: ^torch.ops.prims.add}"), R"(did you mean "prims::add"?)"},
      {with_steps("{op: ^aten:add}"), R"(did you mean "aten::add"?)"},
      {with_steps("{op: ^add}"), R"(did you mean "aten::add"?)"},
      {with_steps("{op: ^torch.fft.rfft}"), R"(did you mean "aten::fft_rfft"?)"},
      {with_steps("{op: ^torch.nn.Linear}"), "of a module"},
      {with_steps("{op: ^aten::add.a.b}"), "write it like"},
  });
}

TEST(Tensors, ValuesAreExact) {
  EXPECT_THAT(
      elements_of("shape: [2, 3], dtype: float32, values: [1, .nan, -.inf, 'inf', nan, 1e-3]"),
      ElementsAre("1.0", "nan", "-inf", "inf", "nan", "0.001"));
  EXPECT_THAT(
      elements_of("shape: [2], dtype: int64, values: [9007199254740993, -9223372036854775808]"),
      ElementsAre("9007199254740993", "-9223372036854775808"));
  EXPECT_THAT(elements_of("shape: [4], dtype: complex64, values: [[1, 2], 1-2j, '(3j)', 4]"),
              ElementsAre("1.0+2.0j", "1.0-2.0j", "0.0+3.0j", "4.0+0.0j"));
  EXPECT_THAT(elements_of("shape: [2], dtype: bool, values: [true, 0]"),
              ElementsAre("true", "false"));
  EXPECT_THAT(elements_of("shape: [], dtype: bfloat16, values: [0.5]"), ElementsAre("0.5"));
  EXPECT_THAT(elements_of("shape: [0, 3], dtype: int8, values: []"), IsEmpty());
}

TEST(Tensors, EachInitFills) {
  EXPECT_THAT(elements_of("shape: [3], dtype: int32, init: arange"), ElementsAre("0", "1", "2"));
  EXPECT_THAT(elements_of("shape: [1], dtype: float64, init: zeros"), ElementsAre("0.0"));
  EXPECT_THAT(elements_of("shape: [1], dtype: bool, init: ones"), ElementsAre("true"));
  EXPECT_THAT(elements_of("shape: [1], dtype: complex64, init: full, value: [1, 2]"),
              ElementsAre("1.0+2.0j"));
  EXPECT_THAT(elements_of("shape: [1], dtype: float32, init: randint, low: 4, high: 5"),
              ElementsAre("4.0"));
  EXPECT_THAT(elements_of("shape: [1], dtype: float32, init: bernoulli, p: 1"), ElementsAre("1.0"));
  EXPECT_THAT(elements_of("shape: [1], dtype: float32, mean: 3, std: 0"), ElementsAre("3.0"));
  EXPECT_THAT(elements_of("shape: [1], dtype: float32, sprinkle: [.inf]"), ElementsAre("inf"));
}

TEST(Tensors, LayoutConstantAndStream) {
  const Input input =
      only_case(
          with_tensor(
              "shape: [1, 2, 3, 4], kind: float, layout: channels_last, constant: true, stream: w"))
          .inputs.at(0);
  EXPECT_EQ(input.spec.layout, Layout::channels_last);
  EXPECT_TRUE(input.spec.constant);
  EXPECT_EQ(input.stream, "w");
  EXPECT_FALSE(spec_of("shape: [1], kind: float").constant);
}

TEST(Tensors, MistakesNameTheirPlace) {
  const std::string real = "shape: [2], dtype: float32, ";
  expect_errors({
      {with_tensor(real + "^inti: ones"),
       R"(unknown key "inti" in a tensor; did you mean "init"?)"},
      {with_tensor(real + "^init:ones"), "a space after the colon"},
      {with_tensor(real + "init: ^unifrom"), R"(did you mean "uniform"?)"},
      {with_tensor(real + "^low: 0, high: 1"), "use init: uniform"},
      {with_tensor(real + "init: uniform, ^std: 2"), "use init: normal"},
      {with_tensor(real + "^value: 2"), "use init: full"},
      {with_tensor(real + "values: [1, 2], ^init: ones"), R"(no effect beside "values")"},
      {with_tensor(real + "init: uniform, low: 2, ^high: 1"), "is above"},
      {with_tensor(real + "init: uniform, high: ^.inf"), "must be finite"},
      {with_tensor(real + "init: randint, ^low: 10"), "is empty"},
      {with_tensor(real + "init: randint, low: ^0.5"), "whole number"},
      {with_tensor(real + "init: bernoulli, p: ^2"), "from 0 to 1"},
      {with_tensor(real + "std: ^-1"), "0 or more"},
      {with_tensor(real + "values: ^[1]"), "needs 2 values, not 1"},
      {with_tensor(real + "values: ^[[1, 2]]"), "flat"},
      {with_tensor(real + "values: [1, ^x]"), "must be a number"},
      {with_tensor(real + "values: [1, ^1e39]"), "does not fit float32"},
      {with_tensor(real + "values: [1, ^2j]"), "is real"},
      {with_tensor(real + "layout: ^channels_last"), "rank 4 or 5"},
      {with_tensor(real + "constant: ^maybe"), "true or false"},
      {with_tensor(real + "type: ^scalar"), "unknown type of tensor"},
      {with_tensor("shape: [1], dtype: uint8, values: [^256]"), "from 0 to 255"},
      {with_tensor("shape: [1], dtype: int32, values: [^1.5]"), "does not fit int32"},
      {with_tensor("shape: [1], dtype: int64, sprinkle: [^.nan]"), "does not fit int64"},
      {with_tensor("shape: [1], dtype: int8, ^high: 129"), "does not fit int8"},
      {with_tensor("shape: [1], dtype: int8, init: ^normal"), "use init: randint"},
      {with_tensor("shape: [1], dtype: complex64, values: [^[1, 2, 3]]"), "[re, im]"},
      {with_tensor("shape: [1], dtype: ^float"), R"(did you mean "float32"?)"},
      {with_tensor("shape: [1], dtype: ^fp32"), R"(did you mean "float32"?)"},
      {with_tensor("shape: [1], dtype: ^torch.float32"), R"(did you mean "float32"?)"},
      {with_tensor("shape: [1], dtype: ^bf16"), R"(did you mean "bfloat16"?)"},
      {with_tensor("kind: int, shape: ^3"), "must be a list"},
      {with_tensor("kind: int, shape: [^-1]"), "0 or more"},
      {with_tensor("kind: int, shape: [^1.5]"), "whole number"},
      {"dims: {batch: 1}\n" + with_tensor("kind: int, shape: [^bacth]"),
       R"(did you mean "batch"?)"},
      {"tests:\n- {inputs: {x: ^{shape: [1]}}, graph: []}", R"(a tensor needs "dtype")"},
  });
}

TEST(Tensors, RankAndSizeAreLimited) {
  EXPECT_EQ(spec_of("kind: int, shape: [" + repeated("1, ", 64) + "]").type.shape.size(), 64U);
  EXPECT_EQ(numel(spec_of("kind: int, shape: [1048576, 1048576]").type.shape), 1099511627776);
  expect_errors({
      {with_tensor("kind: int, shape: ^[" + repeated("1, ", 65) + "]"), "limit of 64"},
      {with_tensor("kind: int, shape: ^[1048576, 1048577]"), "above the limit"},
      {with_tensor("kind: int, shape: ^[4294967296, 4294967296]"), "above the limit"},
      {with_tensor("kind: int, shape: ^[0, 4294967296, 4294967296]"), "above the limit"},
      {with_tensor("kind: int, shape: [1048576, 1048576], values: ^[1]"), "not 1"},
  });
}

}  // namespace
}  // namespace opcliff
