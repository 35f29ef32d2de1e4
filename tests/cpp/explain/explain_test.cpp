#include "explain/explain.h"

#include <gmock/gmock.h>

#include <array>
#include <iostream>

#include "fake_runner.h"
#include "planted_executor.h"
#include "run/packing_runner.h"
#include "support/random.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;

struct Window {
  std::optional<int64_t> min, max;
  bool has(int64_t value) const {
    return value >= min.value_or(0) && value <= max.value_or(INT64_MAX);
  }
  bool exists() const { return min || max; }
};

/// A planted fault: one operator or a fused pair, with conditions on the first one's operand.
struct PlantedFault {
  std::vector<std::string> ops;
  Window count, last_axis, rank;
  std::optional<Dtype> dtype;
  Verdict verdict = Verdict::wrong;

  bool meets(const TensorType& type) const {
    return count.has(numel(type.shape)) && rank.has(std::ssize(type.shape)) &&
           dtype.value_or(type.dtype) == type.dtype &&
           (!last_axis.exists() || (!type.shape.empty() && last_axis.has(type.shape.back())));
  }

  Outcome operator()(const Case& c, const Evaluation& shapes) const {
    for (const Step& step : c.steps) {
      const Step* first = ops.size() == 1 ? &step : find_step(c, refs_of(step)[0].name);
      if (step.op != ops.back() || first == nullptr || first->op != ops[0]) continue;
      // As in a compiler, a value that is also an output is not fused away.
      const bool exposed =
          ops.size() > 1 && std::ranges::count(c.outputs, first->name, &Ref::name) > 0;
      if (!exposed && meets(shapes.steps.at(first->name).calls[0].operands[0])) return {verdict};
    }
    return {Verdict::pass};
  }
};

Step step_of(const std::string& name, const std::string& op, const std::string& operand) {
  Step step{name, op, {Ref{operand}}};
  if (op == "aten::mul" || op == "aten::add") step.args.emplace_back(Ref{"y"});
  if (op == "aten::sum" || op == "aten::amax") step.args.push_back(int_list({-1}));
  return step;
}

/// The fault's operators amid ten others.
Case bury(const PlantedFault& fault, const TensorType& type, Random& random) {
  Case c{"planted", {{"x", {type}}, {"y", {type}}}};
  std::vector<std::string> ops;
  for (int i = 0; i < 10; ++i)
    ops.emplace_back(random.pick(std::array{"aten::abs", "aten::neg", "aten::cos"}));
  ops.insert(ops.begin() + random.between(0, 10), fault.ops.begin(), fault.ops.end());
  for (const std::string& op : ops) {
    c.steps.push_back(step_of("s" + std::to_string(c.steps.size()), op,
                              c.steps.empty() ? "x" : c.steps.back().name));
  }
  c.outputs = {{c.steps.back().name}};
  return c;
}

int64_t threshold(Random& random, int lowest_power, int highest_power) {
  const int64_t power = int64_t{1} << random.between(lowest_power, highest_power);
  return random.chance(0.5) ? power + random.between(0, 1) : power + random.between(0, power);
}

PlantedFault random_fault(Random& random) {
  PlantedFault fault;
  fault.ops = {
      random.pick(std::array{"aten::mul", "aten::add", "aten::exp", "aten::sin", "aten::sum"})};
  if (fault.ops[0] != "aten::sum" && random.chance(0.5)) {
    fault.ops.emplace_back(random.pick(std::array{"aten::sum", "aten::amax", "aten::relu"}));
  }
  if (random.chance(0.6)) fault.count.min = threshold(random, 7, 13);
  if (random.chance(0.25))
    fault.count.max = fault.count.min.value_or(64) * 2 + threshold(random, 6, 12);
  if (random.chance(0.5)) fault.last_axis.min = random.between(2, 20);
  if (random.chance(0.4))
    fault.last_axis.max = fault.last_axis.min.value_or(1) + random.between(2, 40);
  if (random.chance(0.15)) fault.rank.min = random.between(3, 5);
  if (random.chance(0.5))
    fault.dtype = random.pick(std::array{Dtype::float16, Dtype::float32, Dtype::float64});
  fault.verdict = random.pick(std::array{Verdict::wrong, Verdict::crash});
  return fault;
}

