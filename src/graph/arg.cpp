#include "graph/arg.h"

namespace opcliff {
namespace {

template <class ArgType, class Visit>
void walk_tree(ArgType& arg, const Visit& visit) {
  visit(arg);
  const auto positional = [&](auto& items) {
    for (auto& item : items) walk_tree(item, visit);
  };
  const auto named = [&](auto& items) {
    for (auto& item : items) walk_tree(item.value, visit);
  };
  if (auto* list = arg.template get<Args>()) {
    positional(*list);
  } else if (auto* tuple = arg.template get<Tuple>()) {
    positional(tuple->items);
  } else if (auto* dict = arg.template get<Dict>()) {
    named(dict->items);
  } else if (auto* object = arg.template get<Construct>()) {
    positional(object->args);
    named(object->kwargs);
  }
}

}  // namespace

bool Tuple::operator==(const Tuple&) const = default;
bool Dict::operator==(const Dict&) const = default;
bool Construct::operator==(const Construct&) const = default;
bool Arg::operator==(const Arg& other) const { return value == other.value; }

Arg int_list(const std::vector<int64_t>& values) { return Args(values.begin(), values.end()); }

const Args* items_of(const Arg& arg) {
  const auto* tuple = arg.get<Tuple>();
  return tuple != nullptr ? &tuple->items : arg.get<Args>();
}

const Arg* find_kwarg(const Kwargs& kwargs, std::string_view name) {
  for (const auto& kwarg : kwargs) {
    if (kwarg.name == name) return &kwarg.value;
  }
  return nullptr;
}

void walk(Arg& arg, const std::function<void(Arg&)>& visit) { walk_tree(arg, visit); }
void walk(const Arg& arg, const std::function<void(const Arg&)>& visit) { walk_tree(arg, visit); }

std::string ref_text(const Ref& ref) {
  return "$" + ref.name + (ref.index < 0 ? "" : "." + std::to_string(ref.index));
}

}  // namespace opcliff
