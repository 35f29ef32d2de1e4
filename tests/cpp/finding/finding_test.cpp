#include "finding/finding.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "finding/sameness.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;

Finding fault_in(const char* op, int64_t elements, std::vector<Condition> conditions) {
  const Case c{
      "c", {{"x", {{Dtype::float32, {elements}}, Normal{}}}}, {{"y", op, {Ref{"x"}}}}, {{"y"}}};
  return {
      {{c, std::move(conditions)}, {{Verdict::crash, Stage::run, "", "SIGSEGV"}}, Depth::complete}};
}

Finding fault_from(const char* op, int64_t least) {
  return fault_in(
      op, least,
      {{.quantity = Quantity::numel, .of = "x", .min = least, .passes_at = {least - 1}}});
}

TEST(Finding, IsReadAsItWasWritten) {
  Finding finding = fault_from("aten::sum.default", 100);
  finding.backend.name = "b";
  finding.siblings = {{"sum", "mean"}, {"sum", "prod"}};
  finding.experiments = {{"Size", "99", {Sign::passes, {{Verdict::pass}}}},
                         {"Size", "200", {Sign::fails, {{Verdict::crash}}}},
                         {"Dtype", "int8", {Sign::other, {{Verdict::unsupported}}}}};
  finding.curve = {{64, {{Verdict::imprecise}}}};
  finding.curve[0].result.units = INFINITY;
  finding.size_map = {finding.conditions[0], finding.conditions[0], {{1, 2, true}}};
  finding.sites = finding.other_sites = {{"aten::sum", "head", "Pool", "m.py", 7}};
  finding.workarounds = {{"Split it"}};
  finding.notes = {"A note."};
  finding.culprit = "conversion";
  finding.environment = R"({"packages":{"torch":"2.13"}})";
  finding.seed = UINT64_MAX;
  finding.tries = finding.runs = finding.runs_to_narrow = 9;
  const Finding read = finding_from_json(to_json(finding));
  EXPECT_EQ(to_json(read), to_json(finding));
  EXPECT_EQ(read.backend.versions.at("torch"), "2.13");
  EXPECT_FALSE(read.has_case());
}

TEST(Sameness, OfTwoFaultsNeedsTheSameOperatorsAndConditionsThatAgree) {
  const Finding known = fault_from("aten::sum.default", 100);
  EXPECT_EQ(sameness(known, fault_from("aten::sum.dim_IntList", 100)), Sameness::same);
  // It has spread to smaller sizes, which accepting the first does not excuse.
  EXPECT_EQ(sameness(known, fault_from("aten::sum.default", 50)), Sameness::akin);
  EXPECT_EQ(sameness(known, finding_from_json(to_json(known))), Sameness::akin);
  EXPECT_EQ(sameness(known, fault_from("aten::amax.default", 100)), Sameness::different);
  EXPECT_EQ(sameness(known, fault_in("aten::sum.default", 100,
                                     {{.quantity = Quantity::value_class, .values = {"nan"}}})),
            Sameness::different);
  Finding aborts = known;
  aborts.result.signal = "SIGABRT";
  EXPECT_EQ(sameness(known, aborts), Sameness::different);
}

TEST(Sameness, OfAFailureNeedsTheFaultsConditions) {
  const Finding known = fault_from("aten::clamp.default", 100);
  const auto failure_in = [&](const char* op, int64_t elements) {
    Failure failure{.result = known.result, .graph = fault_in(op, elements, {}).reduced};
    failure.shapes.steps["y"] = {};
    return failure;
  };
  EXPECT_EQ(sameness(known, failure_in("aten::clamp.default", 500)), Sameness::same);
  EXPECT_EQ(sameness(known, failure_in("aten::clip.default", 500)), Sameness::akin);
  EXPECT_EQ(sameness(known, failure_in("aten::clamp.default", 50)), Sameness::different);
  EXPECT_EQ(sameness(known, failure_in("aten::sin.default", 500)), Sameness::different);
}

TEST(Sameness, OfARewriteHoldsInOtherSpellingsAndWhereOtherSizesAreEqual) {
  const auto pair = [](const char* first, int64_t size, Mismatch::Kind kind) {
    Failure failure{.result = {{Verdict::wrong}}, .graph = fault_in(first, size, {}).reduced};
    failure.result.mismatch = {.kind = kind, .got = 2.0, .expected = 1.0};
    failure.graph.steps.push_back({"z", "aten::neg.default", {Ref{"y"}}});
    failure.shapes.steps = {{"y", {}}, {"z", {}}};
    return failure;
  };
  const Failure first = pair("aten::permute.default", 3, Mismatch::Kind::values);
  Fault known{{first.graph, {{.of = "x", .min = 3, .max = 3, .passes_at = {2, 4}}}},
              first.result,
              Depth::complete};
  EXPECT_EQ(sameness(known, pair("aten::transpose.int", 5, Mismatch::Kind::shape)), Sameness::akin);
  EXPECT_EQ(sameness(known, pair("aten::permute.default", 3, Mismatch::Kind::aliasing)),
            Sameness::different);
  EXPECT_EQ(sameness(known, pair("aten::flip.default", 3, Mismatch::Kind::values)),
            Sameness::different);
  // A range is no coincidence.
  known.conditions[0].max = 4;
  EXPECT_EQ(sameness(known, pair("aten::permute.default", 5, Mismatch::Kind::values)),
            Sameness::different);
}

TEST(Conditions, NameAPowerOfTwo) {
  EXPECT_EQ(summarise({.quantity = Quantity::numel, .min = 65540, .passes_at = {65536}}),
            "more than 65,536 (2^16) elements");
  EXPECT_EQ(summarise({.quantity = Quantity::numel, .min = 256, .passes_at = {255}}),
            "at least 256 (2^8) elements");
  EXPECT_EQ(summarise({.quantity = Quantity::numel, .min = 1000, .passes_at = {999}}),
            "at least 1,000 elements");
}

}  // namespace
}  // namespace opcliff
