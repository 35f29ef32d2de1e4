// Runs passes, alone and together, against a fake backend.

#include <gmock/gmock.h>

#include "fake_runner.h"
#include "finding/finding.h"
#include "reduce/reducer.h"
#include "support/log.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Fails = std::function<bool(const Case&)>;

/// Applies each operator to the result of the one before. A step is named after its operator.
Case chain(const std::vector<std::string>& ops, const Shape& shape = {4}) {
  Case c{"chain", {{"x", {{Dtype::float32, shape}}}}};
  for (const std::string& op : ops)
    c.steps.push_back({op, "aten::" + op, {Ref{c.steps.empty() ? "x" : c.steps.back().name}}});
  c.outputs = {{c.steps.back().name}};
  return c;
}

std::vector<std::string> step_names(const Case& c) {
  std::vector<std::string> names;
  names.reserve(c.steps.size());
  for (const Step& step : c.steps) names.push_back(step.name);
  return names;
}

const Shape& shape_of(const Case& c) { return c.inputs.at(0).spec.type.shape; }

bool has_exp(const Case& c) { return find_step(c, "exp") != nullptr; }

/// Exports any case as three operators, and gives `exp` an argument with a default.
class ExportingRunner : public FakeRunner {
 public:
  using FakeRunner::FakeRunner;

  std::optional<Case> export_graph(const Case& /*c*/, const Backend& /*backend*/,
                                   bool /*decompose*/) override {
    return chain({"sin", "exp", "cos"});
  }

  std::optional<Evaluation> evaluate(const Case& c, const Backend& backend, bool values) override {
    auto shapes = FakeRunner::evaluate(c, backend, values);
    if (shapes && has_exp(c)) shapes->steps.at("exp").parameters.push_back({"alpha", int64_t{1}});
    return shapes;
  }
};

/// Reduces with no budget, where a case is wrong if it `fails`.
Case reduced_by(std::span<const Pass> passes, const Case& c, const Fails& fails = has_exp) {
  ExportingRunner runner([&](const Case& each, const Evaluation&) {
    return Outcome{fails(each) ? Verdict::wrong : Verdict::pass};
  });
  const Backend backend{.name = "fake"};
  Prober prober(runner, backend);
  prober.set_target(prober.run(c).result);
  Reducer reducer(prober, c, passes);
  reducer.reduce();
  reducer.tidy();
  return reducer.best();
}

/// The case after that pass alone.
Case after(std::string_view name, const Case& c, const Fails& fails = has_exp) {
  std::vector<Pass> passes;
  std::ranges::copy_if(reduction_passes(), std::back_inserter(passes),
                       [&](const Pass& pass) { return pass.name == name; });
  EXPECT_EQ(passes.size(), 1U) << name;
  return reduced_by(passes, c, fails);
}

/// What `--verbose` shows of the work.
std::string verbose_output(const std::function<void()>& work) {
  testing::internal::CaptureStderr();
  set_verbose(true);
  work();
  set_verbose(false);
  return testing::internal::GetCapturedStderr();
}

template <int64_t kChange>
void change_length(Reducer& reducer) {
  Case c = reducer.best();
  int64_t& length = c.inputs[0].spec.type.shape[0];
  length = std::max<int64_t>(length + kChange, 1);
  reducer.offer({c});
}

TEST(Reducer, EndsThoughTwoPassesUndoEachOther) {
  const Pass passes[] = {{"grow", change_length<1>}, {"shorten", change_length<-1>}};
  const std::string output = verbose_output(
      [&] { EXPECT_THAT(shape_of(reduced_by(passes, chain({"exp"}))), ElementsAre(1)); });
  EXPECT_THAT(output, HasSubstr("pass grow: refused a candidate that costs no less: 4 to 5 elem"));
}

