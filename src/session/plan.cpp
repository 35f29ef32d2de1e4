#include "session/plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "report/terminal.h"
#include "session/session.h"
#include "support/error.h"

namespace opcliff {

Plan::Plan(const Selection& selection, uint64_t seed, std::pair<size_t, size_t> shard) {
  if (!selection.suite.empty()) {
    Suite suite = open_suite(selection.suite, seed);
    files_ = std::move(suite.files);
    for (Test& test : select_tests(std::move(suite.tests), selection.ids)) {
      tests_.push_back({std::move(test.id), std::move(test.sides)});
    }
  }
  for (const std::string& pair : selection.pairs) add_pair(pair, seed);
  if (tests_.empty()) {
    throw Error(selection.suite.empty()
                    ? "name a suite to run; `opcliff run demo` is built in"
                    : selection.suite + " has no tests, so there is nothing to run");
  }
  for (const std::string& skip : selection.skips) {
    const size_t colon = skip.find(':');
    if (colon == std::string::npos)
      throw Error(fmt::format("--skips takes ID:BACKEND, not \"{}\"", skip));
    const auto& [id, backend] =
        *skips_.emplace(skip.substr(0, colon), skip.substr(colon + 1)).first;
    if (std::ranges::count(tests_, id, &PlannedTest::id) == 0) {
      warn(fmt::format("--skips names \"{}\", which is not among the tests to run", id));
    }
  }
  const Demands& demands = selection.demands;
  for (PlannedTest& test : tests_) {
    if (!demands.gradients && !demands.strides && demands.imports.empty()) break;
    for (auto& side : test.sides) side = std::make_shared<const Case>(with_demands(*side, demands));
  }
  int64_t position = 0;
  for (PlannedTest& test : tests_) test.position = position++;
  std::erase_if(tests_, [&](const PlannedTest& test) {
    return static_cast<size_t>(test.position) % shard.second != shard.first;
  });
  if (tests_.empty()) {
    throw Error(fmt::format("there are only {} tests, so shard {} has nothing to run", position,
                            shard.first + 1));
  }
}

void Plan::add_pair(const std::string& text, uint64_t seed) {
  const Json pair = Json::parse(text, nullptr, false);
  const auto field = [&](const std::string& key) -> std::string {
    if (pair.contains(key) && pair[key].is_string()) return pair[key];
    throw Error(
        fmt::format("--pair takes a JSON object with left_yaml, left_id, right_yaml and "
                    "right_id; \"{}\" is missing from {}",
                    key, text));
  };
  PlannedTest planned;
  for (const std::string side : {"left", "right"}) {
    Suite suite = open_suite(field(side + "_yaml"), seed);
    files_.insert(files_.end(), suite.files.begin(), suite.files.end());
    const Test test = select_tests(std::move(suite.tests), {field(side + "_id")}).at(0);
    if (test.sides.size() > 1)
      throw Error(test.id + " is a pair, so it cannot be one side of another");
    // Whatever the two sides call their inputs, the same place gets the same values.
    auto c = std::make_shared<Case>(*test.sides[0]);
    for (size_t i = 0; i < c->inputs.size(); ++i) c->inputs[i].stream = fmt::format("x{}", i);
    planned.sides.push_back(std::move(c));
    planned.suites.push_back(field(side + "_yaml"));
  }
  const bool named = pair.contains("id") && !pair["id"].is_null();
  planned.id = named ? field("id") : field("left_id") + "_vs_" + field("right_id");
  tests_.push_back(std::move(planned));
}

void Plan::set_backends(std::vector<Backend> backends, std::optional<Backend> baseline) {
  backends_ = std::move(backends);
  baseline_ = std::move(baseline);
}

bool Plan::skips(const std::string& id, const std::string& backend) const {
  return skips_.contains({id, backend}) || skips_.contains({id, "*"});
}

bool Plan::is_skipped(size_t entry) const {
  return skips(tests_[test_of(entry)].id, backends_[backend_of(entry)].name);
}

Task Plan::task(size_t entry) const {
  const PlannedTest& test = tests_[test_of(entry)];
  Task task{test.sides.back(), &backends_[backend_of(entry)]};
  if (test.sides.size() > 1) {
    task.baseline = task.backend;
  } else if (baseline_ && !skips(test.id, baseline_->name)) {
    task.baseline = &*baseline_;
  }
  if (task.baseline != nullptr) task.baseline_case = test.sides.front();
  return task;
}

}  // namespace opcliff
