#include "suite/suite.h"

#include <algorithm>
#include <unordered_map>

#include "suite/limits.h"
#include "suite/parse.h"
#include "suite/read.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace suite {
namespace {

std::string read_suite_file(const fs::path& path) {
  std::error_code failure;
  const uintmax_t size = fs::file_size(path, failure);
  if (!failure && size > kMaxFileBytes) {
    throw Error(path.string() + " is larger than the limit of " + bytes_text(kMaxFileBytes) +
                "; split it, or move tensors to .npy files");
  }
  return read_file(path, kMaxFileBytes);
}

/// A string that is the same for every path to one file.
std::string identity_of(const fs::path& path) {
  std::error_code failure;
  const fs::path canonical = fs::weakly_canonical(path, failure);
  return (failure ? path : canonical).string();
}

void check_version(Node node) {
  const auto version = node.is(Kind::integer) ? plain_integer(node.text()) : std::nullopt;
  const std::string known = std::to_string(kFormatVersion);
  if (!version || *version < 1) {
    node.fail("\"version\" is that of the suite format, not " + node.describe() +
              "; write version: " + known);
  }
  if (*version > kFormatVersion) {
    node.fail("this suite has format version " + node.describe() +
              ", and this opcliff reads up to " + known + "; upgrade opcliff");
  }
}

bool is_graph_test(Node node) {
  return node.find("graph") ||
         (!node.find("op") && !node.find("in") && (node.find("inputs") || node.find("outputs")));
}

bool holds_tests(Node node) {
  return std::ranges::any_of(node.items(), [](Node item) {
    return item.find("id") && (item.find("op") || item.find("graph"));
  });
}

/// Gathers the dims, presets and tests of a file and its includes, and then reads the tests.
class Loader {
 public:
  Loader(const fs::path& path, uint64_t seed) : context_{path, seed} {}

  Suite load(std::string text) {
    gather(add_document(context_.path, std::move(text)), identity_of(context_.path));
    for (const auto& preset : context_.presets) check_form(scope_, preset.second);
    context_.suite.tests.reserve(tests_.size());
    for (const Node test : tests_) read_test(test);
    std::ranges::copy(context_.code_files, std::back_inserter(context_.suite.files));
    return std::move(context_.suite);
  }

 private:
  Node add_document(const fs::path& path, std::string text) {
    context_.suite.files.push_back(path);
    auto& document = documents_[identity_of(path)] = parse_document(std::move(text), path.string());
    return document->root();
  }

  void gather(Node root, const std::string& identity) {
    if (root.is(Kind::null)) return;
    if (!root.is(Kind::map)) {
      root.fail("a suite must be a mapping, not " + root.describe() +
                "; list the tests under \"tests:\"");
    }
    if (const auto version = root.find("version")) check_version(*version);
    check_keys(root);
    const auto section = [&](std::string_view key) {
      const auto value = root.find(key);
      return value && !value->is(Kind::null) ? value : std::nullopt;
    };
    if (const auto names = section("include")) {
      including_.push_back(identity);
      for (const Node name : names->is(Kind::list) ? names->items() : std::vector{*names})
        include(name);
      including_.pop_back();
    }
    if (const auto dims = section("dims")) add_dims(*dims);
    if (const auto presets = section("presets")) {
      for (const Entry& entry : scope_.entries(*presets, "\"presets\""))
        define(context_.presets, entry, "preset");
    }
    if (const auto tests = section("tests")) add_tests(*tests);
  }

  /// Checks the top-level keys. A misspelling that would leave tests out is an error, and any other
  /// a warning.
  void check_keys(Node root) {
    const Words keys = {"version", "include", "dims", "presets", "tests"};
    std::vector<Node> repeated;
    root.entries(&repeated);
    for (const Node key : repeated) {
      if (is_one_of(key.text(), {"tests", "include"})) {
        key.fail("the key " + key.describe() + " is given twice; join the two lists");
      }
    }
    for (const auto& [key, value] : scope_.entries(root, "a suite")) {
      if (is_one_of(key.text(), keys) || key.text().starts_with("x-")) continue;
      const std::string unknown = "unknown key " + in_quotes(key.text()) + " in a suite";
      const bool lacks_tests = !root.find("tests");
      if ((!did_you_mean(key.text(), {"tests"}).empty() && (lacks_tests || !value.is_scalar())) ||
          (lacks_tests && holds_tests(value))) {
        key.fail(unknown + "; did you mean \"tests\"?");
      }
      if (is_one_of(key.text(), {"op", "graph"}))
        key.fail(unknown + "; list each test under \"tests:\"");
      context_.warn(key, unknown + suggest(key.text(), keys));
    }
  }

