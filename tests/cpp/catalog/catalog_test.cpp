#include "catalog/catalog.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "catalog/edges.h"
#include "graph/edit.h"
#include "graph/wire.h"
#include "support/hash.h"

namespace opcliff {
namespace {

using catalog::two_to;
using Check = std::function<bool(const Case&)>;

size_t edge_named(std::string_view name) {
  return static_cast<size_t>(std::ranges::find(edges(), name, &Edge::name) - edges().begin());
}

const Subject& subject_named(std::string_view name) {
  return subjects().at(static_cast<size_t>(std::ranges::find(subjects(), name, &Subject::name) -
                                           subjects().begin()));
}

struct Drawn {
  const Subject* subject;
  size_t edge;
  std::optional<Case> made;
};

/// Each subject at a quarter of its edges.
const std::vector<Drawn>& sample() {
  static const std::vector<Drawn> all = [] {
    std::vector<Drawn> drawn;
    uint64_t seed = 0;
    for (const Subject& subject : subjects()) {
      ++seed;
      for (const size_t edge : subject.edges) {
        if ((seed + edge) % 4 == 0)
          drawn.push_back({&subject, edge, make_case(subject, edge, seed)});
      }
    }
    return drawn;
  }();
  return all;
}

/// Factories have no input `x`, and are passed over.
void expect_at(const std::string& edge, const Check& check) {
  const size_t wanted = edge_named(edge);
  int seen = 0;
  for (const Drawn& drawn : sample()) {
    if (drawn.edge != wanted || !drawn.made || find_input(*drawn.made, "x") == nullptr) continue;
    ++seen;
    EXPECT_TRUE(check(*drawn.made)) << drawn.made->id;
  }
  EXPECT_GT(seen, 0) << edge;
}

int count_draws(std::string_view subject, std::string_view edge, const Check& check) {
  int count = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::optional<Case> made = make_case(subject_named(subject), edge_named(edge), seed);
    if (made && check(*made)) ++count;
  }
  return count;
}

const TensorSpec& x_of(const Case& c) { return find_input(c, "x")->spec; }
const Shape& shape_of(const Case& c) { return x_of(c).type.shape; }

bool any_arg(const Case& c, const std::function<bool(const Arg&)>& test) {
  bool found = false;
  for (const Step& step : c.steps) {
    walk(step, [&](const Arg& arg) { found = found || test(arg); });
    if (step.module) walk(Arg(*step.module), [&](const Arg& arg) { found = found || test(arg); });
  }
  return found;
}

/// Whether an input's axis, or a size that an argument gives, lies in the range.
bool has_size(const Case& c, int64_t low, int64_t high) {
  const auto inside = [&](int64_t size) { return size >= low && size <= high; };
  for (const Input& input : c.inputs) {
    if (std::ranges::any_of(input.spec.type.shape, inside)) return true;
  }
  return any_arg(c,
                 [&](const Arg& arg) { return arg.is<int64_t>() && inside(*arg.get<int64_t>()); });
}

std::vector<double> values_of(const Case& c) {
  const Tensor tensor = input_values(*find_input(c, "x"), 0);
  std::vector<double> values(static_cast<size_t>(tensor.numel()));
  tensor.read(0, values);
  return values;
}

Check some_value(bool (*test)(double)) {
  return [test](const Case& c) { return std::ranges::any_of(values_of(c), test); };
}

Check every_value(bool (*test)(double)) {
  return [test](const Case& c) { return std::ranges::all_of(values_of(c), test); };
}

TEST(Catalog, CoversHundredsOfOperatorsLayersAndChains) {
  std::set<std::string_view> operators;
  std::set<std::string> names;
  std::map<Subject::Kind, int> kinds;
  for (const Subject& subject : subjects()) {
    EXPECT_TRUE(names.insert(subject.name).second) << subject.name;
    EXPECT_EQ(edges().at(subject.edges.at(0)).name, "ordinary");
    ++kinds[subject.kind];
    if (subject.kind == Subject::Kind::op) operators.insert(base_name(subject.name));
  }
  EXPECT_GE(operators.size(), 350);
  EXPECT_GE(kinds[Subject::Kind::layer], 90);
  EXPECT_GE(kinds[Subject::Kind::chain], 150);
}

TEST(Catalog, EverySubjectHasOrdinaryCasesOfItsOwnOperators) {
  for (const Subject& subject : subjects()) {
    const std::optional<Case> made = make_case(subject, subject.edges[0], 1);
    ASSERT_TRUE(made) << subject.name;
    EXPECT_EQ(made->id, subject.name + "/ordinary/1");
    EXPECT_THAT(subject.ops, testing::Contains(target_of(made->steps.back())));
  }
}

TEST(Catalog, ProgramsOfViewsAndWritesOverlapTheirInputsAndMakeSeveralCalls) {
  const auto count = [](const Check& check) {
    return count_draws("chain:views_and_writes", "ordinary", check);
  };
  EXPECT_GT(count([](const Case& c) { return std::ranges::any_of(c.steps, writes_in_place); }),
            150);
  EXPECT_GT(count([](const Case& c) { return !c.inputs[1].storage.empty(); }), 40);
  EXPECT_GT(count([](const Case& c) { return !c.later_calls.empty(); }), 20);
  EXPECT_GT(count([](const Case& c) { return c.inputs.back().number; }), 5);
}

/// Of 200 tangles of these operators, those that pass the check.
int count_tangles(const std::vector<std::string>& ops, const Check& check) {
  int count = 0;
  for (uint64_t seed = 0; seed < 200; ++seed) {
    const std::optional<Case> made = tangle_of(ops, seed);
    if (made && check(*made)) ++count;
  }
  return count;
}

std::vector<const Step*> steps_of(const Case& c, std::string_view op) {
  std::vector<const Step*> steps;
  for (const Step& step : c.steps) {
    if (base_name(step.op) == op) steps.push_back(&step);
  }
  return steps;
}

TEST(Tangles, AreShortAndEachStepLeadsToAnOutput) {
  std::set<std::string> operators;
  const auto is_whole = [&](const Case& c) {
    for (const Step& step : c.steps) operators.insert(step.op);
    return c.steps.size() <= 12 && pruned(c).steps.size() == c.steps.size();
  };
  EXPECT_EQ(count_draws("chain:tangle", "ordinary", is_whole), 200);
  EXPECT_GT(operators.size(), 80U);
}

TEST(Tangles, AnOrderOftenUndoesAnEarlierOne) {
  const auto undoes = [](const Case& c) {
    const std::vector<const Step*> turns = steps_of(c, "permute");
    if (turns.size() != 2 || turns[0]->args[1] == turns[1]->args[1]) return false;
    const Args& first = *turns[0]->args[1].get<Args>();
    int64_t place = 0;
    return std::ranges::all_of(*turns[1]->args[1].get<Args>(), [&](const Arg& axis) {
      return first.at(static_cast<size_t>(*axis.get<int64_t>())) == Arg(place++);
    });
  };
  EXPECT_GT(count_tangles({"permute", "relu", "permute"}, undoes), 5);
}

TEST(Tangles, AJoinOftenTakesSlicesThatFollowEachOther) {
  const auto rejoins = [](const Case& c) {
    const std::vector<const Step*> cuts = steps_of(c, "slice");
    const std::vector<Ref> joined = refs_of(c.steps.back());
    return cuts.size() == 2 && cuts[0]->args[0] == cuts[1]->args[0] &&
           cuts[0]->args[3] == cuts[1]->args[2] &&
           joined == std::vector<Ref>{{cuts[0]->name}, {cuts[1]->name}};
  };
  EXPECT_GT(count_tangles({"slice", "slice", "cat"}, rejoins), 2);
}

TEST(Tangles, BranchesThatAreJoinedOftenHaveTheSameSteps) {
  const auto alike = [](const Case& c) {
    const std::vector<const Step*> maps = steps_of(c, "sigmoid");
    return maps.size() > 1 && refs_of(c.steps.back()).size() >= maps.size();
  };
  EXPECT_GT(count_tangles({"split", "sigmoid", "cat"}, alike), 10);
}

TEST(Tangles, TwoLayersOftenShareAWeight) {
  const auto shares = [](const Case& c) {
    const std::vector<const Step*> layers = steps_of(c, "linear");
    return layers.size() > 1 && layers[0]->args[1] == layers[1]->args[1];
  };
  EXPECT_GT(count_tangles({"linear", "linear"}, shares), 10);
}

TEST(Catalog, NearlyEveryListedEdgeIsReached) {
  const auto missed = std::ranges::count_if(sample(), [](const Drawn& each) { return !each.made; });
  EXPECT_LT(missed * 200, std::ssize(sample()));
}

TEST(Catalog, AnEdgeThatDoesNotApplyGivesNothing) {
  EXPECT_FALSE(make_case(subject_named("aten::mm.default"), edge_named("rank/5"), 0));
  EXPECT_FALSE(make_case(subject_named("aten::mm.default"), edges().size(), 0));
}

TEST(Catalog, TheSeedDecidesTheCase) {
  for (size_t i = 0; i < sample().size(); i += 7) {
    const Drawn& drawn = sample()[i];
    const auto seed = static_cast<uint64_t>(drawn.subject - subjects().data()) + 1;
    if (!drawn.made) continue;
    EXPECT_EQ(content_hash(*make_case(*drawn.subject, drawn.edge, seed)),
              content_hash(*drawn.made));
  }
  std::set<std::string> hashes;
  for (uint64_t seed = 0; seed < 20; ++seed) {
    hashes.insert(content_hash(*make_case(subject_named("aten::conv2d.default"), 0, seed)));
  }
  EXPECT_EQ(hashes.size(), 20);
}

TEST(Catalog, NamesAreUniqueAndDefinedBeforeUse) {
  for (const Drawn& drawn : sample()) {
    if (!drawn.made) continue;
    SCOPED_TRACE(drawn.made->id);
    std::set<std::string> defined;
    for (const Input& input : drawn.made->inputs) EXPECT_TRUE(defined.insert(input.name).second);
    for (const Step& step : drawn.made->steps) {
      for (const Ref& ref : refs_of(step)) EXPECT_TRUE(defined.contains(ref.name)) << ref.name;
      EXPECT_TRUE(defined.insert(step.name).second);
    }
    EXPECT_FALSE(drawn.made->outputs.empty());
    for (const Ref& ref : drawn.made->outputs) EXPECT_TRUE(defined.contains(ref.name));
  }
}

TEST(Catalog, RecipesSuitTheirDtypeAndEdge) {
  for (const Drawn& drawn : sample()) {
    if (!drawn.made) continue;
    SCOPED_TRACE(drawn.made->id);
    for (const Input& input : drawn.made->inputs) {
      const auto& [dtype, shape] = input.spec.type;
      EXPECT_LE(numel(shape), 5 * std::max<int64_t>(edges()[drawn.edge].elements, 2048));
      EXPECT_TRUE(input.spec.layout == Layout::contiguous || shape.size() == 4 ||
                  shape.size() == 5);
      if (is_inexact(dtype)) continue;
      EXPECT_FALSE(std::holds_alternative<Normal>(input.spec.fill));
      EXPECT_FALSE(std::holds_alternative<Uniform>(input.spec.fill));
      if (const auto* range = std::get_if<RandInt>(&input.spec.fill)) {
        EXPECT_LT(range->low, range->high);
        EXPECT_GE(range->low, lowest_integer(dtype));
        EXPECT_LE(range->high - 1, highest_integer(dtype));
      }
    }
  }
}

TEST(Edges, SmallSizes) {
  for (const char* edge : {"size/empty_first", "size/empty_middle", "size/empty_last"}) {
    expect_at(edge, [](const Case& c) { return numel(shape_of(c)) == 0; });
  }
  expect_at("size/empty_operand", [](const Case& c) { return has_size(c, 0, 0); });
  expect_at("size/one", [](const Case& c) { return has_size(c, 1, 1); });
  expect_at("size/single", [](const Case& c) { return numel(shape_of(c)) == 1; });
  expect_at("size/vector_tail", [](const Case& c) { return has_size(c, 9, 127); });
}

TEST(Edges, PowersOfTwo) {
  for (const unsigned power : {8U, 11U, 14U, 16U, 24U}) {
    const int64_t limit = two_to(power);
    const std::string suffix = "_2^" + std::to_string(power);
    expect_at("size/below" + suffix, [&](const Case& c) {
      return numel(shape_of(c)) <= limit && numel(shape_of(c)) >= limit - limit / 16;
    });
    expect_at("size/above" + suffix, [&](const Case& c) {
      return numel(shape_of(c)) > limit && numel(shape_of(c)) <= limit + limit / 16;
    });
    expect_at("size/axis_below" + suffix,
              [&](const Case& c) { return has_size(c, limit - 1, limit); });
    expect_at("size/axis_above" + suffix,
              [&](const Case& c) { return has_size(c, limit + 1, limit + 8); });
  }
  for (const unsigned power : {31U, 32U}) {
    expect_at("size/above_2^" + std::to_string(power), [&](const Case& c) {
      const int64_t bytes = item_size(x_of(c).type.dtype);
      // The operand is larger or smaller where it is the result that passes the limit.
      const int64_t elements = numel(shape_of(c));
      return elements >= two_to(power - 4) && elements <= two_to(33) + two_to(31) &&
             (bytes == 2 || bytes == 4);
    });
    expect_at("size/axis_above_2^" + std::to_string(power),
              [&](const Case& c) { return has_size(c, two_to(power) + 1, two_to(power + 1)); });
  }
  expect_at("size/long_by_short", [](const Case& c) {
    return numel(shape_of(c)) > 65536 && std::ranges::min(shape_of(c)) <= 32;
  });
}

TEST(Edges, RanksLayoutsAndDtypes) {
  for (size_t rank = 0; rank <= 6; ++rank) {
    expect_at("rank/" + std::to_string(rank),
              [&](const Case& c) { return shape_of(c).size() == rank; });
  }
  expect_at("layout/channels_last",
            [](const Case& c) { return x_of(c).layout == Layout::channels_last; });
  for (const auto& view : std::map<std::string, std::string>{
           {"transposed", "permute"}, {"sliced", "slice"}, {"expanded", "expand"}}) {
    expect_at("layout/" + view.first,
              [&](const Case& c) { return base_name(c.steps[0].op) == view.second; });
  }
  expect_at("layout/broadcast", [](const Case& c) { return c.inputs.size() > 1; });
  for (const std::string& dtype : dtype_names()) {
    if (dtype == "float32" || dtype == "complex32") continue;
    expect_at("dtype/" + dtype, [&](const Case& c) { return name(x_of(c).type.dtype) == dtype; });
  }
  expect_at("dtype/argument", [](const Case& c) { return any_arg(c, &Arg::is<Dtype>); });
  expect_at("dtype/mixed", [](const Case& c) {
    return any_arg(c, &Arg::is<double>) || std::ranges::any_of(c.inputs, [&](const Input& input) {
             return input.spec.type.dtype != x_of(c).type.dtype;
           });
  });
}

TEST(Edges, Values) {
  expect_at("values/nan", some_value([](double v) { return std::isnan(v); }));
  expect_at("values/infinity", some_value([](double v) { return std::isinf(v); }));
  expect_at("values/signed_zero", some_value([](double v) { return v == 0 && std::signbit(v); }));
  expect_at("values/denormal", some_value([](double v) { return v != 0 && std::fabs(v) < 1e-5; }));
  expect_at("values/huge", some_value([](double v) { return std::fabs(v) >= 512; }));
  expect_at("values/negative", every_value([](double v) { return v < 0; }));
  expect_at("values/fractions", every_value([](double v) { return v >= 0 && v < 1; }));
  expect_at("values/offset", every_value([](double v) { return v > 90; }));
  expect_at("values/wide_integers", every_value([](double v) { return v >= 0x1p24; }));
  expect_at("values/constant", [](const Case& c) {
    return std::ranges::min(values_of(c)) == std::ranges::max(values_of(c));
  });
  expect_at("values/integer_limits", [](const Case& c) {
    return std::ranges::min(values_of(c)) <=
           static_cast<double>(lowest_integer(x_of(c).type.dtype) + 1);
  });
}

TEST(Edges, AttributesAndStructure) {
  expect_at("attributes/negative_axis", [](const Case& c) { return has_size(c, -7, -1); });
  for (const auto& scalar : std::map<std::string, int64_t>{{"0", 0}, {"1", 1}, {"minus_1", -1}}) {
    expect_at("attributes/scalar_" + scalar.first, [&](const Case& c) {
      return any_arg(c, [&](const Arg& arg) {
        return arg == Arg(scalar.second) || arg == Arg(static_cast<double>(scalar.second));
      });
    });
  }
  const auto constants = [](const Case& c) {
    return std::ranges::count_if(c.inputs, [](const Input& input) { return input.spec.constant; });
  };
  expect_at("weights/constant", [&](const Case& c) { return constants(c) > 0; });
  expect_at("weights/input",
            [&](const Case& c) { return c.inputs.size() > 1 && constants(c) == 0; });
  expect_at("structure/in_place",
            [](const Case& c) { return std::ranges::any_of(c.steps, writes_in_place); });
  expect_at("structure/shared_step", [](const Case& c) { return c.outputs.size() == 2; });
}

/// Whether the lowest value of `x` lies where `y` has -1.
bool minimum_meets_minus_one(const Case& c) {
  const Input* partner = find_input(c, "y");
  if (partner == nullptr || partner->spec.type != x_of(c).type) return false;
  const Tensor x = input_values(*find_input(c, "x"), 0);
  const Tensor y = input_values(*partner, 0);
  for (int64_t i = 0; i < x.numel(); ++i) {
    if (to_integer(x.at(i)) == lowest_integer(x.dtype()) && to_integer(y.at(i)) == -1) return true;
  }
  return false;
}

TEST(Draws, TheMinimumMeetsMinusOneOnlyWhereEagerSurvives) {
  const char* edge = "values/integer_limits";
  EXPECT_GT(count_draws("aten::remainder.Tensor", edge, minimum_meets_minus_one), 120);
  EXPECT_EQ(count_draws("aten::div.Tensor_mode", edge, minimum_meets_minus_one), 0);
}

TEST(Draws, TwoConditionsComeTogether) {
  EXPECT_GT(count_draws("chain:mul_into_sum", "size/long_by_short",
                        [](const Case& c) {
                          const Arg& axes = c.steps.back().args[1];
                          const int64_t last = shape_of(c).back();
                          return last >= 4 && last <= 16 &&
                                 (axes == int_list({-1}) ||
                                  axes == int_list({std::ssize(shape_of(c)) - 1}));
                        }),
            40);
  EXPECT_GT(count_draws(
                "aten::addmm.default", "size/empty_last",
                [](const Case& c) { return find_kwarg(c.steps.back().kwargs, "beta") != nullptr; }),
            100);
  EXPECT_GT(count_draws("aten::mul.Tensor", "attributes/scalar_0",
                        some_value([](double v) { return !std::isfinite(v); })),
            40);
  EXPECT_GT(count_draws("aten::col2im.default", "size/above_2^32",
                        [](const Case& c) { return shape_of(c).back() > two_to(15); }),
            20);
}

TEST(Draws, AGiantsResultOrFirstAxisMayBeWhatPassesTheLimit) {
  const auto count = [](std::string_view subject, const Check& check) {
    return count_draws(subject, "size/above_2^31", check);
  };
  EXPECT_GT(count("aten::im2col.default", [](auto& c) { return numel(shape_of(c)) < two_to(31); }),
            20);
  EXPECT_GT(
      count("aten::avg_pool2d.default", [](auto& c) { return numel(shape_of(c)) > two_to(32); }),
      3);
  EXPECT_GT(count("aten::sin.default", [](auto& c) { return shape_of(c)[0] > two_to(31); }), 10);
}

// Compilers evaluate a call's arguments in different orders, so two draws in one call would show
// here. After a change to the catalogue, take the new digest, and check it with `make arm-test`.
TEST(Catalog, EveryPlatformDrawsTheSameCases) {
  std::string all;
  for (const Drawn& drawn : sample()) {
    if (drawn.made) all += content_hash(*drawn.made);
  }
  for (const Subject& subject : subjects()) {
    for (uint64_t seed = 0; subject.random_program != nullptr && seed < 200; ++seed)
      all += content_hash(subject.random_program(seed));
  }
  EXPECT_EQ(digest(all), "2f5cf10769576bce9a7bc9cd539c814d");
}

}  // namespace
}  // namespace opcliff
