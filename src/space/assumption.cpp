#include "space/assumption.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "graph/kernel_step.h"
#include "graph/python_text.h"
#include "space/facet.h"
#include "space/value_kinds.h"
#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

std::optional<double> number_in(const Arg& arg) {
  if (const auto* whole = arg.get<int64_t>()) return static_cast<double>(*whole);
  return arg.is<double>() ? std::optional(*arg.get<double>()) : std::nullopt;
}

/// A number, a constant of Python's, or else a name. Quotes are optional.
Arg operand_from(std::string_view text) {
  text = trim(text);
  if (text.size() > 1 && contains("'\"", text.substr(0, 1)) && text.back() == text[0])
    return std::string(text.substr(1, text.size() - 2));
  if (text == "True" || text == "False") return text == "True";
  if (text == "None") return None{};
  const std::string digits = replace_all(text, "_", "");
  char* end = nullptr;
  const double real = std::strtod(digits.c_str(), &end);
  if (digits.empty() || *end != '\0' || !std::isfinite(real))
    return std::string(text.starts_with("torch.") ? text.substr(6) : text);
  const bool whole = digits.find_first_of(".eE") == std::string::npos && std::fabs(real) < 0x1p53;
  return whole ? Arg(static_cast<int64_t>(real)) : Arg(real);
}

class AssumptionReader {
 public:
  using Subject = Assumption::Subject;
  using Test = Assumption::Test;

  AssumptionReader(const std::string& line, const Case& example)
      : example_(example), rest_(trim(line)), read_{std::string(rest_)} {}

  std::vector<Assumption> read() {
    if (contains(rest_, " and ")) fail("give each condition a line of its own");
    std::tie(read_.of, read_.subject) = subject();
    read_test();
    check_operands();
    std::vector<Assumption> all;
    for (const Input& input : example_.inputs) {
      if (read_.of.input == "*" || read_.of.input == input.name)
        all.emplace_back(read_).of.input = input.name;
    }
    if (all.empty()) all.push_back(read_);
    for (Assumption& each : all) {
      if (each.subject == Subject::size) each.of = from_the_end(each.of);
      if (!each.holds(example_)) fail("the example does not meet it");
    }
    // With another axis in front, "the first" could mean either, so the rank stays.
    for (size_t i = 0, count = all.size(); i < count && counts_from_the_front_; ++i) {
      const Input* input = find_input(example_, all[i].of.input);
      all.push_back({read_.text,
                     Subject::rank,
                     {input->name},
                     Test::among,
                     {static_cast<int64_t>(input->spec.type.shape.size())}});
    }
    return all;
  }

 private:
  [[noreturn]] void fail(const std::string& why) const {
    throw Error(fmt::format("cannot assume \"{}\": {}", read_.text, why));
  }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_ = trim(rest_.substr(word.size()));
    return true;
  }

  std::string_view up_to(size_t end) {
    const std::string_view part = rest_.substr(0, end);
    rest_ = trim(rest_.substr(part.size()));
    return part;
  }

  Axis from_the_end(Axis axis) const {
    const Input* input = find_input(example_, axis.input);
    if (input != nullptr && axis.place >= 0)
      axis.place -= static_cast<int>(input->spec.type.shape.size());
    if (!length_of(example_, axis)) fail(fmt::format("{} has no such axis", axis.input));
    return axis;
  }

  void check_name(const std::string& name) const {
    std::vector<std::string> known;
    for (const Input& input : example_.inputs) known.push_back(input.name);
    for (const Arg& each : *items_of(*kernel_setting(example_, kParameters))) {
      if (std::ranges::count(known, *each.get<std::string>()) == 0)
        known.push_back(*each.get<std::string>());
    }
    if (name == "*" || std::ranges::count(known, name) > 0) return;
    fail(
        fmt::format("it must start with one of the kernel's parameters, and there is no parameter "
                    "\"{}\" (there are: {}){}",
                    name, join(known, ", "), did_you_mean(name, known)));
  }

  std::pair<Axis, Subject> subject() {
    Axis axis{std::string(up_to(rest_.find_first_of(" \t.=!<>%")))};
    check_name(axis.input);
    if (!take(".")) return {axis, Subject::value};
    if (axis.input != "*" && find_input(example_, axis.input) == nullptr)
      fail(axis.input + " is not a tensor");
    if (take("shape[")) {
      const Arg place = operand_from(up_to(rest_.find(']')));
      if (!place.is<int64_t>() || std::llabs(*place.get<int64_t>()) > 64 || !take("]"))
        fail("write an axis like x.shape[-1]");
      axis.place = static_cast<int>(*place.get<int64_t>());
      counts_from_the_front_ = counts_from_the_front_ || axis.place >= 0;
      return {axis, Subject::size};
    }
    for (const auto& [word, each] : {std::pair("ndim", Subject::rank),
                                     {"numel()", Subject::numel},
                                     {"numel", Subject::numel},
                                     {"dtype", Subject::dtype},
                                     {"layout", Subject::layout},
                                     {"values", Subject::values}}) {
      if (take(word)) return {axis, each};
    }
    fail("after the dot comes shape[N], ndim, numel, dtype, layout or values");
  }

  void read_test() {
    if (take("%")) {
      read_.test = Test::multiple;
      read_.operands = {operand_from(up_to(rest_.find('=')))};
      if (!take("==") || rest_ != "0" || !(number_in(read_.operands[0]).value_or(0) >= 1))
        fail("write a multiple like x.shape[-1] % 8 == 0");
      return;
    }
    for (const auto& [word, test] : {std::pair("in", Test::among), {"not in", Test::outside}}) {
      if (!take(word)) continue;
      if (rest_.size() < 2 || !contains("[(", rest_.substr(0, 1)) ||
          !contains("])", rest_.substr(rest_.size() - 1)))
        fail("write a list like [64, 128]");
      read_.test = test;
      for (const std::string& item : split(rest_.substr(1, rest_.size() - 2), ',')) {
        if (!trim(item).empty()) read_.operands.push_back(operand_from(item));
      }
      return;
    }
    for (const auto& [word, test] : {std::pair("==", Test::among),
                                     {"!=", Test::outside},
                                     {"<=", Test::at_most},
                                     {">=", Test::at_least},
                                     {"<", Test::less},
                                     {">", Test::more}}) {
      if (!take(word)) continue;
      read_.test = test;
      if (read_.subject == Subject::size && contains(rest_, ".shape[")) {
        read_.test = Test::same_size;
        read_.other = from_the_end(subject().first);
        if (test != Test::among || !rest_.empty()) fail("two sizes can only be said to be equal");
      } else {
        read_.operands = {operand_from(rest_)};
      }
      return;
    }
    fail("it needs one of ==, !=, <, <=, >, >=, in, not in, or % N == 0");
  }

  void check_operands() const {
    const Subject subject = read_.subject;
    const bool lists = read_.test == Test::among || read_.test == Test::outside;
    const bool of_tensor = read_.of.input == "*" || find_input(example_, read_.of.input) != nullptr;
    if (subject == Subject::value && of_tensor && (lists || read_.test == Test::multiple))
      fail("a tensor's values take a bound, as in x >= 0; or write x.values == example");
    if (subject >= Subject::dtype && !lists) fail("it takes ==, !=, in or not in");
    const std::vector<std::string> names = subject == Subject::dtype    ? dtype_names()
                                           : subject == Subject::layout ? layout_names()
                                                                        : values_names();
    for (const Arg& operand : read_.operands) {
      const std::string text = operand.is<std::string>() ? *operand.get<std::string>() : "";
      if (subject >= Subject::dtype && std::ranges::count(names, text) == 0)
        fail(fmt::format("it takes {}{}", join(names, ", "), did_you_mean(text, names)));
      if (subject < Subject::dtype && (subject != Subject::value || !lists) && !number_in(operand))
        fail(fmt::format("{} is not a number", python_arg(operand)));
    }
  }

  const Case& example_;
  std::string_view rest_;
  Assumption read_;
  bool counts_from_the_front_ = false;
};

}  // namespace