TEST(Reducer, APassRaisesTheCostOnlyAsOftenAsItsRowSays) {
  const Pass searching[] = {{"grow", change_length<1>, Pass::Phase::search, 3}};
  EXPECT_THAT(shape_of(reduced_by(searching, chain({"exp"}))), ElementsAre(7));
  const Pass finishing[] = {{"shorten", change_length<-1>, Pass::Phase::naming, 1}};
  EXPECT_THAT(shape_of(reduced_by(finishing, chain({"exp"}))), ElementsAre(3));
}

TEST(Reducer, LogsEachPassThatRanSomething) {
  const std::string output =
      verbose_output([] { reduced_by(reduction_passes(), chain({"sin", "exp", "cos"}, {4096})); });
  EXPECT_THAT(output, HasSubstr("chain on fake: pass cut_tail: 3 to 2 steps"));
  EXPECT_THAT(output, HasSubstr("pass lower_rank: 1 to 0 axes, 4,096 to 1 elements, in 1 run\n"));
  EXPECT_THAT(output, testing::Not(testing::ContainsRegex("drop_sweep|refused")));
}

TEST(Passes, DropSweepKeepsTheOneSizeThatFails) {
  Case c = chain({"exp"});
  c.inputs[0].sweep = {{0, {7, 9}}};
  EXPECT_EQ(samples_of(after("drop_sweep", c)), 1);
  const Case swept = after("drop_sweep", c, [](const Case& each) {
    return samples_of(each) > 1 && each.inputs[0].sweep.at(0).back() == 9;
  });
  EXPECT_THAT(swept.inputs[0].sweep.at(0), ElementsAre(9));
}

TEST(Passes, ExportModulesMayAddSteps) {
  Case c = chain({"exp"});
  c.steps[0].module = Construct{"torch.nn.Softplus"};
  EXPECT_THAT(step_names(after("export_modules", c)), ElementsAre("sin", "exp", "cos"));
}

TEST(Passes, DropOutputsKeepsThoseThatFailTogether) {
  Case c = chain({"abs", "sin", "exp", "cos", "neg"});
  c.outputs = {{"abs"}, {"sin"}, {"exp"}, {"cos"}, {"neg"}};
  const Case fewer = after("drop_outputs", c, [](const Case& each) {
    return std::ranges::count(each.outputs, Ref{"abs"}) > 0 &&
           std::ranges::count(each.outputs, Ref{"cos"}) > 0;
  });
  EXPECT_THAT(fewer.outputs, ElementsAre(Ref{"abs"}, Ref{"cos"}));
}

TEST(Passes, StepsGoFromTheTailTheHeadAndBetween) {
  const Case c = chain({"abs", "sin", "exp", "cos", "neg"});
  EXPECT_THAT(step_names(after("cut_tail", c)), ElementsAre("abs", "sin", "exp"));
  EXPECT_THAT(step_names(after("cut_head", c)), ElementsAre("exp", "cos", "neg"));
  EXPECT_THAT(step_names(after("bypass_steps", c)), ElementsAre("exp"));
}

TEST(Passes, AnInputThatIsWrittenWronglyNeedsNoOtherStep) {
  Case c = chain({"abs", "sin"});
  c.inputs.push_back({"y", c.inputs[0].spec});
  c.steps.push_back({"cos", "aten::cos", {Ref{"x"}}});
  c.steps.push_back({"write", "aten::add_", {Ref{"y"}, Ref{"cos"}}});
  const Case reduced = reduced_by(reduction_passes(), c, [](const Case& each) {
    return std::ranges::any_of(each.steps, writes_in_place);
  });
  EXPECT_THAT(step_names(reduced), ElementsAre("write"));
}

TEST(Passes, WriteNumbersDropsWhatWasWritten) {
  Case c = chain({"abs", "sin"});
  c.inputs.push_back({"y", c.inputs[0].spec});
  c.steps.push_back({"write", "aten::add_", {Ref{"y"}, Ref{"sin"}}});
  c.outputs = {{"y"}};
  const Case reduced = after("write_numbers", c, [](const Case&) { return true; });
  EXPECT_THAT(step_names(reduced), ElementsAre("write"));
  EXPECT_THAT(refs_of(reduced.steps[0]), ElementsAre(Ref{"y"}));
}

