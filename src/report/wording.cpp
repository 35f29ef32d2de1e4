#include "report/wording.h"

#include <fmt/format.h>
#include <pwd.h>

#include <algorithm>
#include <cctype>

#include "graph/kernel_step.h"
#include "graph/libraries.h"
#include "graph/values.h"
#include "support/files.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::string symptom_of(const Result& result) {
  if (result.verdict == Verdict::crash) {
    return result.signal.empty() ? "ends the process" : "crashes with " + result.signal;
  }
  if (result.verdict == Verdict::hang) return "hangs";
  if (result.verdict == Verdict::out_of_memory) return "runs out of memory";
  if (!result.mismatch)
    return "raises " + one_line(result.message.substr(0, result.message.find(':')), 60);
  if (result.verdict == Verdict::imprecise) return "loses precision";
  switch (result.mismatch->kind) {
    case Mismatch::Kind::count: return "gives the wrong number of outputs";
    case Mismatch::Kind::shape: return "gives the wrong shape";
    case Mismatch::Kind::dtype: return "gives the wrong dtype";
    case Mismatch::Kind::clobbered: return "overwrites its input";
    case Mismatch::Kind::aliasing:
      return text_of(result.mismatch->got).empty() ? "gives a copy for a view"
                                                   : "gives a view for a copy";
    case Mismatch::Kind::overrun: return "writes out of bounds";
    case Mismatch::Kind::strides: return "gives other strides";
    default:
      return result.mismatch->where.gradient_of.empty() ? "gives wrong values"
                                                        : "gives a wrong gradient";
  }
}

/// What reduction has left of the unusual, which stands in for conditions until they are known.
std::vector<std::string> peculiarities(const Case& c) {
  std::set<std::string> words;
  for (const Input& input : c.inputs) {
    const TensorType& type = input.spec.type;
    for (const std::string& each : extreme_classes(input)) words.insert(each + " values");
    if (numel(type.shape) == 0) words.insert("an empty tensor");
    if (numel(type.shape) >= 1 << 12) words.insert(with_commas(numel(type.shape)) + " elements");
    if (&input == c.inputs.data() && type.dtype != Dtype::float32)
      words.insert(fmt::format("dtype {}", name(type.dtype)));
  }
  return {words.begin(), words.end()};
}

/// With the kernel's own name for the input, and only the kind of values that the case has.
std::string summarise_for_kernel(Condition condition) {
  if (is_on_program(condition) || condition.quantity == Condition::Quantity::attribute)
    return summarise(condition);
  if (condition.quantity == Condition::Quantity::value_class) condition.values.resize(1);
  return fmt::format("{} with {}", condition.of, summarise(condition));
}

bool is_word_character(char c) {
  return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0;
}

std::string without_word(std::string text, const std::string& word) {
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    const bool starts = at == 0 || !is_word_character(text[at - 1]);
    if (starts && !is_word_character(text[at + word.size()])) text.replace(at, word.size(), "USER");
  }
  return text;
}

}  // namespace

std::string title_of(const Finding& finding) {
  constexpr size_t kMostNamed = 4;
  std::vector<std::string> names;
  for (const Step& step : finding.reduced.steps) {
    const std::string& target = target_of(step);
    names.emplace_back(step.module ? target.substr(target.find_last_of(".:") + 1)
                                   : everyday_name(target));
  }
  std::vector<std::string> when;
  for (const Condition& condition : finding.conditions) {
    const bool slight = condition.min && *condition.min <= 2 && !condition.max;
    const std::string words =
        finding.backend.runs_kernels ? summarise_for_kernel(condition) : summarise(condition);
    // The symptom and the operators say these already.
    const bool said = condition.quantity == Condition::Quantity::region ||
                      (condition.quantity == Condition::Quantity::gradient &&
                       !condition.of.empty() && condition.values.empty());
    if (slight || said || condition.quantity == Condition::Quantity::option ||
        std::ranges::count(when, words) > 0)
      continue;
    when.insert(
        condition.quantity == Condition::Quantity::data_dependent ? when.begin() : when.end(),
        words);
  }
  if (finding.depth == Depth::reduced && when.empty()) when = peculiarities(finding.reduced);
  when.resize(std::min<size_t>(when.size(), 3));
  if (!finding.curve.empty()) when.insert(when.begin(), "an error that grows with size");
  const Backend& backend = finding.backend;
  if (tests_a_kernel(finding.reduced)) {
    return one_line(
        fmt::format("{} on {} {}{}{}", finding.reduced.steps[0].name, backend.device,
                    symptom_of(finding.result), when.empty() ? "" : ", given ", join(when, "; ")),
        600);
  }
  return one_line(
      fmt::format("{}: {} {}{}{}",
                  backend.custom ? backend.base_name
                                 : fmt::format("{} ({}, {})", backend.title, backend.device,
                                               backend.precision),
                  names.size() > kMostNamed ? fmt::format("a graph of {} operators", names.size())
                                            : join(names, " + "),
                  symptom_of(finding.result), when.empty() ? "" : ", given ", join(when, ", ")),
      600);
}

std::string site_text(const Site& site) {
  std::string text(everyday_name(site.op));
  if (!site.module.empty()) text += fmt::format(" in {} ({})", site.module, site.kind);
  if (!site.file.empty()) text += fmt::format(", {}:{}", site.file, site.line);
  return one_line(text, 600);
}

std::string without_private_paths(std::string text) {
  std::error_code ignored;
  const passwd* account = ::getpwuid(::getuid());
  const char* home = std::getenv("HOME");
  // These two go first, as they may hold spaces, which end any other path.
  for (const std::string& folder :
       {fs::current_path(ignored).string(), std::string(home != nullptr ? home : "")}) {
    if (folder.size() > 1) text = replace_all(text, folder + "/", "/tmp/");
  }
  std::string cleaned;
  for (size_t at = 0; at < text.size();) {
    const size_t end = std::min(text.find_first_of(" \t\n\"'`:,)]|", at), text.size());
    const bool starts =
        text[at] == '/' && (at == 0 || !(is_word_character(text[at - 1]) || text[at - 1] == '/'));
    const std::string path = starts ? text.substr(at, end - at) : "";
    const size_t second = path.find('/', 2);
    const std::string top = path.substr(0, second);
    if (second == std::string::npos ||
        !(top == "/home" || top == "/Users" || fs::exists(top, ignored))) {
      cleaned += text[at++];
      continue;
    }
    const size_t packages = path.rfind("-packages/");
    cleaned += path.substr(packages != std::string::npos ? packages + 10 : path.rfind('/') + 1);
    at = end;
  }
  if (home != nullptr && std::string_view(home).size() > 1)
    cleaned = replace_all(cleaned, home, "~");
  for (const char* user : {std::getenv("USER"), account != nullptr ? account->pw_name : nullptr}) {
    // Names that are also ordinary words, or too short to tell from a variable, give no one away.
    if (user != nullptr && std::string_view(user).size() > 2 &&
        !contains(" root user USER test runner ", fmt::format(" {} ", user))) {
      cleaned = without_word(cleaned, user);
    }
  }
  return cleaned;
}

}  // namespace opcliff