std::optional<int64_t> length_of(const Case& c, const Axis& axis) {
  const Input* input = find_input(c, axis.input);
  if (input == nullptr || axis.place >= 0 || -axis.place > std::ssize(input->spec.type.shape))
    return std::nullopt;
  return input->spec.type.shape.end()[axis.place];
}

std::string axis_name(const Axis& axis) {
  return fmt::format("{}.shape[{}]", axis.input, axis.place);
}

bool Assumption::admits(double number) const {
  const double operand = operands.empty() ? 0 : number_in(operands[0]).value_or(0);
  const auto is_it = [&](const Arg& each) { return number_in(each) == number; };
  switch (test) {
    case Test::among: return std::ranges::any_of(operands, is_it);
    case Test::outside: return std::ranges::none_of(operands, is_it);
    case Test::less: return number < operand;
    case Test::at_most: return number <= operand;
    case Test::at_least: return number >= operand;
    case Test::more: return number > operand;
    case Test::multiple: return std::fmod(number, operand) == 0;
    case Test::same_size: break;
  }
  return true;
}

bool Assumption::holds(const Case& c) const {
  const auto is_listed = [&](const Arg& own) {
    return (std::ranges::count(operands, own) > 0) == (test == Test::among);
  };
  const Input* input = find_input(c, of.input);
  if (input == nullptr) {
    const auto place = place_of_parameter(c, of.input);
    if (!place || subject != Subject::value) return false;
    const Arg& own = c.steps[0].args[*place];
    if (own.is<Dtype>()) return is_listed(std::string(name(*own.get<Dtype>())));
    return number_in(own) ? admits(*number_in(own)) : is_listed(own);
  }
  const Shape& shape = input->spec.type.shape;
  switch (subject) {
    case Subject::size: {
      const auto length = length_of(c, of);
      if (test == Test::same_size) return length == length_of(c, other);
      return length && admits(static_cast<double>(*length));
    }
    case Subject::rank: return admits(static_cast<double>(shape.size()));
    case Subject::numel: return admits(static_cast<double>(numel(shape)));
    case Subject::dtype: return is_listed(option_in(c, Facet::Kind::dtype, of.input));
    case Subject::layout: return is_listed(option_in(c, Facet::Kind::layout, of.input));
    case Subject::values: {
      // The example's own values, and those like them, cannot be ruled out by their kind.
      const std::string kind(values_name(input->spec));
      return kind == "example" || is_listed(kind) ||
             (kind == "ordinary" && operands != Args{std::string("example")});
    }
    case Subject::value: break;
  }
  const auto [low, high] = range_of(input->spec);
  return low > high || (admits(low) && admits(high));
}

std::vector<Assumption> read_assumption(const std::string& line, const Case& example) {
  return AssumptionReader(line, example).read();
}

}  // namespace opcliff
