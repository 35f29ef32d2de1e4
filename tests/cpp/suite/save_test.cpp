#include <array>
#include <bit>
#include <cmath>

#include "check.h"
#include "support/random.h"

namespace opcliff {
namespace {

/// Makes cases that use every part of the language, with text and numbers that are easy to misread.
class CaseMaker {
 public:
  explicit CaseMaker(uint64_t seed) : random_(seed) {}

  Case make() {
    Case c{text()};
    for (int64_t i = random_.between(0, 3); i > 0; --i) {
      c.inputs.push_back({name(), spec(), random_.chance(0.3) ? text() : ""});
      refs_.push_back({c.inputs.back().name});
    }
    for (int64_t i = random_.between(c.inputs.empty() ? 1 : 0, 3); i > 0; --i) {
      Step step{name(), "aten::add.Tensor", args(2, true), kwargs(2, true)};
      if (random_.chance(0.3)) {
        step.op.clear();
        step.module = Construct{"file:no such, file.py::M", args(2, false), kwargs(2, false)};
      }
      refs_.push_back({step.name, static_cast<int>(random_.between(-1, 2))});
      c.steps.push_back(std::move(step));
    }
    for (int64_t i = random_.between(1, 3); i > 0; --i) c.outputs.push_back(random_.pick(refs_));
    return c;
  }

 private:
  std::string name() { return std::array{"on", "null", "y", "ref", "x", "X"}.at(names_++); }

  std::string text() {
    static const Lines pieces = {"",   "a",  "no",     "null",   "~",   "1",
                                 "e3", "0x", ".",      ".inf",   "$",   " ",
                                 ":",  "#",  ",",      "[",      "}",   "\"",
                                 "'",  "\\", "\n",     "\r",     "\t",  std::string(1, '\0'),
                                 "é",  "😀", "\u0085", "\ufeff", "<<",  "-",
                                 "?",  "*",  "&",      "!",      "var", "="};
    std::string all;
    for (int64_t i = random_.between(1, 3); i > 0; --i) all += random_.pick(pieces);
    return all;
  }

  double real() {
    const auto any = std::bit_cast<double>(random_.bits());
    return random_.pick(std::array{std::isnan(any) ? 0.1 : any, -0.0, 1.0, 1e-5, 1e22, 5e-324,
                                   HUGE_VAL, -HUGE_VAL, random_.unit()});
  }

  int64_t integer() {
    return random_.pick(
        std::array<int64_t, 4>{0, INT64_MIN, INT64_MAX, static_cast<int64_t>(random_.bits())});
  }

  Scalar element(Dtype dtype) {
    if (is_complex(dtype)) return std::complex<double>{real(), real()};
    if (!is_float(dtype)) return integer();
    return random_.chance(0.1) ? std::nan("") : real();
  }

  Fill fill(const TensorType& type) {
    const bool inexact = is_inexact(type.dtype);
    switch (random_.between(inexact ? 0 : 2, 7)) {
      case 0: return Normal{random_.unit(), random_.unit()};
      case 1: return Uniform{-random_.unit(), 1e-7};
      case 2:
        return inexact ? RandInt{-5, 5}
                       : RandInt{lowest_integer(type.dtype), highest_integer(type.dtype)};
      case 3: return Bernoulli{random_.unit()};
      case 4: return Arange{};
      case 5: return Full{element(type.dtype)};
      default: {
        const Tensor tensor(type.dtype, type.shape);
        for (int64_t i = 0; i < tensor.numel(); ++i) tensor.set(i, element(type.dtype));
        return Given{tensor};
      }
    }
  }

  TensorSpec spec() {
    static const std::vector<Shape> shapes = {{}, {0, 3}, {7}, {257}, {1, 2, 3, 2}};
    TensorSpec made{{*parse_dtype(random_.pick(dtype_names())), random_.pick(shapes)}};
    made.fill = fill(made.type);
    while (random_.chance(0.3)) made.sprinkle.push_back(element(made.type.dtype));
    if (made.type.shape.size() == 4 && random_.chance(0.5)) made.layout = Layout::channels_last;
    made.constant = random_.chance(0.3);
    return made;
  }

  Args args(int depth, bool refs) {
    Args made;
    for (int64_t i = random_.between(0, 4); i > 0; --i) made.push_back(arg(depth, refs));
    return made;
  }

