// A small file must not expand to more memory than the limits allow.

#include "suite/check.h"

namespace opcliff {
namespace {

const std::string kMegabyte(size_t{1} << 20U, 's');

void expect_over_the_limit(const std::string& text) {
  EXPECT_THAT(error_of([&] { parse(text); }), testing::ContainsRegex("limit of [0-9]+ MiB"));
}

TEST(Bytes, AliasesOfOneLongText) {
  expect_over_the_limit("x-a: &a " + kMegabyte + "\nx-b: &b [" + repeated("*a,", 100) + "]\n" +
                        with_args(repeated("*b,", 100)));
}

TEST(Bytes, AListOfOneLongText) {
  expect_over_the_limit(
      "tests: [{op: aten::f, in: [{type: list, len: 9000, elem: {type: const, value: " + kMegabyte +
      "}}]}]");
}

TEST(Bytes, ATemplateWithALongId) {
  const std::string values = "[" + repeated("1,", 100) + "]";
  expect_over_the_limit("tests: [{id: " + kMegabyte +
                        ", in: [], op: {type: template_module, path: a.B, vars: {p: " + values +
                        ", q: " + values + "}}}]");
}

}  // namespace
}  // namespace opcliff
