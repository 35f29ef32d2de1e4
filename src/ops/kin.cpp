#include "ops/kin.h"

#include <map>
#include <set>

#include "ops/operator.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// For each operator, the members of all the groups that it is in.
class Kinship {
 public:
  template <class Trait>
  explicit Kinship(Trait ops::Operator::* trait) {
    std::map<std::string, std::set<std::string>> groups;
    for (const auto& [name, row] : ops::named_rows()) {
      if ((row->*trait).groups.empty()) continue;
      for (const std::string& group : split((row->*trait).groups, ' '))
        groups[group].emplace(plain_name(base_name(name)));
    }
    for (const auto& [group, members] : groups) {
      for (const std::string& member : members) kin_[member].insert(members.begin(), members.end());
    }
  }

  std::vector<std::string> of(std::string_view op) const {
    const auto found = kin_.find(op);
    if (found == kin_.end()) return {};
    return {found->second.begin(), found->second.end()};
  }

 private:
  std::map<std::string, std::set<std::string>, std::less<>> kin_;
};

}  // namespace

std::vector<std::string> namesakes(std::string_view op) {
  static const Kinship kNamesakes(&ops::Operator::namesake);
  return kNamesakes.of(op);
}

std::vector<std::string> relatives(std::string_view op) {
  static const Kinship kRelatives(&ops::Operator::relative);
  return kRelatives.of(op);
}

std::vector<std::string> cousins(std::string_view op) {
  static const Kinship kCousins(&ops::Operator::cousin);
  return kCousins.of(op);
}

std::vector<Step> siblings(const Step& step) {
  const std::string_view base = base_name(step.op);
  const std::string_view plain = plain_name(base);
  const bool in_place = base != plain && ops::row_of(base).has(ops::kInPlaceSiblings);
  const std::string_view own = in_place ? plain : base;
  std::vector<Step> others;
  for (const std::string& name : split(ops::row_of(own).siblings.names, ' ')) {
    if (name.empty() || name == own) continue;
    if (in_place && !ops::row_of(name).has(ops::kInPlaceSiblings)) continue;
    // Overloads are named unevenly, so torch picks one from the arguments.
    others.push_back(step);
    others.back().op = "aten::" + name + (in_place ? "_" : "");
  }
  return others;
}

std::vector<Step> siblings_in_memory(const Step& step) {
  if (step.args.empty() || !step.args[0].is<Ref>()) return {};
  std::vector<Step> others;
  const auto add = [&](const std::string& op, Args args = {}) {
    args.insert(args.begin(), step.args[0]);
    if (base_name(op) != base_name(step.op)) others.push_back({step.name, op, std::move(args)});
  };
  constexpr int64_t kFirst = 0;
  if (writes_in_place(step)) {
    for (const char* op : {"add_.Tensor", "sub_.Tensor", "mul_.Tensor", "fill_.Scalar"})
      add(std::string("aten::") + op, {int64_t{3}});
    add("aten::neg_");
  } else if (ops::row_of(step.op).has(ops::kView) || base_name(step.op) == "diagonal") {
    add("aten::slice.Tensor", {kFirst, kFirst, int64_t{1}});
    add("aten::select.int", {kFirst, kFirst});
    add("aten::transpose.int", {kFirst, int64_t{-1}});
    add("aten::view", {int_list({-1})});
    add("aten::unsqueeze", {kFirst});
    for (const char* op : {"aten::diagonal", "aten::alias", "aten::detach"}) add(op);
  }
  return others;
}

}  // namespace opcliff
