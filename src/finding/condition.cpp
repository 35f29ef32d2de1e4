#include "finding/condition.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <bit>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

using Quantity = Condition::Quantity;

constexpr std::array<std::string_view, 21> kNames = {
    "numel",          "dim",          "product",     "rank",   "remainder", "dtype",
    "data_dependent", "attribute",    "value_class", "layout", "constant",  "option",
    "symbolic",       "power_of_two", "unequal",     "calls",  "gradient",  "shared_memory",
    "changes",        "autocast",     "region"};

std::vector<std::string> texts_of(const std::vector<int64_t>& numbers) {
  std::vector<std::string> texts;
  for (const int64_t number : numbers) texts.push_back(with_commas(number));
  return texts;
}

std::string either(std::vector<std::string> words, std::string_view last_link = " or ") {
  if (words.size() < 2) return join(words, "");
  const std::string last = words.back();
  words.pop_back();
  return join(words, ", ") + std::string(last_link) + last;
}

/// The exponent of a power of two from `low` to `high`, if it is large enough to be telling.
std::optional<int> power_within(int64_t low, int64_t high) {
  if (low < 32 || (high - low) * 16 > low) return std::nullopt;
  const uint64_t power = std::bit_ceil(static_cast<uint64_t>(low));
  if (power > static_cast<uint64_t>(high)) return std::nullopt;
  return std::countr_zero(power);
}

std::string power_text(int exponent) {
  return fmt::format("{} (2^{})", with_commas(int64_t{1} << exponent), exponent);
}

std::string bounds_text(const Condition& c) {
  if (c.min && c.max && *c.min == *c.max) return "exactly " + with_commas(*c.min);
  if (c.min && c.max) return fmt::format("{} to {}", with_commas(*c.min), with_commas(*c.max));
  if (c.max && *c.max == 0) return "0";
  const int64_t edge = c.min ? *c.min : c.max.value_or(0);
  const int64_t beyond = c.passes_at.empty() ? edge : c.passes_at[0];
  const auto exponent = power_within(std::min(edge, beyond), std::max(edge, beyond));
  if (exponent && edge != int64_t{1} << *exponent) {
    return (c.min ? "more than " : "less than ") + power_text(*exponent);
  }
  return (c.min ? "at least " : "at most ") +
         (exponent ? power_text(*exponent) : with_commas(edge));
}

std::string stretch_text(int64_t first, int64_t last) {
  return with_commas(first) + (first == last ? "" : " to " + with_commas(last));
}

std::string range_text(const Condition& c) {
  if (c.gaps.empty()) return bounds_text(c);
  std::vector<std::string> stretches;
  int64_t first = c.min.value_or(1);
  for (const auto& [from, to] : c.gaps) {
    stretches.push_back(stretch_text(first, from - 1));
    first = to + 1;
  }
  stretches.push_back(c.max ? stretch_text(first, *c.max) : "at least " + with_commas(first));
  return either(stretches);
}

std::string axis_text(const Condition& c) {
  if (c.axes.empty()) return "an element count";
  if (c.axes.size() > 1)
    return "a product of axes " + either(texts_of({c.axes.begin(), c.axes.end()}), " and ");
  return c.axes[0] == -1 ? "last axis" : fmt::format("axis {}", c.axes[0]);
}

std::string remainder_text(const Condition& c) {
  const std::vector<int64_t>& all = c.remainders;
  if (all == std::vector<int64_t>{0}) return "a multiple of " + with_commas(c.modulus);
  if (std::ssize(all) == c.modulus - 1 && std::ranges::count(all, 0) == 0)
    return "not a multiple of " + with_commas(c.modulus);
  std::vector<std::string> stretches;
  for (size_t first = 0, end = 0; first < all.size(); first = end) {
    end = first + 1;
    while (end < all.size() && all[end] == all[end - 1] + 1) ++end;
    // Two neighbours read better as two numbers.
    if (end == first + 2) --end;
    stretches.push_back(stretch_text(all[first], all[end - 1]));
  }
  return fmt::format("of {} modulo {}", either(stretches), with_commas(c.modulus));
}

bool powers_fail(const Condition& c) { return std::ranges::count(c.values, "true") > 0; }

bool is_pattern(const Condition& c) {
  return c.quantity == Quantity::remainder || c.quantity == Quantity::power_of_two;
}