TensorType failing_type(const PlantedFault& fault, Random& random) {
  while (true) {
    TensorType type{fault.dtype.value_or(Dtype::float32)};
    for (int64_t axis = random.between(2, 5); axis > 0; --axis) {
      type.shape.push_back(random.between(1, int64_t{1} << random.between(1, 8)));
    }
    if (fault.meets(type) && numel(type.shape) < 100'000) return type;
  }
}

/// Whether the finding has the window, to within `grain`, the step between feasible values.
bool has_window(const Finding& finding, Quantity quantity, const Window& window, int64_t grain) {
  const auto count = std::ranges::count(finding.conditions, quantity, &Condition::quantity);
  if (count != (window.exists() ? 1 : 0)) return false;
  if (count == 0) return true;
  const Condition& found = *std::ranges::find(finding.conditions, quantity, &Condition::quantity);
  const auto brackets = [&](std::optional<int64_t> fails, int64_t passes) {
    return fails && window.has(*fails) && !window.has(passes) &&
           std::llabs(*fails - passes) <= grain;
  };
  return (found.axes.empty() || found.axes[0] == -1) &&
         (window.min ? brackets(found.min, found.passes_at.front()) : !found.min) &&
         (window.max ? brackets(found.max, found.passes_at.back()) : !found.max);
}

bool is_recovered(const PlantedFault& fault, const Finding& finding) {
  std::vector<std::string> ops;
  for (const Step& step : finding.reduced.steps) ops.push_back(step.op);
  std::vector<std::string> dtypes;
  size_t others = 0;
  for (const Condition& condition : finding.conditions) {
    if (condition.quantity == Quantity::dtype) dtypes = condition.values;
    others += condition.quantity == Quantity::product ||
              condition.quantity == Quantity::remainder || condition.quantity > Quantity::dtype;
  }
  // With the last axis confined, the element count moves in steps of that axis.
  const int64_t grain = fault.last_axis.max.value_or(fault.last_axis.min.value_or(1));
  return ops == fault.ops && others == 0 &&
         has_window(finding, Quantity::numel, fault.count, grain) &&
         has_window(finding, Quantity::dim, fault.last_axis, 1) &&
         has_window(finding, Quantity::rank, fault.rank, 1) &&
         dtypes == (fault.dtype ? std::vector{std::string(name(*fault.dtype))}
                                : std::vector<std::string>());
}

template <class Plant>
Finding explained(const Case& c, Plant plant, const ExplainOptions& options = {}) {
  FakeRunner runner(std::move(plant));
  return explain(runner, c, {.name = "fake"}, options).finding.value();
}

TEST(Explain, RecoversRandomPlantedFaultsExactly) {
  Random random(2026);
  int recovered = 0;
  int runs = 0;
  for (int round = 0; round < 200; ++round) {
    const PlantedFault fault = random_fault(random);
    const TensorType type = failing_type(fault, random);
    const Finding finding = explained(bury(fault, type, random), fault);
    runs += finding.runs;
    if (is_recovered(fault, finding)) {
      ++recovered;
      continue;
    }
    std::cout << "missed " << round << ": count " << fault.count.min.value_or(-1) << ".."
              << fault.count.max.value_or(-1) << ", last axis " << fault.last_axis.min.value_or(-1)
              << ".." << fault.last_axis.max.value_or(-1) << ", rank "
              << fault.rank.min.value_or(-1) << "; " << inputs_text(finding.reduced) << "\n";
    for (const Condition& condition : finding.conditions)
      std::cout << "    " << describe(condition) << "\n";
  }
  std::cout << "recovered " << recovered << " of 200, in " << runs / 200 << " runs each\n";
  EXPECT_GE(recovered, 190);
}

TEST(Explain, DoesNotDriftToAnotherFault) {
  const PlantedFault large{{"aten::exp"}, {1000}};
  Random random(1);
  const Finding finding =
      explained(bury(large, {Dtype::float32, {50, 50}}, random), [&](auto& c, auto& shapes) {
        return numel(c.inputs[0].spec.type.shape) < 100 ? Outcome{Verdict::crash}
                                                        : large(c, shapes);
      });
  EXPECT_EQ(finding.result.verdict, Verdict::wrong);
  EXPECT_EQ(numel(finding.reduced.inputs.at(0).spec.type.shape), 1000);
}

TEST(Explain, KeepsTheCaseWhenTheBudgetIsSpent) {
  const PlantedFault fault{{"aten::exp"}};
  Random random(1);
  const Finding finding = explained(bury(fault, {Dtype::float32, {4}}, random), fault, {-1});
  EXPECT_EQ(finding.reduced.steps.size(), 11U);
  EXPECT_THAT(finding.notes, testing::Contains(testing::HasSubstr("budget")));
}

constexpr int64_t kOverflow = int64_t{1} << 31U;

Case giant_exp() {
  const TensorType type{Dtype::float32, {3, kOverflow / 2}};
  return {"giant", {{"x", {type}}}, {step_of("out", "aten::exp", "x")}, {{"out"}}};
}

TEST(Explain, AGiantsCrashAndWrongValuesAreOneFault) {
  int runs = 0;
  const Finding finding = explained(giant_exp(), [&](const Case& c, const Evaluation&) {
    if (numel(c.inputs[0].spec.type.shape) <= kOverflow) return Result{{Verdict::pass}};
    if (runs++ % 3 == 0) return Result{{Verdict::crash, Stage::run}};
    Result wrong{{Verdict::wrong, Stage::compare}};
    wrong.by_rows = true;
    return wrong;
  });
  EXPECT_EQ(finding.result.verdict, Verdict::crash);
  EXPECT_EQ(finding.failures, finding.tries);
  ASSERT_EQ(finding.conditions.size(), 1U);
  EXPECT_EQ(finding.conditions[0].min, kOverflow + 1);
  EXPECT_THAT(finding.notes, testing::Contains(testing::HasSubstr("others gave wrong values")));
}

TEST(Explain, AGiantKeepsItsThresholdWhenTimeEndsAmidItsSizes) {
  const Finding finding = explained(giant_exp(), [&](const Case& c, const Evaluation&) {
    const int64_t count = numel(c.inputs[0].spec.type.shape);
    // Only the search for an upper bound grows the case so far along its long axis.
    const auto is_far = [](int64_t length) { return length > kOverflow / 4 * 7; };
    if (std::ranges::any_of(c.inputs[0].spec.type.shape, is_far)) throw OutOfBudget();
    return Outcome{count > kOverflow ? Verdict::crash : Verdict::pass, Stage::run};
  });
  EXPECT_EQ(finding.depth, Depth::reduced);
  ASSERT_EQ(finding.conditions.size(), 1U);
  EXPECT_EQ(finding.conditions[0].min, kOverflow + 1);
}

TEST(Explain, FindsABoundThroughPackingAndConfirmation) {
  PlantedExecutor executor;
  executor.plant = [](const Job& job, Execution& execution) {
    if (has_op(job, "exp") && job.samples[0][0].numel() >= 40) die(execution);
  };
  PackingRunner runner(executor);
  const Case c = chain_of({"sin", "exp", "cos"}, tensor_of(Reals(64), Dtype::float32)).first;
  const Finding finding = explain(runner, c, executor.backend, {}).finding.value();
  ASSERT_EQ(finding.reduced.steps.size(), 1U);
  EXPECT_EQ(base_name(finding.reduced.steps[0].op), "exp");
  ASSERT_EQ(finding.conditions.size(), 1U);
  EXPECT_EQ(finding.conditions[0].min, 40);
}

}  // namespace
}  // namespace opcliff
