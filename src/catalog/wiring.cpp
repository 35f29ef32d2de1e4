// Which values the steps of a tangle take.
#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

constexpr int64_t kMostTangledElements = 600;
constexpr size_t kMostTangledOutputs = 4;

bool has_family(const Plan::Stage& stage, std::string_view name) {
  return std::ranges::any_of(stage.entries,
                             [&](const Entry* each) { return each->family->name == name; });
}

bool has_operator(std::span<const Plan::Stage> stages, std::string_view name) {
  return std::ranges::any_of(stages, [&](const Plan::Stage& stage) {
    return std::ranges::count(stage.entries, name, &Entry::name) > 0;
  });
}

/// Some step of it can take two values of the tangle.
bool joins_branches(const Plan::Stage& stage) {
  return std::ranges::any_of(pieces("join binary comparison bits ternary product"),
                             [&](std::string_view name) { return has_family(stage, name); });
}

}  // namespace

Case Draft::tangle(std::span<const Plan::Stage> stages) {
  chained_ = true;
  start_echoes(stages);
  entry_ = &choose(stages[0], nullptr);
  values_.push_back(tangled_input(stages));
  Value operand = values_[0];
  for (size_t i = 0; i < stages.size(); ++i) {
    const bool repeats = i > 0 && stages[i].entries == stages[i - 1].entries;
    const bool is_joined = std::ranges::any_of(stages.subspan(i + 1), joins_branches);
    const Value x = i == 0 ? operand : next_operand(operand, stages[i], repeats, is_joined);
    const std::string name = "t" + std::to_string(i + 1);
    const bool same_type = x.dtype == operand.dtype && x.shape == operand.shape;
    if (!(repeats && same_type && x.ref != operand.ref && chance(0.7) &&
          call_again(operand, x, name)))
      tangle_in(i == 0 ? *entry_ : choose(stages[i], &x), x, name);
    if (is_joined && !repeats && echo()) call_on_other_branches(x);
    operand = x;
  }
  for (const Value& value : values_) {
    if (find_input(case_, value.ref.name) == nullptr && (!is_used(value.ref) || chance(0.08)))
      case_.outputs.push_back(value.ref);
  }
  require(case_.outputs.size() <= kMostTangledOutputs);
  return std::move(case_);
}

void Draft::start_echoes(std::span<const Plan::Stage> stages) {
  Echoes& echoes = echoes_.emplace();
  echoes.fidelity = pick({0.95, 0.8, 0.6});
  for (int kinds = pick({1, 1, 2, 2, 3, 6}); kinds > 0; --kinds)
    echoes.sizes.push_back(pick({2, 2, 3, 3, 4, 4, 5, 6, 8}));
  echoes.ones = pick({0.0, 0.0, 0.0, 0.15, 0.15, 0.4});
  echoes.constants = pick({1.0, 1.0, 1.0, 0.5, 0.0});
  echoes.backwards = pick({0.0, 0.3, 0.3, 0.9});
  if (has_operator(stages, "permute")) echoes.layouts.push_back(Aim::transposed);
  if (has_operator(stages, "reshape")) echoes.layouts.push_back(Aim::regrouped);
  if (has_operator(stages, "slice.Tensor")) echoes.layouts.push_back(Aim::sliced);
  if (has_operator(stages, "expand")) echoes.layouts.push_back(Aim::expanded);
}

Value Draft::tangled_input(std::span<const Plan::Stage> stages) {
  Value x;
  x.dtype = chance(0.85) ? Dtype::float32
                         : pick({Dtype::int64, Dtype::int64, Dtype::int32, Dtype::uint8});
  for (int rank = pick({1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 4, 5}); rank > 0; --rank)
    x.shape.push_back(size(1, INT64_MAX));
  require(numel(x.shape) <= kMostTangledElements && accepts(*entry_, x));
  require(!entry_->has(kUnbatched) || std::ssize(x.shape) > entry_->ranks.low || chance(0.1));
  // Elsewhere, a root or a logarithm leaves little but NaN.
  const bool positive = std::ranges::any_of(stages, [](const Plan::Stage& stage) {
    return stage.entries[0]->row->domain == Domain::positive;
  });
  Input input{"x", {{x.dtype, x.shape}}};
  input.spec.fill =
      ordinary_fill(input.spec.type, positive && chance(0.5) ? Domain::positive : Domain::any);
  x.ref = add_input(std::move(input), Aim::ordinary);
  return x;
}

/// Mostly the last result. A step beside the last one takes that one's `operand`, or a like value.
Value Draft::next_operand(const Value& operand, const Plan::Stage& stage, bool repeats,
                          bool is_joined) {
  const bool cuts_again =
      echoes_->cut && echoes_->cut->of == operand.ref && has_family(stage, "slice");
  const bool is_a_mask = values_.back().dtype == Dtype::boolean && has_family(stage, "ternary");
  const bool branches = repeats && is_joined;
  if (is_a_mask || chance(cuts_again || branches ? 0.7 : repeats ? 0.15 : 0.04)) {
    if (!branches || cuts_again || chance(0.35)) return operand;
    if (const Value* like = earlier_value(operand.dtype, [&](const Value& each) {
          return each.shape == operand.shape && each.ref != values_.back().ref &&
                 !is_used(each.ref);
        }))
      return *like;
    Value fresh = operand;
    Input input{unique("x"), {{operand.dtype, operand.shape}}};
    input.spec.fill = ordinary_fill(input.spec.type, Domain::any);
    fresh.ref = add_input(std::move(input), Aim::ordinary);
    values_.insert(values_.end() - 1, fresh);
    return fresh;
  }
  return chance(0.96) ? values_.back() : values_[position(values_.size())];
}