std::string ordinal(const std::string& number) {
  static const std::map<std::string, std::string> kWords = {
      {"2", "second"}, {"3", "third"}, {"4", "fourth"}, {"5", "fifth"}};
  if (kWords.contains(number)) return kWords.at(number);
  const bool teen = number.size() > 1 && number[number.size() - 2] == '1';
  for (const std::string_view end : {"1st", "2nd", "3rd"}) {
    if (!teen && number.ends_with(end[0])) return number + std::string(end.substr(1));
  }
  return number + "th";
}

std::string need_text(const Condition& c) {
  if (c.quantity == Quantity::gradient && !c.values.empty())
    return fmt::format("It needs a backward pass with no gradient of `{}`",
                       join(c.values, "` or `"));
  if (c.quantity == Quantity::gradient && !c.of.empty())
    return fmt::format("It shows only in the gradient of `{}`", c.of);
  if (c.quantity == Quantity::changes) return fmt::format("`{}` changes between calls", c.of);
  if (c.quantity == Quantity::region)
    return fmt::format("`{}` is a region of {}", c.of, either(c.values));
  if (c.quantity != Quantity::shared_memory) return "It needs " + summarise(c);
  return fmt::format(
      "`{}` shares memory with {}", c.of,
      c.values.empty() ? "itself in another call" : "`" + join(c.values, "` and `") + "`");
}

}  // namespace

std::string_view name(Quantity quantity) { return kNames.at(static_cast<size_t>(quantity)); }

Json to_json(const Condition& c) {
  Json json = {{"quantity", name(c.quantity)}};
  if (!c.of.empty()) json["of"] = c.of;
  if (c.quantity == Quantity::product || c.axes.size() > 1) {
    json["axes"] = c.axes;
  } else if (!c.axes.empty()) {
    json["axis"] = c.axes[0];
  }
  if (!c.name.empty()) json["name"] = c.name;
  if (c.min) json["min"] = *c.min;
  if (c.max) json["max"] = *c.max;
  if (!c.gaps.empty()) json["gaps"] = c.gaps;
  if (c.modulus > 0) {
    json["modulus"] = c.modulus;
    json["values"] = c.remainders;
  }
  if (!c.values.empty()) json["values"] = c.values;
  if (!c.passes_at.empty()) json["passes_at"] = c.passes_at;
  if (!c.passes_with.empty()) json["passes_at"] = c.passes_with;
  return json;
}

Condition condition_from_json(const Json& json) {
  const auto* found = std::ranges::find(kNames, json.at("quantity").get<std::string>());
  if (found == kNames.end()) throw Error("unknown quantity " + dump(json["quantity"]));
  Condition c{static_cast<Quantity>(found - kNames.begin()), json.value("of", ""),
              json.value("axes", std::vector<int>())};
  if (json.contains("axis")) c.axes = {json["axis"].get<int>()};
  if (json.contains("min")) c.min = json["min"].get<int64_t>();
  if (json.contains("max")) c.max = json["max"].get<int64_t>();
  c.modulus = json.value("modulus", int64_t{0});
  c.name = json.value("name", "");
  if (json.contains("gaps")) json["gaps"].get_to(c.gaps);
  if (c.quantity > Quantity::remainder) {
    c.values = json.value("values", std::vector<std::string>());
    c.passes_with = json.value("passes_at", std::vector<std::string>());
  } else {
    c.remainders = json.value("values", std::vector<int64_t>());
    c.passes_at = json.value("passes_at", std::vector<int64_t>());
  }
  if (c.quantity == Quantity::unequal && (c.axes.size() != 1 || c.values.size() != 2))
    throw Error("a condition on unequal axes needs an axis and two values");
  return c;
}

