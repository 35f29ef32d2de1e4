#include "suite/as_json.h"

#include <nlohmann/json.hpp>

namespace opcliff::suite {
namespace {

Json object_from(Node node) {
  std::vector<Node> repeated;
  Json object = Json::object();
  for (const auto& [key, value] : node.entries(&repeated))
    object[std::string(key.text())] = as_json(value);
  for (const Node key : repeated)
    key.fail("the key " + key.describe() + " is given twice; remove one");
  return object;
}

}  // namespace

Json as_json(Node node) {
  switch (node.kind()) {
    case Kind::null: return {};
    case Kind::boolean: return plain_truth(node.text());
    case Kind::integer:
      if (const auto value = plain_integer(node.text())) return *value;
      if (const auto value = plain_unsigned(node.text())) return *value;
      [[fallthrough]];
    case Kind::real: return json_number(plain_real(node.text()));
    case Kind::text: return node.text();
    case Kind::map: return object_from(node);
    case Kind::list: break;
  }
  Json list = Json::array();
  for (const Node item : node.items()) list.push_back(as_json(item));
  return list;
}

void check_format(Node node, int64_t newest) {
  const bool whole = plain_kind(node.text()) == Kind::integer;
  const int64_t format = whole ? plain_integer(node.text()).value_or(0) : 0;
  if (format < 1)
    node.fail("\"format\" must be " + std::to_string(newest) + ", not " + node.describe());
  if (format > newest) node.fail("a later opcliff wrote this file; upgrade opcliff");
}

}  // namespace opcliff::suite