  Kwargs kwargs(int depth, bool refs) {
    Kwargs made;
    for (Arg& value : args(depth, refs)) {
      const std::string key = text();
      if (find_kwarg(made, key) == nullptr) made.push_back({key, std::move(value)});
    }
    return made;
  }

  Arg arg(int depth, bool refs) {
    switch (random_.between(0, depth > 0 ? 12 : 8)) {
      case 0: return None{};
      case 1: return random_.chance(0.5);
      case 2: return integer();
      case 3: return real();
      case 4: return std::complex<double>{real(), real()};
      case 5: return text();
      case 6: return *parse_dtype(random_.pick(dtype_names()));
      case 7:
        return random_.pick(std::array{Symbol{"device", "cuda:1"}, Symbol{"layout", "strided"},
                                       Symbol{"memory_format", "preserve_format"}});
      case 8: return refs && !refs_.empty() ? Arg(random_.pick(refs_)) : Arg(text());
      case 9: return args(depth - 1, refs);
      case 10: return Tuple{args(depth - 1, refs)};
      case 11: return Dict{kwargs(depth - 1, refs)};
      default: return Construct{"a.B", args(depth - 1, refs), kwargs(depth - 1, refs)};
    }
  }

  Random random_;
  size_t names_ = 0;
  std::vector<Ref> refs_;
};

bool same_input(const Input& a, const Input& b) {
  return a.name == b.name && a.stream == b.stream && a.spec.type == b.spec.type &&
         a.spec.layout == b.spec.layout && a.spec.constant == b.spec.constant &&
         a.spec.fill.index() == b.spec.fill.index() &&
         input_values(a, 3).bytes() == input_values(b, 3).bytes();
}

bool same_step(const Step& a, const Step& b) {
  return a.name == b.name && a.op == b.op && a.args == b.args && a.kwargs == b.kwargs &&
         a.module == b.module;
}

void expect_same(const Suite& suite, const std::vector<Case>& cases) {
  ASSERT_EQ(suite.tests.size(), cases.size());
  for (size_t i = 0; i < cases.size(); ++i) {
    const Case& a = cases[i];
    const Case& b = *suite.tests[i].sides.at(0);
    ASSERT_TRUE(a.id == b.id && a.outputs == b.outputs &&
                std::ranges::equal(a.inputs, b.inputs, same_input) &&
                std::ranges::equal(a.steps, b.steps, same_step))
        << "seed " << i << "\n"
        << suite_text({a, b});
  }
}

TEST(Save, RandomCasesLoadBackTheSame) {
  std::vector<Case> cases;
  for (uint64_t seed = 0; seed < 400; ++seed) cases.push_back(CaseMaker(seed).make());
  const TempFolder folder;
  save_suite(folder.path() / "new" / "all cases.yaml", cases);
  expect_same(load_suite(folder.path() / "new" / "all cases.yaml"), cases);
  expect_same(parse(suite_text(cases)), cases);
  expect_same(parse(suite_text({})), {});
}

TEST(Save, ReadsLikeAPersonsSuite) {
  const std::string text = R"(version: 1
tests:
  - id: scaled
    inputs:
      x: {type: tensor, shape: [9, 4], dtype: float16, init: normal, sprinkle: [.nan, -0.0]}
      w: {type: tensor, shape: [2], dtype: float32, values: [0.1, 1.0e-05], constant: true}
    graph:
      - {name: p, op: aten::div.Tensor_mode, args: [$x, $w], kwargs: {rounding_mode: floor}}
      - {name: s, op: aten::sum, args: [$p, [-1], 2.0, "2", "no"]}
    outputs: [$s]
)";
  EXPECT_EQ(suite_text({only_case(text)}), text);
}

TEST(Save, ManyValuesGoToAFile) {
  const TempFolder folder;
  const auto input = [](const char* name, int64_t size) {
    const Tensor values(Dtype::int8, {size});
    return Input{name, {values.type(), Given{values}}};
  };
  const fs::path path = folder.path() / "case.yaml";
  save_suite(path, {{"c", {input("few", 256), input("many", 257)}, {}, {{"few"}}}});
  EXPECT_EQ(load_suite(path).files, (std::vector{path, folder.path() / "case_0_many.npy"}));
}

}  // namespace
}  // namespace opcliff
