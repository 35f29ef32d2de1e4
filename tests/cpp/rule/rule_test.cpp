#include "rule/rule.h"

#include <gmock/gmock.h>

#include "rule/rule_names.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr const char* kSoundRule = R"({
  "id": "r", "title": "t", "targets": ["onnx_*"], "verdict": "wrong", "fixes": ["sum_as_matmul"],
  "holds_for": [{"package": "onnxruntime", "since": "1.20", "fixed_in": "1.33"}],
  "patterns": [{
    "values": [{"of": "p", "any": ["nan"], "spread": 100}],
    "steps": [{"name": "p", "ops": ["mul", "aten::add_.Tensor"], "args": ["x"]},
              {"name": "s", "ops": ["sum"], "args": ["p"]}],
    "conditions": [{"quantity": "dim", "of": "x", "axis": -1, "min": 9},
                   {"quantity": "dtype", "of": "p", "values": ["float16"]},
                   {"quantity": "attribute", "of": "s", "name": "keepdim", "values": ["True"]}]}]})";

/// The problems of the sound rule, once `from` has become `to` in it.
NameProblems rule_problems(const std::string& from, const std::string& to) {
  const TempFolder folder;
  write_file(folder.path() / "rules.json",
             R"({"format": 1, "rules": [)" + replace_all(kSoundRule, from, to) + ",]}");
  std::vector<std::string> slips;
  NameProblems problems = check_names(read_rules(folder.path() / "rules.json", slips),
                                      {{"onnx_cpu_fp32", "coreml_gpu_fp16"},
                                       {{"mul", {}}, {"add", {}}, {"sum", {"dim", "keepdim"}}}});
  problems.slips.insert(problems.slips.end(), slips.begin(), slips.end());
  return problems;
}

TEST(Rules, ARuleHoldsFromOneVersionUpToAnother) {
  const Rule rule{.holds_for = {{"torch", "2.9", "2.13"}}};
  for (const char* version : {"2.9.0", "2.9.0a0", "2.10.1+cpu", "2.13.0.dev20260101", "2.13rc1"})
    EXPECT_TRUE(rule.holds_in({{"torch", version}})) << version;
  for (const char* version : {"2.8.1", "2.13.0+cpu", "2.13.0.post1", "3"})
    EXPECT_FALSE(rule.holds_in({{"torch", version}})) << version;
  EXPECT_TRUE(rule.holds_in({}));
  EXPECT_EQ(other_versions("torch 2.13.0, onnx 1.2", {{"torch", "2.13.0+cpu"}, {"onnx", "1.3"}}),
            "onnx 1.3");
}

TEST(Rules, EachSlipIsNamedWithItsPlace) {
  EXPECT_THAT(rule_problems("", "").slips, testing::IsEmpty());
  for (const auto& [from, to, message] : std::vector<std::array<std::string, 3>>{
           {"patterns", "pattern", R"(did you mean "patterns"?)"},
           {"conditions", "condition", R"(did you mean "conditions"?)"},
           {R"("args": ["p"])", R"("arg": ["p"])", R"(did you mean "args"?)"},
           {R"("args": ["p"])", R"("args": ["P"])", R"(did you mean "p"?)"},
           {R"("args": ["x"])", R"("args": ["s"])", "not an earlier step"},
           {R"("name": "s")", R"("name": "p")", "two steps"},
           {R"("min": 9)", R"("minimum": 9)", R"(unknown key "minimum")"},
           {R"("min": 9)", R"("min": 9, "max": 3)", "at most"},
           {R"("min": 9)", R"("min": 9, "min": 3)", "given twice"},
           {R"("min": 9)", R"("min": "nine")", "wrong kind"},
           {R"("min": 9)", R"("values": [9])", "no effect"},
           {R"("axis": -1)", R"("axis": 1)", "from the end"},
           {R"("axis": -1, )", "", "needs an axis"},
           {R"("of": "x")", R"("of": "X")", R"(no step or operand "X")"},
           {R"("of": "x", )", "", R"(needs "of")"},
           {R"("nan")", R"("nans")", R"(did you mean "nan"?)"},
           {"100", "-1", "above 0"},
           {"1.20", "latest", "no version"},
           {"1.20", "1.33.0", "never holds"},
           {"float16", "half", R"(did you mean "float16"?)"},
           {"keepdim", "keepdims", R"(did you mean "keepdim"?)"},
           {R"("mul")", R"("mull")", R"(did you mean "mul"?)"},
           {R"("mul")", R"("torch.mul")", "no operator"},
           {R"("wrong")", R"("wrnog")", "no verdict"},
           {"sum_as_matmul", "sum_as_mul", "no fix"},
           {R"(["onnx_*"])", "[]", "never matches"},
           {"onnx_*", "onnx", R"(did you mean "onnx_*"?)"},
           {"onnx_*", "onxx_*", R"(did you mean "onnx"?)"},
           {"onnx_*", "coreml_tpu_*", "matches no backend"}}) {
    EXPECT_THAT(
        rule_problems(from, to).slips,
        testing::ElementsAre(testing::AllOf(testing::ContainsRegex("rules.json:[0-9]+:[0-9]+: "),
                                            testing::HasSubstr(message))))
        << to;
  }
}

TEST(Rules, WhatMayOnlyBeMissingHereIsADoubt) {
  for (const NameProblems& problems :
       {rule_problems("onnx_*", "acme_*"), rule_problems(R"("mul")", R"("mylib::fused")")}) {
    EXPECT_THAT(problems.slips, testing::IsEmpty());
    EXPECT_EQ(problems.doubts.size(), 1U);
  }
}

}  // namespace
}  // namespace opcliff
