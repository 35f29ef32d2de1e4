#include "model/parity.h"

#include <gmock/gmock.h>

#include "graph/sweep.h"
#include "model/toy_models.h"

namespace opcliff {
namespace {

using testing::HasSubstr;

Parity parity_of(const StudiedModel& model, const std::function<Verdict(const Case&)>& backend,
                 bool exports = true) {
  return check_parity(
      model, {}, {Dtype::float32, exports, [&](const Case& c) { return Result{{backend(c)}}; }});
}

Verdict always_right(const Case& /*c*/) { return Verdict::pass; }

StudiedModel with_dynamic_axis() {
  StudiedModel model{toy::doubling()};
  Model symbolic = toy::doubling();
  symbolic.graph.inputs[0].sweep[0] = {1, 5};
  model.symbolic = symbolic;
  model.calling.has_dynamic_shapes = true;
  return model;
}

bool runs_at(const Case& c, int64_t size) {
  const Sweep& sweep = c.inputs[0].sweep;
  return !sweep.empty() && std::ranges::count(sweep.at(0), size) > 0;
}

TEST(Parity, WhatWasLeftOutPreventsAPassAndHidesNoFault) {
  StudiedModel model{toy::doubling()};
  EXPECT_EQ(parity_of(model, always_right).result.verdict, Verdict::pass);
  model.fidelity.uncompared = {"the attribute n"};
  const Result result = parity_of(model, always_right).result;
  EXPECT_EQ(result.verdict, Verdict::inconclusive);
  EXPECT_THAT(result.message, HasSubstr("the attribute n"));
  EXPECT_EQ(parity_of(model, [](auto&) { return Verdict::wrong; }).result.verdict, Verdict::wrong);
}

TEST(Parity, AWrongExportIsAFaultOnlyOfBackendsThatExport) {
  StudiedModel model{toy::doubling()};
  model.fidelity.export_fault = Judgement{Verdict::wrong, "other values"};
  const Parity exporting = parity_of(model, always_right);
  EXPECT_EQ(exporting.result.verdict, Verdict::wrong);
  EXPECT_EQ(exporting.result.stage, Stage::exporting);
  EXPECT_FALSE(exporting.failing);
  EXPECT_EQ(parity_of(model, always_right, false).result.verdict, Verdict::pass);
}

TEST(Parity, DynamicAxesMustRunAtSomeOtherSize) {
  const auto verdict = [](Verdict at_five) {
    const auto backend = [&](const Case& c) {
      if (runs_at(c, 1)) return Verdict::invalid;
      return runs_at(c, 5) ? at_five : Verdict::pass;
    };
    return parity_of(with_dynamic_axis(), backend).result.verdict;
  };
  EXPECT_EQ(verdict(Verdict::skipped), Verdict::inconclusive);
  EXPECT_EQ(verdict(Verdict::pass), Verdict::pass);
  EXPECT_EQ(verdict(Verdict::wrong), Verdict::wrong);
}

TEST(Parity, StateIsTestedByASecondCall) {
  StudiedModel model{toy::caching(3)};
  model.state = find_state(model.fixed.graph, toy::eager(), 0);
  const auto second = [&](Verdict verdict) {
    return parity_of(
        model, [&](const Case& c) { return c.later_calls.empty() ? Verdict::pass : verdict; });
  };
  EXPECT_EQ(second(Verdict::pass).result.verdict, Verdict::pass);
  EXPECT_EQ(second(Verdict::skipped).result.verdict, Verdict::inconclusive);
  EXPECT_THAT(second(Verdict::wrong).result.message, HasSubstr("in a second call"));
  model.state.untested = {"cache"};
  EXPECT_THAT(second(Verdict::pass).result.message, HasSubstr("the buffer cache"));
}

TEST(Parity, TheHashSeesAllThatAVerdictDependsOn) {
  const std::vector<std::function<void(StudiedModel&)>> changes = {
      [](StudiedModel& m) { m.symbolic = with_dynamic_axis().symbolic; },
      [](StudiedModel& m) { m.fixed.graph.inputs[0] = toy::input("x", toy::vector_of({1, 3})); },
      [](StudiedModel& m) {
        m.fixed.graph.inputs[0].spec.layout = Layout::strided;
        m.fixed.graph.inputs[0].spec.strides = {{2}, {3}};
      },
      [](StudiedModel& m) { m.fidelity.export_fault = Judgement{Verdict::wrong, "other values"}; },
      [](StudiedModel& m) { m.fidelity.uncompared = {"training mode"}; }};
  for (const auto& change : changes) {
    StudiedModel model{toy::doubling()};
    const std::string before = content_hash(model);
    change(model);
    EXPECT_NE(content_hash(model), before);
  }
}

}  // namespace
}  // namespace opcliff