  void include(Node name) {
    const fs::path path = fs::path(name.file()).parent_path() / read_text(name, "an include");
    const std::string identity = identity_of(path);
    if (std::ranges::count(including_, identity) > 0) {
      name.fail("including " + name.describe() + " makes a cycle; remove this include");
    }
    if (std::ssize(including_) > kMaxIncludeDepth) {
      name.fail("includes nest deeper than the limit of " + with_commas(kMaxIncludeDepth));
    }
    if (++includes_ > kMaxIncludes) {
      name.fail("the suite has more than the limit of " + plural(kMaxIncludes, "include"));
    }
    if (const auto known = documents_.find(identity); known != documents_.end()) {
      return gather(known->second->root(), identity);
    }
    std::string text;
    try {
      text = read_suite_file(path);
    } catch (const Error& error) {
      name.fail(error.what());
    }
    gather(add_document(path, std::move(text)), identity);
  }

  static void define(Bindings& bindings, const Entry& entry, const std::string& what) {
    const Node first = bindings.emplace(entry.key.text(), entry.value).first->second;
    if (!same_value(first, entry.value)) {
      entry.key.fail("the " + what + " " + entry.key.describe() + " is defined differently at " +
                     first.place() + "; rename one");
    }
  }

  void add_dims(Node node) {
    for (const Entry& entry : scope_.entries(node, "\"dims\"")) {
      const Kind kind = plain_kind(entry.value.text());
      if ((kind != Kind::integer && kind != Kind::real) ||
          scope_.integer(entry.value, "a dim") < 0) {
        entry.value.fail("a dim must be a whole number, 0 or more, not " + entry.value.describe());
      }
      define(context_.dims, entry, "dim");
    }
  }

  void add_tests(Node node) {
    if (!node.is(Kind::list)) {
      node.fail("\"tests\" must be a list, not " + node.describe() +
                "; start each test with \"- \"");
    }
    for (const Node test : node.items()) {
      if (std::ssize(tests_) == kMaxTests) too_many(test);
      tests_.push_back(test);
    }
  }

  [[noreturn]] static void too_many(Node test) {
    test.fail("the suite has more than the limit of " + plural(kMaxTests, "test") + "; split it");
  }

  void read_test(Node node) {
    if (!node.is(Kind::map)) node.fail("a test must be a mapping, not " + node.describe());
    if (is_graph_test(node)) return add(node, read_graph_test(context_, node));
    for (Test& test : read_opdiff_tests(context_, node)) add(node, std::move(test));
  }

  void add(Node node, Test test) {
    if (std::ssize(context_.suite.tests) == kMaxTests) too_many(node);
    if (++id_counts_[test.id] == 2) {
      context_.warn(node,
                    "an earlier test has the id " + in_quotes(test.id) + " too; give each its own");
    }
    context_.suite.tests.push_back(std::move(test));
  }

  Context context_;
  Scope scope_{context_, Dialect::opdiff};
  std::map<std::string, std::unique_ptr<Document>> documents_;
  std::vector<std::string> including_;
  int includes_ = 0;
  std::vector<Node> tests_;
  std::unordered_map<std::string, int> id_counts_;
};

}  // namespace
}  // namespace suite

Suite load_suite(const fs::path& path, uint64_t seed) {
  return suite::Loader(path, seed).load(suite::read_suite_file(path));
}

Suite parse_suite(std::string_view text, const fs::path& name, uint64_t seed) {
  Suite loaded = suite::Loader(name, seed).load(std::string(text));
  loaded.files.erase(loaded.files.begin());
  return loaded;
}

std::vector<Test> select_tests(std::vector<Test> tests, const std::vector<std::string>& patterns) {
  if (patterns.empty()) return tests;
  const auto matches = [](std::string_view pattern, const Test& test) {
    return pattern.ends_with('*') ? test.id.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : test.id == pattern;
  };
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(tests, [&](const Test& test) { return matches(pattern, test); }))
      continue;
    std::vector<std::string> ids;
    for (const Test& test : tests) ids.push_back(test.id);
    const bool is_prefix = std::ranges::any_of(
        tests, [&](const Test& test) { return test.id.starts_with(pattern + "__"); });
    throw Error("no test matches " + suite::in_quotes(pattern) +
                (is_prefix ? "; did you mean " + suite::in_quotes(pattern + "*") + "?"
                           : did_you_mean(pattern, ids)));
  }
  std::erase_if(tests, [&](const Test& test) {
    return std::ranges::none_of(patterns,
                                [&](const std::string& pattern) { return matches(pattern, test); });
  });
  return tests;
}

}  // namespace opcliff
