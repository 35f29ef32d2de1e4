#include <fmt/format.h>

#include <cmath>

#include "report/run_report.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// For an attribute or an element. XML has no way to write most control characters.
std::string xml_text(std::string_view text) {
  static const std::map<char, std::string_view> kEntities = {
      {'&', "&amp;"},  {'<', "&lt;"},   {'>', "&gt;"}, {'"', "&quot;"},
      {'\n', "&#10;"}, {'\r', "&#13;"}, {'\t', "&#9;"}};
  std::string escaped;
  for (const char c : valid_utf8(text)) {
    if (const auto entity = kEntities.find(c); entity != kEntities.end()) {
      escaped += entity->second;
    } else {
      escaped += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    }
  }
  return replace_all(replace_all(escaped, "\xef\xbf\xbe", " "), "\xef\xbf\xbf", " ");
}

/// The test cases of one backend.
struct JunitSuite {
  enum class State : uint8_t { passed, failure, error, skipped };
  std::string body;
  std::map<State, int64_t> counts;
  int64_t tests = 0;

  void add(const std::string& backend, const std::string& id, State state, std::string_view type,
           const std::string& message, const std::string& detail = "",
           const std::string& output = "", double seconds = 0) {
    ++tests;
    ++counts[state];
    body += fmt::format(R"(    <testcase classname="{}" name="{}" time="{:.6f}")",
                        xml_text(backend), xml_text(id), seconds);
    if (state == State::passed) {
      body += "/>\n";
      return;
    }
    if (state == State::skipped) {
      body += fmt::format(">\n      <skipped message=\"{}{}{}\"/>\n", type,
                          message.empty() ? "" : ": ", xml_text(message));
    } else {
      body += fmt::format(">\n      <{0} type=\"{1}\" message=\"{1}: {2}\">{3}</{0}>\n",
                          state == State::error ? "error" : "failure", type, xml_text(message),
                          xml_text(detail));
    }
    if (!output.empty())
      body += fmt::format("      <system-err>{}</system-err>\n", xml_text(output));
    body += "    </testcase>\n";
  }

  std::string attributes() {
    return fmt::format(R"(tests="{}" failures="{}" errors="{}")", tests, counts[State::failure],
                       counts[State::error]);
  }
};

void add_to_suite(JunitSuite& suite, const RunReport& report, const StoredResult& stored) {
  using State = JunitSuite::State;
  const Result& result = stored.result;
  const bool known = report.known.expects(result);
  State state = stored.judged && result.verdict == Verdict::pass ? State::passed : State::skipped;
  // A hunt fails by its findings, each of which stands for many cases.
  if (report.failing.contains(result.verdict) && stored.judged && !known && !report.run.is_hunt()) {
    state = result.verdict == Verdict::error || result.verdict == Verdict::invalid ? State::error
                                                                                   : State::failure;
  }
  const double time = median_time(result);
  suite.add(result.backend, result.case_id, state,
            fmt::format("{}{}", known ? "known " : "", label_of(stored)),
            headline_with_rate(result), result.message + "\n" + join(result.backtrace, "\n"),
            result.output, std::isnan(time) ? 0 : time / 1000);
}

}  // namespace

std::string junit_report(const RunReport& report) {
  using State = JunitSuite::State;
  std::map<std::string, JunitSuite> suites;
  for (const StoredResult& stored : report.run.results)
    add_to_suite(suites[stored.result.backend], report, stored);
  for (const StoredFinding& stored : report.run.findings) {
    if (!report.run.is_hunt()) break;
    const Finding& finding = stored.finding;
    const Verdict verdict = finding.result.verdict;
    const bool known = report.known.has(stored);
    suites[finding.backend.name].add(
        finding.backend.name, finding.id,
        report.failing.contains(verdict) && !known ? State::failure : State::skipped,
        fmt::format("{}{}", known ? "known " : "", name(verdict)), finding.title,
        stored.file("report.md"));
  }
  for (const RunRecord& run : report.run.runs) {
    if (run.status == "complete") continue;
    suites["opcliff"].add("opcliff", fmt::format("run {} is complete", run.id), State::error,
                          "incomplete", "the run did not finish, so results are missing");
  }
  // A file of results has no record of its run.
  if (report.run.cut_short && !suites.contains("opcliff")) {
    suites["opcliff"].add("opcliff", "the run is complete", State::error, "incomplete",
                          "the run did not finish, so results are missing");
  }
  for (const std::string& backend : report.without_evidence) {
    JunitSuite& suite = suites[backend];
    if (report.failing.empty() || suite.counts[State::failure] + suite.counts[State::error] > 0)
      continue;
    suite.add(backend, "something was compared", State::error, "nothing compared",
              "no case was compared on this backend");
  }
  JunitSuite all;
  for (auto& [backend, suite] : suites) {
    all.tests += suite.tests;
    for (const auto& [state, count] : suite.counts) all.counts[state] += count;
    // The schema has `skipped` only here, and not on the element around.
    all.body += fmt::format("  <testsuite name=\"{}\" {} skipped=\"{}\">\n{}  </testsuite>\n",
                            xml_text(backend), suite.attributes(), suite.counts[State::skipped],
                            suite.body);
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{}\" {}>\n{}</testsuites>\n",
      xml_text(report.title()), all.attributes(), all.body);
}

}  // namespace opcliff
