#include "kernel/searched.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "run/parts.h"
#include "support/text.h"
#include "tensor/periodic.h"

namespace opcliff {
namespace {

constexpr size_t kShownLimits = 6;
constexpr size_t kShownChanges = 3;

std::string letter_of(size_t dimension) {
  return dimension < 26 ? std::string(1, static_cast<char>('A' + dimension))
                        : fmt::format("D{}", dimension);
}

std::string row_text(std::string_view label, const std::string& text) {
  return text.empty() ? "" : fmt::format("  {:<10} {}\n", label, text);
}

std::string listing(std::string_view lead, const std::vector<std::string>& items) {
  return items.empty() ? "" : std::string(lead) + join(items, ", ");
}

}  // namespace

void Searched::Limit::add(const Case& c, const std::string& text) {
  if (cases++ == 0) message = text;
  if (!c.id.starts_with("mix") && changes.size() < kShownChanges) changes.push_back(c.id);
}

std::string Searched::Limit::lines(std::string_view label) const {
  if (cases == 0) return "";
  return row_text(label, plural(cases, "case") + listing(", such as ", changes)) +
         row_text("", "  " + message);
}

void Searched::add(const Case& c, const Result& result) {
  if (result.verdict == Verdict::unsupported) {
    const std::string message = one_line(headline(result), 160);
    std::string key = message;
    std::erase_if(key, [](unsigned char each) { return std::isalpha(each) == 0; });
    limits_[key].add(c, message);
  }
  if (result.verdict == Verdict::imprecise) imprecise_.add(c, one_line(headline(result), 160));
  if (result.verdict == Verdict::inconclusive && result.message != kOnlyRun)
    inconclusive_.add(c, one_line(headline(result), 160));
  compared_ += was_compared(result.verdict) ? 1 : 0;
  for (const Input& input : result.message == kOnlyRun ? c.inputs : std::vector<Input>())
    most_only_run_ = std::max(most_only_run_, numel(input.spec.type.shape));
  if (!was_compared(result.verdict) && !is_fault(result.verdict)) return;
  for (const Input& input : c.inputs) {
    const Shape& shape = input.spec.type.shape;
    ranks_[input.name].insert(shape.size());
    most_elements_ = std::max(most_elements_, numel(shape));
    for (int place = -static_cast<int>(shape.size()); place < 0; ++place)
      lengths_[{input.name, place}].insert(shape.end()[place]);
    if (input.differentiated && c.backward) gradients_.insert(input.name);
  }
  for (const Facet& facet : space_.facets)
    choices_.insert(choice_text(facet, {option_in(c, facet)}));
  for (const Upstream each : {Upstream::contiguous, Upstream::transposed, Upstream::expanded}) {
    if (c.backward && (c.backward->upstream == each || c.backward->upstream == Upstream::each))
      upstreams_.emplace(name(each));
  }
  several_calls_ += c.later_calls.empty() ? 0 : 1;
}

std::string Searched::axis_text(const Axis& axis) const {
  const std::vector<Dimension>& dimensions = space_.forms[0].dimensions;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const auto member = std::ranges::find(dimensions[i].members, axis, &Dimension::Member::axis);
    if (member == dimensions[i].members.end()) continue;
    return (member->times > 1 ? std::to_string(member->times) : "") + letter_of(i) +
           (member->plus > 0 ? "+1" : "");
  }
  return std::to_string(length_of(space_.example, axis).value_or(0));
}

std::vector<std::string> Searched::options_of(Facet::Kind kind, const std::string& of) const {
  std::vector<std::string> names;
  for (const Facet& facet : space_.facets) {
    if (facet.kind != kind || facet.of != of) continue;
    for (const Facet::Option& option : facet.options) {
      if (choices_.contains(choice_text(facet, option))) names.push_back(option.name);
    }
  }
  return names;
}

