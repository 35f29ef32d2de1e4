#include <gmock/gmock.h>

#include "kernel/searched.h"
#include "kernel/stand_in.h"
#include "space/edge_sizes.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The axes of each dimension, as in "x-1 w-1".
std::vector<std::string> ties_of(const KernelForm& form) {
  std::vector<std::string> ties;
  for (const Dimension& dimension : form.dimensions) {
    std::vector<std::string> axes;
    for (const auto& [axis, times, plus] : dimension.members) {
      axes.push_back(axis.input + std::to_string(axis.place) +
                     (times > 1 ? "*" + std::to_string(times) : "") + (plus > 0 ? "+1" : ""));
    }
    ties.push_back(join(axes, " "));
  }
  return ties;
}

bool is_a_product(const Case& c) {
  const Shape& a = shape_in(c, "a");
  const Shape& b = shape_in(c, "b");
  return a.size() == 2 && b.size() == 2 && a[1] == b[0];
}

Case square_product() { return example_of({given_input("a", {8, 8}), given_input("b", {8, 8})}); }

TEST(Learning, TellsTiedAxesFromThoseThatAreEqualByChance) {
  EXPECT_THAT(ties_of(StandInKernel(is_a_product).learn(square_product()).space->forms[0]),
              testing::ElementsAre("a-2", "a-1 b-2", "b-1"));
}

TEST(Learning, FindsMultiplesAndOneMore) {
  StandInKernel reference([](const Case& c) {
    const int64_t half = shape_in(c, "cos").back();
    return shape_in(c, "x") == Shape{2 * half} && shape_in(c, "edges") == Shape{half + 1};
  });
  const Case example =
      example_of({given_input("x", {12}), given_input("cos", {6}), given_input("edges", {7})});
  EXPECT_THAT(ties_of(reference.learn(example).space->forms[0]),
              testing::ElementsAre("cos-1 edges-1+1 x-1*2"));
}

TEST(Learning, TiesWhatTheKernelGetsWrongApartAndKeepsACaseOfThat) {
  StandInKernel kernel(is_a_product, [](const Case& c) {
    return shape_in(c, "a")[0] == shape_in(c, "b")[1] ? Verdict::pass : Verdict::wrong;
  });
  const auto space = kernel.learn(square_product()).space;
  EXPECT_THAT(ties_of(space->forms[0]), testing::ElementsAre("a-2 b-1", "a-1 b-2"));
  EXPECT_NE(shape_in(space->forms.at(1).base, "a")[0], shape_in(space->forms[1].base, "b")[1]);
}

TEST(Learning, TiesWhatTheKernelRejectsApartThoughItIsWrongWhenTheyGrow) {
  StandInKernel kernel(is_a_product, [](const Case& c) {
    const int64_t rows = shape_in(c, "a")[0];
    if (rows != shape_in(c, "b")[1]) return Verdict::unsupported;
    return rows > shape_in(square_product(), "a")[0] ? Verdict::wrong : Verdict::pass;
  });
  EXPECT_THAT(ties_of(kernel.learn(square_product()).space->forms[0]),
              testing::ElementsAre("a-2 b-1", "a-1 b-2"));
}

TEST(Learning, AnIntegerFollowsTheLengthThatItEquals) {
  const Case example =
      example_of({given_input("x", {4, 16}), given_input("w", {16})}, {{"n", int64_t{16}}});
  const auto space = StandInKernel(is_a_norm).learn(example).space;
  Case c = space->resized(space->forms[0], space->forms[0].base, {3, 21});
  EXPECT_EQ(c.steps[0].args[2], Arg(int64_t{21}));
  EXPECT_TRUE(space->has(c));
  c.steps[0].args[2] = int64_t{16};
  EXPECT_FALSE(space->has(c));
}

TEST(Learning, IndicesStayWithinTheirAxisAndReachItsEnd) {
  StandInKernel reference([](const Case& c) {
    const Shape& table = shape_in(c, "table");
    return table.size() == 2 &&
           range_of(find_input(c, "ids")->spec).second < static_cast<double>(table[0]);
  });
  const auto space = reference
                         .learn(example_of({given_input("table", {50, 50}),
                                            given_input("ids", {9}, Dtype::int64, RandInt{0, 30})}))
                         .space;
  for (const int64_t rows : {3, 1000}) {
    const Case c = space->resized(space->forms[0], space->forms[0].base, {rows, 7, 5});
    EXPECT_EQ(range_of(c.inputs[1].spec).second, rows - 1);
  }
}