void Draft::tangle_in(const Entry& entry, const Value& x, std::string_view name) {
  require(!entry.has(kContiguous) || !echoes_->strided);
  parts_.clear();
  Value result = apply(entry, x, name);
  require(numel(result.shape) <= 2 * kMostTangledElements);
  const bool moves = entry.has(kView) && entry.family->name != "copy";
  const bool turns = entry.family->name == "permute" && x.rank() > 1;
  require(!moves || turns || result.shape != x.shape || chance(0.1));
  // Whichever view comes next, it must not be one that needs a contiguous operand.
  echoes_->strided |= entry.has(kView | kOverlaps | kSpatial) && entry.family->name != "view";
  echoes_->strided |= entry.name == "t" || entry.family->name == "index";
  Args& args = case_.steps.back().args;
  const bool is_pair = entry.family->name == "binary" || entry.family->name == "comparison" ||
                       (entry.name == "div.Tensor" && is_float(x.dtype));
  if (is_pair && args.size() > 1 && args[1].is<Ref>() && !entry.named("pow") && chance(0.3))
    std::swap(args[0], args[1]);
  if (!entry.has(kSeveral)) return values_.push_back(result);
  if (parts_.empty()) parts_ = {result.shape};
  for (size_t part = 0; part < parts_.size(); ++part) {
    result.ref.index = static_cast<int>(part);
    result.shape = parts_[part];
    values_.push_back(result);
  }
}

/// Makes the last call again, on `x` in place of `operand`, and with some of its other inputs.
bool Draft::call_again(const Value& operand, const Value& x, std::string_view name) {
  Step step = case_.steps.back();
  Value result = values_.back();
  if (result.ref != Ref{step.name} || std::ranges::count(refs_of(step), operand.ref) == 0)
    return false;
  walk(step, [&](Arg& arg) {
    const Input* other = arg.is<Ref>() ? find_input(case_, arg.get<Ref>()->name) : nullptr;
    if (arg == Arg(operand.ref)) {
      arg = x.ref;
    } else if (other != nullptr && chance(0.5)) {
      Input own = *other;
      own.name = unique(own.name);
      arg = add_input(std::move(own), Aim::ordinary);
    }
  });
  result.ref.name = step.name = unique(name);
  case_.steps.push_back(std::move(step));
  values_.push_back(result);
  return true;
}

/// Branches that are joined have mostly been through the same steps.
void Draft::call_on_other_branches(const Value& x) {
  std::vector<Value> others;
  for (const Value& each : values_) {
    const bool is_beside = each.ref != values_.back().ref && !is_used(each.ref);
    if (is_beside && each.dtype == x.dtype && each.shape == x.shape) others.push_back(each);
  }
  for (const Value& other : others) {
    if (!call_again(x, other, "beside")) return;
    // A join takes them in the order of their operands, of which `x` was the last.
    std::swap(values_.back(), values_[values_.size() - 2]);
    std::swap(case_.steps.back(), case_.steps[case_.steps.size() - 2]);
  }
}

bool Draft::is_used(const Ref& value) const {
  return std::ranges::any_of(
      case_.steps, [&](const Step& step) { return std::ranges::count(refs_of(step), value) > 0; });
}

std::vector<const Value*> Draft::values_that(const Suits& suits) const {
  std::vector<const Value*> found;
  for (const Value& value : values_) {
    if (suits(value)) found.push_back(&value);
  }
  return found;
}

std::vector<const Value*> Draft::earlier_values(Dtype dtype, const Suits& suits) {
  std::vector<const Value*> found;
  for (const Value* value : values_that(suits)) {
    if (value->dtype == dtype &&
        (is_used(value->ref) ? chance(0.5) && !echo() : echo() || chance(0.7)))
      found.push_back(value);
  }
  return found;
}

const Value* Draft::earlier_value(Dtype dtype, const Suits& suits) {
  const std::vector<const Value*> found = earlier_values(dtype, suits);
  return found.empty() ? nullptr : found.back();
}

/// A weight that an earlier step has too, or a value of the tangle.
std::optional<Ref> Draft::shared_operand(const Operand& operand) {
  if (operand.fill || operand.role == Role::state) return std::nullopt;
  if (operand.role == Role::weight) {
    for (const Input& input : case_.inputs) {
      if (input.name.starts_with(operand.name) && is_used({input.name}) &&
          input.spec.type == TensorType{operand.dtype, operand.shape} && chance(0.4))
        return Ref{input.name};
    }
  }
  if (operand.role == Role::weight || (operand.domain != Domain::any && !is_float(operand.dtype)))
    return std::nullopt;
  const Value* value = earlier_value(operand.dtype, [&](const Value& each) {
    const bool is_a_mask = operand.name == "mask" && each.shape == x_.shape;
    return each.ref != x_.ref && (each.shape == operand.shape || is_a_mask);
  });
  return value != nullptr ? std::optional(value->ref) : std::nullopt;
}

}  // namespace opcliff::catalog