TEST(Passes, CutHeadLeavesAWeightQuantisedUnlessNothingElseIs) {
  const std::string dequantize = "quantized_decomposed::dequantize_per_tensor";
  const TensorType type{Dtype::float32, {4}};
  const Case c{.id = "layer",
               .inputs = {{"x", {type}}, {"w", {.type = type, .constant = true}}},
               .steps = {{"weight", dequantize, {Ref{"w"}}},
                         {"value", dequantize, {Ref{"x"}}},
                         {"out", "aten::mul", {Ref{"value"}, Ref{"weight"}}}},
               .outputs = {{"out"}}};
  const auto has_value = [](const Case& each) { return find_step(each, "value") != nullptr; };
  EXPECT_THAT(step_names(after("cut_head", c, has_value)), ElementsAre("weight", "value", "out"));
  EXPECT_THAT(step_names(after("cut_head", c, [](const Case&) { return true; })),
              ElementsAre("out"));
}

TEST(Passes, GeneraliseValuesKeepsOnlyTheSpecialValueThatIsNeeded) {
  Case c = chain({"exp"});
  const Tensor values(Dtype::float32, {4});
  values.write(0, std::vector<double>{1, NAN, 2, INFINITY});
  c.inputs[0].spec.fill = Given{values};
  const Case general = after("generalise_values", c, [](const Case& each) {
    const Tensor now = input_values(each.inputs[0], 0);
    return std::any_of(now.as<float>(), now.as<float>() + 4, [](float x) { return std::isnan(x); });
  });
  EXPECT_TRUE(std::holds_alternative<Normal>(general.inputs[0].spec.fill));
  EXPECT_EQ(general.inputs[0].spec.sprinkle.size(), 1U);
}

TEST(Passes, InputsBecomePlain) {
  Case c = chain({"exp"});
  c.inputs[0].spec = {
      .type = {Dtype::float16, {1, 2, 3, 4}}, .layout = Layout::channels_last, .constant = true};
  const TensorSpec plain = after("plain_inputs", c).inputs[0].spec;
  EXPECT_EQ(plain.layout, Layout::contiguous);
  EXPECT_FALSE(plain.constant);
  EXPECT_EQ(inputs_text(after("plain_dtypes", c)), "x: float32[1,2,3,4]");
}

TEST(Passes, ResetAttributesDropsAnArgumentThatIsNotNeeded) {
  Case c = chain({"exp"});
  c.steps[0].args.emplace_back(int64_t{3});
  EXPECT_EQ(after("reset_attributes", c).steps[0].args.size(), 1U);
}

TEST(Passes, SizesFallToTheFaultsThreshold) {
  const auto is_large = [](const Case& each) { return numel(shape_of(each)) >= 100; };
  const Case c = chain({"exp"}, {7, 30});
  EXPECT_THAT(shape_of(after("lower_rank", c, is_large)), ElementsAre(210));
  EXPECT_THAT(shape_of(after("shrink_dimensions", c, is_large)), ElementsAre(4, 25));
}

TEST(Passes, GatherSizesMayAddElements) {
  const Case gathered = after("gather_sizes", chain({"exp"}, {5, 7}), [](const Case& each) {
    return numel(shape_of(each)) >= 35 && shape_of(each)[0] >= 2;
  });
  EXPECT_THAT(shape_of(gathered), ElementsAre(2, 18));
}

TEST(Passes, ARecordedInputEndsWithAPlainNameAndLiterals) {
  const Case c = reduced_by(reduction_passes(), chain({"sin", "exp"}));
  EXPECT_EQ(inputs_text(c), "x: float32[]");
  EXPECT_TRUE(std::holds_alternative<Given>(c.inputs[0].spec.fill));
}

}  // namespace
}  // namespace opcliff
