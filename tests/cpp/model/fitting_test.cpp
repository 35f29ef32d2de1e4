#include "model/fitting.h"

#include <gmock/gmock.h>

#include "model/check_report.h"
#include "model/file_parity.h"
#include "model/memory_need.h"
#include "support/error.h"
#include "toy_models.h"

namespace opcliff {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Takes x, a float, and pos, an int64; gives "a" and "b".
StudiedModel two_in_two_out() {
  StudiedModel subject{toy::caching(4)};
  subject.fixed.graph.steps[0].op = "aten::put_";
  subject.fixed.graph.outputs.push_back({"y"});
  subject.paths = {"result['a']", "result.b"};
  return subject;
}

Port port_of(const char* name, Dtype dtype, int64_t length = 1) {
  return {name, dtype, Shape{length}};
}

std::string misfit_text(const ArtifactFacts& facts) {
  try {
    fit_file("m.onnx", facts, two_in_two_out(), {});
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

TEST(Fitting, NamesComeBeforeOrder) {
  const ArtifactFacts facts{{port_of("pos", Dtype::int64), port_of("in", Dtype::float16, -1)},
                            {"b", "a"}};
  const Artifact file = fit_file("m.onnx", facts, two_in_two_out(), {});
  EXPECT_THAT(file.inputs, ElementsAre("pos", "x"));
  EXPECT_THAT(file.outputs, ElementsAre(1, 0));
}

TEST(Fitting, NestedPartsAreMatchedByTheirKeys) {
  StudiedModel subject = two_in_two_out();
  subject.paths = {"result['Heads'][0]", "result['Heads'][1]"};
  Case& graph = subject.fixed.graph;
  const TensorSpec spec{{Dtype::float32, {1}}};
  graph.inputs = {{"batch_mask", spec}, {"batch_key_mask", spec}, {"batch_ids", spec}};
  graph.steps.clear();
  graph.outputs = {{"batch_ids"}, {"batch_mask"}};
  const ArtifactFacts facts{
      {port_of("args_0_ids", Dtype::float32), port_of("args_0_key_mask", Dtype::float32),
       port_of("args_0_mask", Dtype::float32)},
      {"Heads_1", "Heads_0"}};
  const Artifact file = fit_file("m.tflite", facts, subject, {});
  EXPECT_THAT(file.inputs, ElementsAre("batch_ids", "batch_key_mask", "batch_mask"));
  EXPECT_THAT(file.outputs, ElementsAre(1, 0));
}

TEST(Fitting, ANumberForANameIsNoPosition) {
  StudiedModel subject = two_in_two_out();
  subject.paths = {"result[0]", "result[1]"};
  const ArtifactFacts facts{{port_of("x", Dtype::float32), port_of("pos", Dtype::int64)},
                            {"1", "2"}};
  EXPECT_THAT(fit_file("m.onnx", facts, subject, {}).outputs, ElementsAre(0, 1));
}

TEST(Fitting, WritesMayComeBeforeResults) {
  StudiedModel subject = two_in_two_out();
  subject.state.written = {"cache", "x"};
  const ArtifactFacts facts{.inputs = {port_of("", Dtype::float32, 9), port_of("", Dtype::int64)},
                            .outputs = {"", "", ""},
                            .bounded = true,
                            .writes_first = true};
  const Artifact file = fit_file("m.pte", facts, subject, {});
  EXPECT_TRUE(file.returns_writes);
  EXPECT_THAT(file.outputs, ElementsAre(1, 2, 0));
}

TEST(Fitting, WhatDoesNotFitIsNamed) {
  const Port x = port_of("x", Dtype::float32);
  const Port pos = port_of("pos", Dtype::int64);
  EXPECT_THAT(misfit_text({{x}, {"a", "b"}}), HasSubstr("no input pos, which the model reads"));
  EXPECT_THAT(misfit_text({{port_of("ids", Dtype::int64)}, {"a", "b"}}),
              HasSubstr("it takes 1 input (ids), and the model 2 inputs (x, pos)"));
  EXPECT_THAT(misfit_text({{port_of("x", Dtype::float32, 3), pos}, {"a", "b"}}),
              HasSubstr("its input x is float32[3], and the model's x is float32[1]"));
  EXPECT_THAT(misfit_text({{x, port_of("pos", Dtype::int32)}, {"a", "b"}}), HasSubstr("int32[1]"));
  EXPECT_THAT(misfit_text({{x, pos}, {"a"}}),
              HasSubstr("it gives 1 output (a), and the model 2 tensors (a, b)"));
}

TEST(Fitting, AFileGetsCallsUntilItsResultsShowItsState) {
  const auto calls_for = [](Model model) {
    StudiedModel subject{std::move(model)};
    subject.state = find_state(subject.fixed.graph, toy::eager(), 0);
    subject.calling.calls.resize(1);
    return with_calls_for_a_file(subject, toy::eager(), 0);
  };
  const StudiedModel shown = calls_for(toy::caching(5));
  EXPECT_EQ(shown.calling.calls.size(), 5);
  EXPECT_THAT(shown.fidelity.uncompared, testing::IsEmpty());
  Model hidden = toy::caching(5);
  hidden.graph.steps[1].args = {Ref{"x"}};
  EXPECT_THAT(calls_for(hidden).fidelity.uncompared, ElementsAre(HasSubstr("the buffer cache")));
}

TEST(CheckReport, TheNextCommandSearchesIfThisOneDidNot) {
  CheckSummary summary;
  summary.add(Result{{Verdict::pass}});
  const std::vector<std::string> words = {"check", "my model.pt2", "--budget=0", "--store", "s"};
  EXPECT_EQ(summary.next_command(words, false), "");
  summary.add(Result{{Verdict::wrong}});
  EXPECT_EQ(summary.next_command(words, false), "opcliff check 'my model.pt2' --store s");
  EXPECT_EQ(summary.next_command(words, true), "opcliff report s --format markdown");
}

TEST(MemoryNeed, AModelThatIsTooLargeIsToldTheFigure) {
  constexpr int64_t kGiB = int64_t{1} << 30U;
  EXPECT_EQ(memory_objection(kGiB / 4, 16 * kGiB, std::nullopt), "");
  EXPECT_THAT(memory_objection(4 * kGiB, 16 * kGiB, std::nullopt),
              testing::ContainsRegex("needs about [0-9.]+ GiB .* is free"));
  EXPECT_EQ(memory_objection(4 * kGiB, 16 * kGiB, 99 * kGiB), "");
}

}  // namespace
}  // namespace opcliff
