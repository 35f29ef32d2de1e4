#include "ops/operator.h"

#include <map>

#include "graph/case.h"
#include "support/text.h"

namespace opcliff::ops {
namespace {

using RowsByName = std::map<std::string, Operator, std::less<>>;

/// Gives a name's in-place or copying form the traits that carry over, unless it has a row.
void add_form(RowsByName& rows, const NamedRow& named, std::string_view suffix) {
  Operator form = *named.row;
  form.flags &= ~(kView | kMergesAxes);
  form.refit = Refit::none;
  form.sizes = {};
  form.siblings = {};
  rows.emplace(std::string(named.name).insert(base_name(named.name).size(), suffix), form);
}

RowsByName index_rows() {
  RowsByName rows;
  for (const NamedRow& named : named_rows()) rows.emplace(named.name, *named.row);
  for (const NamedRow& named : named_rows()) {
    add_form(rows, named, "_");
    if (named.row->kind == Kind::moves) add_form(rows, named, "_copy");
  }
  return rows;
}

}  // namespace

const std::vector<NamedRow>& named_rows() {
  static const std::vector<NamedRow> kNamed = [] {
    std::vector<NamedRow> named;
    for (const auto table :
         {pointwise_rows(), movement_rows(), reduction_rows(), network_rows(), internal_rows()}) {
      for (const Operator& row : table) {
        for (std::string& name : split(row.names, ' ')) named.push_back({std::move(name), &row});
      }
    }
    return named;
  }();
  return kNamed;
}

const Operator& row_of(std::string_view op) {
  static const RowsByName kIndex = index_rows();
  static constexpr Operator kNoRow{""};
  auto found = kIndex.find(short_name(op));
  if (found == kIndex.end()) found = kIndex.find(base_name(op));
  return found != kIndex.end() ? found->second : kNoRow;
}

std::vector<std::string> names_with(Flag flag) {
  std::vector<std::string> names;
  for (const auto& [name, row] : named_rows()) {
    if (row->has(flag)) names.push_back(contains(name, "::") ? name : "aten::" + name);
  }
  return names;
}

}  // namespace opcliff::ops