std::string Searched::input_lines(const Input& input) const {
  using Role = KernelSpace::Index::Role;
  std::vector<std::string> axes;
  for (int place = -static_cast<int>(input.spec.type.shape.size()); place < 0; ++place)
    axes.push_back(axis_text({input.name, place}));
  std::string first = "[" + join(axes, ", ") + "]";
  if (const auto ranks = ranks_.find(input.name); ranks != ranks_.end() && ranks->second.size() > 1)
    first += fmt::format(" at rank {} to {}", *ranks->second.begin(), *ranks->second.rbegin());
  const Input& leader = *std::ranges::find(space_.example.inputs, input.spec.type.dtype,
                                           [](const Input& each) { return each.spec.type.dtype; });
  first += leader.name == input.name ? listing(", as ", options_of(Facet::Kind::dtype, input.name))
                                     : ", with the dtype of " + leader.name;
  for (const KernelSpace::Index& index : space_.indices) {
    if (index.input != input.name) continue;
    const char* role = index.role == Role::index      ? "indices below"
                       : index.role == Role::distinct ? "distinct indices below"
                       : index.role == Role::length   ? "lengths up to"
                                                      : "offsets from 0 to";
    first += fmt::format("; {} {}", role, axis_text(index.bound));
  }
  return row_text(input.name, first) +
         row_text("", listing("layouts: ", options_of(Facet::Kind::layout, input.name))) +
         row_text("", space_.fixed.contains(input.name)
                          ? "values: only the example's"
                          : listing("values: ", options_of(Facet::Kind::values, input.name)));
}

std::string Searched::limit_lines() const {
  std::multimap<int64_t, const Limit*, std::greater<>> commonest;
  for (const auto& [key, limit] : limits_) commonest.emplace(limit.cases, &limit);
  std::string text;
  size_t shown = 0;
  for (const auto& [cases, limit] : commonest) {
    if (++shown > kShownLimits) break;
    text += limit->lines(shown == 1 ? "rejected" : "");
  }
  if (limits_.size() > kShownLimits)
    text += row_text(
        "", "and " + plural(std::ssize(limits_) - int64_t{kShownLimits}, "other exception"));
  return text;
}

std::string Searched::text() const {
  std::string text;
  for (const Input& input : space_.example.inputs) text += input_lines(input);
  for (const Facet& facet : space_.facets) {
    if (facet.kind == Facet::Kind::argument)
      text += row_text(facet.of, one_line(listing("", options_of(facet.kind, facet.of)), 200));
  }
  const std::vector<Dimension>& dimensions = space_.forms[0].dimensions;
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const auto seen = lengths_.find(dimensions[i].leader());
    if (seen == lengths_.end()) continue;
    text += row_text(
        letter_of(i),
        fmt::format("{} from {} to {}", plural(std::ssize(seen->second), "size"),
                    with_commas(*seen->second.begin()), with_commas(*seen->second.rbegin())));
  }
  if (!gradients_.empty()) {
    text += row_text("gradients",
                     listing("of ", {gradients_.begin(), gradients_.end()}) +
                         listing("; sent back as ", {upstreams_.begin(), upstreams_.end()}));
  }
  if (several_calls_ > 0)
    text += row_text("calls", plural(several_calls_, "case") + " came after another call");
  text += row_text(
      "largest",
      fmt::format("an input of {}{}", plural(most_elements_, "element"),
                  most_elements_ >= kGiantElements ? ""
                  : space_.has_giants
                      ? "; no tensor past 2^31 was compared"
                      : "; tensors past 2^31 take a GPU, or a quick kernel and --budget 5m"));
  if (most_only_run_ > 0) {
    text += row_text("", fmt::format("inputs of up to {} were run for crashes, and not compared",
                                     plural(most_only_run_, "element")));
  }
  std::vector<std::string> assumed;
  for (const Assumption& each : space_.assumptions) {
    if (std::ranges::count(assumed, each.text) == 0) assumed.push_back(each.text);
  }
  return text + row_text("assumed", one_line(join(assumed, "; "), 600)) + limit_lines() +
         imprecise_.lines("imprecise") + inconclusive_.lines("not judged");
}

}  // namespace opcliff