std::string summarise(const Condition& c) {
  switch (c.quantity) {
    case Quantity::numel: return range_text(c) + " elements";
    case Quantity::dim: return fmt::format("{} of {}", axis_text(c), range_text(c));
    case Quantity::product: {
      const std::vector<std::string> axes = texts_of({c.axes.begin(), c.axes.end()});
      return fmt::format("axes {} multiplying to {}", either(axes, " and "), range_text(c));
    }
    case Quantity::rank: return "rank " + replace_all(range_text(c), "exactly ", "");
    case Quantity::remainder: return axis_text(c) + " " + remainder_text(c);
    case Quantity::power_of_two:
      return fmt::format("{} {}a power of two", axis_text(c), powers_fail(c) ? "" : "not ");
    case Quantity::dtype: return "dtype " + either(c.values);
    case Quantity::data_dependent: return "a shape that depends on values";
    case Quantity::unequal:
      return fmt::format("{} unlike axis {} of {}", axis_text(c), c.values.at(1), c.values.at(0));
    case Quantity::value_class:
      // A kernel's are kinds, any of which will do.
      return either(c.values, c.passes_with.empty() ? " and " : " or ") + " values";
    case Quantity::layout:
      return c.name == kUpstream ? either(c.values) + " upstream gradients"
                                 : "layout " + either(c.values);
    case Quantity::calls: return "a " + ordinal(either(c.values)) + " call";
    case Quantity::gradient:
      if (!c.values.empty()) return "no gradient of " + either(c.values);
      return c.of.empty() ? "a backward pass" : "the gradient of " + c.of;
    case Quantity::shared_memory: return "inputs that share memory";
    case Quantity::changes: return fmt::format("a change of {} between calls", c.of);
    case Quantity::autocast: return "autocast to " + either(c.values);
    case Quantity::region: return "a region of " + either(c.values);
    case Quantity::constant: return "constant values, as a weight";
    case Quantity::symbolic: return "a symbolic " + axis_text(c);
    case Quantity::attribute:
    case Quantity::option: return fmt::format("{}={}", c.name, either(c.values));
  }
  return {};
}

std::string describe(const Condition& c) {
  const std::string subject = c.of.empty() ? "The backend" : "`" + c.of + "`";
  std::string text =
      is_on_program(c) ? need_text(c) : fmt::format("{} has {}", subject, summarise(c));
  std::vector<int64_t> edges;
  if (c.min) edges.push_back(*c.min);
  if (c.max && c.max != c.min) edges.push_back(*c.max);
  if (!c.passes_at.empty() && !edges.empty()) {
    text += fmt::format(": fails at {}, passes at {}", either(texts_of(edges), " and "),
                        either(texts_of(c.passes_at), " and "));
  }
  if (!c.gaps.empty()) text += "; what lies between passes";
  if (!c.passes_with.empty()) text += ": passes with " + either(c.passes_with, " and ");
  return text + ".";
}

std::optional<int64_t> measure(const Condition& condition, const Shape& shape) {
  if (condition.quantity == Quantity::numel || (is_pattern(condition) && condition.axes.empty()))
    return numel(shape);
  if (condition.quantity == Quantity::rank) return std::ssize(shape);
  Shape chosen;
  for (const int axis : condition.axes) {
    if (-axis > std::ssize(shape)) return std::nullopt;
    chosen.push_back(shape.end()[axis]);
  }
  return numel(chosen);
}

bool is_on_size(const Condition& c) { return c.quantity <= Quantity::product || is_pattern(c); }

bool allows(const Condition& c, int64_t value) {
  if (c.quantity == Quantity::power_of_two)
    return std::has_single_bit(static_cast<uint64_t>(value)) == powers_fail(c);
  if (c.modulus > 0) return std::ranges::count(c.remainders, value % c.modulus) > 0;
  for (const auto& [first, last] : c.gaps) {
    if (value >= first && value <= last) return false;
  }
  if (c.passes_at.empty()) return value >= c.min.value_or(0) && value <= c.max.value_or(INT64_MAX);
  // Between the last failure and the first pass nothing was measured, so those values are allowed.
  return std::ranges::none_of(c.passes_at, [&](int64_t passes) {
    return c.min && passes < *c.min ? value <= passes : value >= passes;
  });
}

bool allows(const Condition& c, const TensorType& type) {
  if (c.quantity == Quantity::dtype)
    return std::ranges::count(c.passes_with, name(type.dtype)) == 0;
  if (!is_on_size(c) && c.quantity != Quantity::rank) return true;
  if (const auto value = measure(c, type.shape)) return allows(c, *value);
  // An axis that the tensor lacks has the length 1, as in broadcasting.
  return is_pattern(c) ? allows(c, 1) : !c.min;
}

const TensorType* type_of(const Case& c, const Evaluation& shapes, const Ref& ref) {
  if (const Input* input = find_input(c, ref.name)) return &input->spec.type;
  const auto step = shapes.steps.find(ref.name);
  const auto index = static_cast<size_t>(std::max(ref.index, 0));
  if (step == shapes.steps.end() || index >= step->second.results.size()) return nullptr;
  return &step->second.results[index];
}

}  // namespace opcliff
