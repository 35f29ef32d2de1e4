#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "graph/case.h"
#include "support/files.h"

namespace opcliff {

/// Where an operator is named in a suite.
struct OperatorUse {
  std::string op;
  std::string place;  ///< "suite.yaml:14:42".
};

/// One entry of a suite, after templates are expanded.
struct Test {
  std::string id;
  /// One case; or the two sides of a pair, "<id>__a" and "<id>__b", which have the same inputs.
  std::vector<std::shared_ptr<const Case>> sides;
  std::vector<OperatorUse> operators;
};

struct Suite {
  std::vector<Test> tests;
  /// Each reads "file:line:column: what is odd, and what to do".
  std::vector<std::string> warnings;
  /// Every file that it is made of: the suite, its includes, its tensors and its `file:` modules.
  std::vector<fs::path> files;
};

/// Reads a YAML or JSON suite. `seed` draws its `scalar` and `optional` nodes.
/// Throws Error, reading "file:line:column: cause; suggestion".
Suite load_suite(const fs::path& path, uint64_t seed = 0);

/// The same for text in memory. `name` is shown in messages, and other files are found beside it.
Suite parse_suite(std::string_view text, const fs::path& name, uint64_t seed = 0);

/// The tests whose id equals a pattern, or starts with a pattern that ends in `*`, in suite order.
/// Throws Error if a pattern matches nothing. No patterns select everything.
std::vector<Test> select_tests(std::vector<Test> tests, const std::vector<std::string>& patterns);

/// Writes cases as a suite of graph tests, which loads back as the same cases. Given values that
/// are too many to read as literals go to .npy files beside it, none of which replaces one of
/// `spared`.
void save_suite(const fs::path& path, const std::vector<Case>& cases,
                const std::vector<fs::path>& spared = {});

/// What save_suite writes, but with every value as a literal and `file:` paths left as they are.
std::string suite_text(const std::vector<Case>& cases);

}  // namespace opcliff