TEST(Learning, OffsetsEndAtTheirAxis) {
  Input starts = given_input("starts", {3}, Dtype::int32, Full{});
  const Tensor& values = std::get<Given>(starts.spec.fill).values;
  values.set(1, int64_t{4});
  values.set(2, int64_t{10});
  const auto space = StandInKernel([](const Case&) { return true; })
                         .learn(example_of({given_input("x", {10}), starts}))
                         .space;
  const Case c = space->resized(space->forms[0], space->forms[0].base, {77, 6});
  EXPECT_EQ(range_of(c.inputs[1].spec), std::pair(0.0, 77.0));
  EXPECT_TRUE(space->has(c));
  EXPECT_FALSE(space->has(space->resized(space->forms[0], c, {3, 6})));
}

TEST(Learning, KeepsValuesThatCannotBeDrawn) {
  StandInKernel reference([](const Case& c) {
    return is_a_norm(c) && std::holds_alternative<Given>(find_input(c, "w")->spec.fill);
  });
  const auto space = reference.learn(norm_example()).space;
  EXPECT_THAT(space->fixed, testing::ElementsAre("w"));
  EXPECT_THAT(ties_of(space->forms[0]), testing::ElementsAre("x-2"));
}

TEST(Learning, OffersOnlyWhatTheReferenceAndTheAssumptionsAllow) {
  StandInKernel reference(
      [](const Case& c) { return is_a_norm(c) && c.inputs[0].spec.type.dtype != Dtype::float16; });
  const auto space =
      reference.learn(norm_example(), {"x.dtype != float64", "eps in [1e-6, 1]"}).space;
  std::vector<std::string> offered;
  for (const Facet& facet : space->facets) {
    for (const Facet::Option& option : facet.options) {
      if (facet.kind == Facet::Kind::dtype || facet.kind == Facet::Kind::argument)
        offered.push_back(option.name);
    }
  }
  EXPECT_THAT(offered, testing::ElementsAre("float32", "bfloat16", "1e-06", "1.0"));
}

TEST(Learning, EachLayoutKeepsItsNameAtOtherSizes) {
  const auto space = StandInKernel(is_a_norm).learn(norm_example()).space;
  const Facet& facet = *std::ranges::find(space->facets, Facet::Kind::layout, &Facet::kind);
  const KernelForm& form =
      *std::ranges::find(space->forms, "x.ndim=4", [](auto& each) { return each.base.id; });
  for (const Facet::Option& option : facet.options)
    EXPECT_EQ(
        option_in(space->resized(form, space->choosing(form.base, option), {3, 5, 7, 9}), facet),
        option.name);
}

TEST(Learning, ALargeExampleGetsASmallBaseThatTheKernelTakes) {
  StandInKernel kernel(is_a_norm, [](const Case& c) {
    return shape_in(c, "x").back() % 256 == 0 ? Verdict::pass : Verdict::unsupported;
  });
  const auto space =
      kernel.learn(example_of({given_input("x", {512, 1024}), given_input("w", {1024})})).space;
  EXPECT_EQ(shape_in(space->forms[0].base, "x"), (Shape{256, 256}));
}

TEST(Learning, RefusesAnExampleThatEitherSideRejects) {
  EXPECT_THROW(StandInKernel([](const Case&) { return false; }).learn(norm_example()), Error);
  EXPECT_THROW(StandInKernel(is_a_norm, [](const Case&) { return Verdict::unsupported; })
                   .learn(norm_example()),
               Error);
}

TEST(Learning, GiantsPassBothLimitsOfAnIndex) {
  std::set<int64_t> billions;
  for (const Case& c : giant_cases(*StandInKernel(is_a_norm).learn(norm_example()).space))
    billions.insert((numel(shape_in(c, "x")) - 1) >> 31U);
  EXPECT_THAT(billions, testing::ElementsAre(1, 2));
}

TEST(Searched, ShowsOnlyWhatWasComparedAndListsLimits) {
  const auto space = StandInKernel(is_a_norm).learn(norm_example()).space;
  const KernelForm& form = space->forms[0];
  Searched searched(*space);
  searched.add(form.base, {{Verdict::pass}});
  searched.add(space->resized(form, form.base, {4, 100}), {{Verdict::wrong}});
  searched.add(space->resized(form, form.base, {4, 9000}),
               {{Verdict::unsupported, Stage::run, "too wide"}});
  searched.add(space->resized(form, form.base, {4, 5000}), {{Verdict::skipped}});
  EXPECT_THAT(searched.text(), testing::AllOf(testing::HasSubstr("x          [A, B], as float32\n"),
                                              testing::HasSubstr("2 sizes from 16 to 100"),
                                              testing::HasSubstr("too wide")));
}

}  // namespace
}  // namespace opcliff
