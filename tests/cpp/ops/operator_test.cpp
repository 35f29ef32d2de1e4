#include "ops/operator.h"

#include <gmock/gmock.h>

#include <map>
#include <set>

#include "ops/kin.h"
#include "ops/opinfo_entries.h"
#include "ops/refit.h"
#include "support/text.h"

namespace opcliff::ops {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::Not;

std::vector<std::string> words_of(std::string_view text) {
  return text.empty() ? std::vector<std::string>() : split(text, ' ');
}

std::vector<std::string> sibling_names(const std::string& op) {
  std::vector<std::string> names;
  for (const Step& step : siblings({"y", op})) names.push_back(step.op);
  return names;
}

TEST(Rows, NameEachOperatorOnce) {
  std::set<std::string> seen;
  for (const NamedRow& named : named_rows()) {
    EXPECT_FALSE(named.name.empty()) << named.row->names;
    EXPECT_TRUE(seen.insert(named.name).second) << named.name;
  }
}

TEST(Rows, ForAnOverloadHaveOneForItsOperatorOrAreRandom) {
  for (const auto& [name, row] : named_rows())
    EXPECT_TRUE(!row_of(base_name(name)).names.empty() || row->support != Support::any) << name;
}

TEST(Rows, NameOnlySiblingsThatHaveRows) {
  for (const auto& [name, row] : named_rows()) {
    for (const std::string& sibling : words_of(row->siblings.names))
      EXPECT_FALSE(row_of(sibling).names.empty()) << name << " names " << sibling;
  }
}

template <class Trait>
void expect_groups_named_after_members(Trait Operator::* trait) {
  std::map<std::string, std::set<std::string>> groups;
  for (const auto& [name, row] : named_rows()) {
    for (const std::string& group : words_of((row->*trait).groups)) groups[group].insert(name);
  }
  for (const auto& [group, members] : groups) {
    EXPECT_THAT(members, Contains(group));
    EXPECT_GT(members.size(), 1U) << group;
  }
}

TEST(Rows, NameEachGroupAfterAMember) {
  expect_groups_named_after_members(&Operator::namesake);
  expect_groups_named_after_members(&Operator::relative);
  expect_groups_named_after_members(&Operator::cousin);
}

TEST(Rows, HaveTheTraitsThatOthersNeed) {
  for (const auto& [name, row] : named_rows()) {
    EXPECT_TRUE(row->sums() || !row->has(kRoot)) << name;
    EXPECT_TRUE(row->sum.length != Length::window || row->pools.axes > 0) << name;
    EXPECT_TRUE(!row->has(kAntialiased) || row->nonfinite == Nonfinite::interpolation) << name;
  }
}

TEST(RowOf, PrefersAnOverloadsOwnRow) {
  EXPECT_EQ(row_of("aten::div.Tensor").kind, Kind::smooth);
  EXPECT_EQ(row_of("aten::div.Tensor_mode").kind, Kind::quotient);
  EXPECT_EQ(row_of("aten::div_.Tensor_mode").kind, Kind::quotient);
  EXPECT_EQ(row_of("aten::scatter_.src").writes, Writes::scatter);
  EXPECT_EQ(row_of("aten::scatter_.value").writes, Writes::none);
}

TEST(RowOf, GivesOtherFormsTheArithmeticAlone) {
  EXPECT_TRUE(row_of("aten::select.int").has(kView));
  EXPECT_EQ(row_of("aten::select_copy.int").kind, Kind::moves);
  EXPECT_FALSE(row_of("aten::select_copy.int").has(kView));
  EXPECT_TRUE(row_of("aten::cumsum_").sums());
  EXPECT_EQ(row_of("aten::index_copy_").writes, Writes::index_copy);
}

TEST(RowOf, GuessesNothingFromAName) {
  for (const char* op : {"mylib::sum", "aten::normal", "aten::sum_of_nothing", ""}) {
    EXPECT_EQ(row_of(op).kind, Kind::smooth) << op;
    EXPECT_FALSE(row_of(op).sums()) << op;
  }
}

TEST(NamesWith, HaveTheirNamespace) {
  EXPECT_THAT(names_with(kWritesSilently), Contains("aten::instance_norm"));
  EXPECT_THAT(names_with(kReadsStrides), Contains("prims::copy_strided"));
}

TEST(Kin, AreTheMembersOfAnOperatorsOwnGroups) {
  EXPECT_THAT(namesakes("conv1d"), ElementsAre("conv1d", "conv2d", "conv3d", "convolution"));
  EXPECT_THAT(namesakes("convolution"), Contains("conv_transpose2d"));
  EXPECT_THAT(namesakes("to"), Contains(plain_name("_to_copy")));
  EXPECT_THAT(relatives("amax"), Not(Contains("amin")));
  EXPECT_THAT(cousins("amax"), Contains("amin"));
  EXPECT_THAT(cousins("sin"), IsEmpty());
}

TEST(Kin, SiblingsOfAnInPlaceFormAreInPlace) {
  EXPECT_THAT(sibling_names("aten::matmul.default"), ElementsAre("aten::mm", "aten::bmm"));
  EXPECT_THAT(sibling_names("aten::add_.Tensor"),
              ElementsAre("aten::mul_", "aten::sub_", "aten::div_"));
  EXPECT_THAT(sibling_names("aten::relu_.default"), IsEmpty());
}

TEST(Kin, AViewAndAWriteHaveOthersOfTheirKindAsSiblingsInMemory) {
  const auto names = [](const std::string& op) {
    std::vector<std::string> all;
    for (const Step& step : siblings_in_memory({"y", op, {Ref{"x"}}}))
      all.emplace_back(base_name(step.op));
    return all;
  };
  EXPECT_THAT(names("aten::neg_"), ElementsAre("add_", "sub_", "mul_", "fill_"));
  EXPECT_THAT(names("aten::diagonal"), testing::IsSupersetOf({"slice", "view"}));
  EXPECT_THAT(names("aten::clone"), IsEmpty());
}

TEST(Refit, KeepsAReshapeValid) {
  Step step{"y", "aten::view.default", {Ref{"x"}, int_list({2, 12})}};
  refit(step, {{Dtype::float32, {2, 3, 4}}}, {{Dtype::float32, {2, 3, 1}}});
  EXPECT_EQ(step.args[1], Arg(int_list({2, 3})));
}

TEST(OpInfoEntries, AreLeftOutIfRandomOrPrivate) {
  for (const char* entry : {"normal.in_place", "nn.functional.dropout2d", "_chunk_cat"})
    EXPECT_TRUE(is_opinfo_left_out(entry)) << entry;
  for (const char* entry : {"nn.functional.normalize", "_softmax_backward_data", "exp"})
    EXPECT_FALSE(is_opinfo_left_out(entry)) << entry;
}

}  // namespace
}  // namespace opcliff::ops
