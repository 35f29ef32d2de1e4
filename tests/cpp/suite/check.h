#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <string>
#include <vector>

#include "suite/suite.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {

using Lines = std::vector<std::string>;

/// A suite in which `^` marks the place that a message must name, and words of that message.
struct Marked {
  std::string text;
  std::string message;
};

inline Suite parse(const std::string& text, uint64_t seed = 0) {
  return parse_suite(text, "s.yaml", seed);
}

inline Case only_case(const std::string& text, uint64_t seed = 0) {
  return *parse(text, seed).tests.at(0).sides.at(0);
}

inline Lines ids_of(const std::vector<Test>& tests) {
  Lines ids;
  for (const Test& test : tests) ids.push_back(test.id);
  return ids;
}

/// The inputs and steps of a case, as they are saved.
inline Lines lines_of(const Case& c) {
  Lines lines;
  for (const std::string& line : split(suite_text({c}), '\n')) {
    if (line.starts_with("      "))
      lines.push_back(replace_all(line.substr(6), "type: tensor, ", ""));
  }
  return lines;
}

template <class Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

inline void expect_message(const std::string& got, const Marked& marked, const std::string& file) {
  const std::string before = marked.text.substr(0, marked.text.find('^'));
  const std::string place = file + ":" + std::to_string(std::ranges::count(before, '\n') + 1) +
                            ":" + std::to_string(before.size() - before.rfind('\n')) + ": ";
  EXPECT_THAT(got, testing::AllOf(testing::StartsWith(place), testing::HasSubstr(marked.message)))
      << one_line(marked.text, 300);
}

inline void expect_errors(const std::vector<Marked>& table, const std::string& file = "s.yaml") {
  for (const Marked& row : table) {
    expect_message(error_of([&] { parse_suite(replace_all(row.text, "^", ""), file); }), row, file);
  }
}

inline void expect_warnings(const std::vector<Marked>& table) {
  for (const Marked& row : table) {
    const Suite suite = parse(replace_all(row.text, "^", ""));
    EXPECT_EQ(suite.warnings.size(), 1U) << row.text << "\n" << join(suite.warnings, "\n");
    expect_message(join(suite.warnings, "\n"), row, "s.yaml");
  }
}

inline std::string repeated(const std::string& text, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += text;
  return all;
}

/// A graph test with these arguments, and an input `x`.
inline std::string with_args(const std::string& args) {
  return "tests:\n- inputs: {x: {shape: [2], dtype: float32}}\n  graph:\n  - {op: aten::f, args: "
         "[" +
         args + "]}\n";
}

/// A graph test whose input `x` has these keys.
inline std::string with_tensor(const std::string& keys) {
  return "tests:\n- inputs:\n    x: {" + keys + "}\n  graph: [{op: aten::abs, args: [$x]}]\n";
}

}  // namespace opcliff
