// The dtypes, values and layouts of a case's inputs.
#include <limits>

#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

bool is_signed(Dtype dtype) { return is_inexact(dtype) || lowest_integer(dtype) < 0; }

Uniform float_range(Domain domain) {
  switch (domain) {
    case Domain::unit: return {-0.9, 0.9};
    case Domain::probability: return {0.05, 0.95};
    case Domain::above_one: return {1.25, 6};
    case Domain::near_one: return {0.9, 1.1};
    case Domain::exponent: return {-2, 3};
    default: return {0.25, 4};
  }
}

RandInt integer_range(Domain domain, const TensorType& type) {
  switch (domain) {
    case Domain::unit:
    case Domain::probability: return {0, 2};
    case Domain::near_one: return {1, numel(type.shape) <= 48 ? 3 : 2};
    case Domain::exponent: return {0, 3};
    case Domain::shift: return {0, item_size(type.dtype) * 8 - 5};
    default: return {1, 8};
  }
}

/// A value that a tensor may hold throughout.
Scalar typical(Dtype dtype, Domain domain) {
  if (dtype == Dtype::boolean) return true;
  if (!is_inexact(dtype)) return int64_t{1};
  if (domain == Domain::near_one) return 1.0;
  return domain == Domain::above_one ? 1.3 : 0.3;
}

std::vector<Scalar> special_floats(Aim aim, Dtype dtype) {
  const bool half = dtype == Dtype::float16;
  const bool wide = dtype == Dtype::float64;
  const double tiny = half ? 0x1p-20 : wide ? 0x1p-1030 : 0x1p-130;
  const double top = half ? 0x1.fp15 : wide ? 0x1.fp1023 : 0x1.fp127;
  const double big = half ? 0x1p9 : wide ? 0x1p520 : 0x1p66;
  switch (aim) {
    case Aim::nan: return {kNan};
    case Aim::infinity: return {kInfinity, -kInfinity};
    case Aim::signed_zero: return {-0.0, 0.0};
    case Aim::denormal: return {tiny, -tiny, 3 * tiny};
    default: return {top, -top, big, -big};
  }
}

}  // namespace

Dtype Draft::any_of(Dtypes dtypes) {
  std::vector<Dtype> members;
  for (unsigned bit = 0; dtypes >> bit != 0; ++bit) {
    if ((dtypes >> bit & 1U) != 0) members.push_back(static_cast<Dtype>(bit));
  }
  require(!members.empty());
  return random_.pick(members);
}

Dtype Draft::first_dtype(const Plan& plan) {
  Dtypes allowed = plan.dtypes & entry_->row->dtypes;
  for (const Rule* edge : edges_) allowed &= edge->dtypes;
  if (wants(Aim::mixed) || (wants(Aim::dtype_argument) && chance(0.5))) return any_of(allowed);
  // Twice as many giants fit on a device in 16 bits.
  if (is_giant() && (allowed & kHalves) != 0)
    return any_of(allowed & (chance(0.6) ? kHalves : kFloats));
  if ((allowed & kSingle) != 0) return Dtype::float32;
  const Dtypes common = allowed & (kLong | only(Dtype::int32) | only(Dtype::complex64));
  return any_of(common != 0 && chance(0.75) ? common : allowed);
}

Dtype Draft::partner_dtype(Dtype dtype) {
  if (!wants(Aim::mixed) || !entry_->has(kPromotes)) return dtype;
  return any_of(entry_->row->dtypes & kReal & ~only(dtype));
}

Fill Draft::ordinary_fill(const TensorType& type, Domain domain) {
  if (type.dtype == Dtype::boolean) {
    if (domain == Domain::divisor) return Full{true};
    return Bernoulli{pick({0.5, 0.5, 0.1, 0.9})};
  }
  if (domain == Domain::divisor && is_signed(type.dtype) && chance(0.4)) {
    return is_inexact(type.dtype) ? Fill(Uniform{-4, -0.25}) : Fill(RandInt{-7, 0});
  }
  if (is_inexact(type.dtype)) {
    if (domain != Domain::any) return float_range(domain);
    return Normal{0, pick({1.0, 1.0, 1.0, 3.0})};
  }
  if (domain != Domain::any) return integer_range(domain, type);
  return pick<RandInt>(
      {{is_signed(type.dtype) ? -9 : 0, 10}, {is_signed(type.dtype) ? -9 : 1, 10}, {20, 100}});
}

void Draft::put_edge_values(TensorSpec& spec, Domain domain) {
  const Aim aim = rule_on("values")->aim;
  const Dtype dtype = spec.type.dtype;
  const bool floats = is_float(dtype);
  switch (aim) {
    case Aim::ties:
      if (domain != Domain::any) {
        spec.sprinkle = {typical(dtype, domain)};
      } else if (dtype != Dtype::boolean) {
        spec.fill = RandInt{is_signed(dtype) ? -2 : 0, 3};
        if (floats && chance(0.6)) spec.sprinkle = {0.5, -0.5, 1.5, 2.5, -1.5, -2.5};
      }
      return;
    case Aim::constant:
      spec.fill = Full{typical(dtype, domain)};
      if (domain != Domain::any || chance(0.7)) return;
      spec.fill = Full{floats ? Scalar(pick({0.0, 1.0, -2.5})) : Scalar(int64_t{0})};
      if (dtype == Dtype::boolean) spec.fill = Full{false};
      return;
    case Aim::negative:
      if (is_signed(dtype)) spec.fill = floats ? Fill(Uniform{-4, -0.25}) : Fill(RandInt{-9, 0});
      return;
    case Aim::wide_integers:
      // Past what a float32, an int32 or a float64 holds exactly.
      if (dtype == Dtype::int32) spec.fill = RandInt{two_to(24), two_to(25)};
      if (dtype == Dtype::int64) {
        const int64_t low = two_to(pick({32U, 32U, 53U}));
        spec.fill = RandInt{low, 2 * low};
      }
      return;
    case Aim::zero_divisor:
    case Aim::integer_limits: return;
    default: break;
  }
  if (!floats) return;
  if (aim == Aim::fractions) {
    spec.fill = Uniform{0, 1};
  } else if (aim == Aim::offset) {
    spec.fill = pick<Normal>({{100, 0.5}, {1000, 1}, {10000, 1}});
  } else if (aim == Aim::spread) {
    const double reach = pick({20.0, 100.0, 1000.0});
    spec.fill = Uniform{domain == Domain::any ? -reach : 0.25, reach};
  } else {
    spec.sprinkle = special_floats(aim, dtype);
    if (aim == Aim::signed_zero) return;
    std::swap(spec.sprinkle[0], spec.sprinkle[position(spec.sprinkle.size())]);
    if (chance(0.3)) spec.sprinkle.resize(1);
  }
}

/// Inputs of one shape and stream are sprinkled at the same places, so the lists pair up.
void Draft::put_integer_limits(Input& input, Domain domain, bool first) {
  const Dtype dtype = input.spec.type.dtype;
  if (!is_integer(dtype)) return;
  const int64_t high = highest_integer(dtype);
  int64_t low = lowest_integer(dtype);
  if (first) {
    if (entry_->has(kNoMinimum)) ++low;
    input.spec.sprinkle = {low, high, low, high, low + 1, high - 1};
    return;
  }
  if (low == 0 && domain == Domain::divisor) low = 1;
  const int64_t minus_one = is_signed(dtype) ? -1 : high;
  input.spec.sprinkle = {minus_one, int64_t{1}, high, low, int64_t{2}, high};
  if (domain == Domain::divisor) input.stream = case_.inputs[0].name;
}

Aim Draft::layout_edge() const {
  const Rule* edge = rule_on("layout");
  return edge != nullptr ? edge->aim : Aim::ordinary;
}

Ref Draft::add_input(Input input, Aim layout) {
  Shape& shape = input.spec.type.shape;
  const Shape wanted = shape;
  const size_t rank = shape.size();
  const Aim aim = rank > 0 ? layout : Aim::ordinary;
  std::string_view op;
  Args args = {Ref{input.name}};
  if (aim == Aim::channels_last && (rank == 4 || rank == 5)) {
    input.spec.layout = Layout::channels_last;
  } else if (aim == Aim::transposed && rank > 1) {
    Shape order = shuffled(rank);
    if (std::ranges::is_sorted(order)) std::swap(order[rank - 1], order[rank - 2]);
    for (size_t axis = 0; axis < rank; ++axis)
      shape[static_cast<size_t>(order[axis])] = wanted[axis];
    op = "permute";
    args.push_back(int_list(order));
  } else if (aim == Aim::sliced) {
    const size_t axis = position(rank);
    const int64_t step = pick({1, 1, 2, 3});
    const int64_t start = between(step == 1 ? 1 : 0, 2);
    const int64_t end = start + wanted[axis] * step;
    shape[axis] = end + between(0, 1);
    op = "slice.Tensor";
    args.insert(args.end(), {static_cast<int64_t>(axis), start, end, step});
  } else if (aim == Aim::expanded) {
    shape[position(rank)] = 1;
    op = "expand";
    args.push_back(int_list(wanted));
  } else if (aim == Aim::regrouped) {
    shape = regrouped(*this, wanted);
    op = "reshape";
    args.push_back(int_list(wanted));
  }
  if (echoes_) echoes_->strided |= !op.empty() && aim != Aim::regrouped;
  afford(shape);
  const std::string name = input.name;
  case_.inputs.push_back(std::move(input));
  return op.empty() ? Ref{name} : add_step(name + "_view", op, std::move(args));
}

Value Draft::first_operand(const Plan& plan) {
  Value x;
  x.dtype = first_dtype(plan);
  x.shape = first_shape(plan);
  x.writable = !wants(Aim::expanded);
  if (entry_->has(kFactory)) return x;
  const Domain domain = entry_->row->domain;
  Input input{"x", {{x.dtype, x.shape}}};
  input.spec.fill = ordinary_fill(input.spec.type, domain);
  if (rule_on("values") != nullptr) put_edge_values(input.spec, domain);
  if (wants(Aim::integer_limits)) put_integer_limits(input, domain, true);
  x.ref = add_input(std::move(input), layout_edge());
  // Writing to an intermediate takes another path through a compiler than writing to an input.
  if (wants(Aim::in_place) && !chained_ && chance(0.4)) x.ref = add_step("copy", "clone", {x.ref});
  return x;
}

Ref Draft::add(const Operand& operand) {
  if (std::optional<Ref> shared = echoes_ ? shared_operand(operand) : std::nullopt) return *shared;
  const Domain domain = operand.domain;
  const bool data = operand.role == Role::data && !operand.fill;
  Input input{unique(operand.name), {{operand.dtype, operand.shape}}};
  TensorSpec& spec = input.spec;
  spec.fill = operand.fill ? *operand.fill : ordinary_fill(spec.type, domain);
  if (data && domain < Domain::exponent && rule_on("values") != nullptr) {
    const bool suits = domain == Domain::any || !(wants(Aim::fractions) || wants(Aim::spread));
    if (suits && chance(wants(Aim::fractions) || wants(Aim::ties) ? 0.9 : 0.5)) {
      put_edge_values(spec, domain);
    }
    if (wants(Aim::integer_limits)) put_integer_limits(input, domain, false);
    if (wants(Aim::zero_divisor) && domain == Domain::divisor) {
      spec.sprinkle = {is_inexact(operand.dtype) ? Scalar(0.0) : Scalar(int64_t{0})};
      reach(Aim::zero_divisor);
    }
  }
  if (operand.role != Role::state) {
    const bool is_a_weight = operand.role == Role::weight;
    const double constant = echoes_       ? echoes_->constants * (is_a_weight ? 1 : 0.7)
                            : is_a_weight ? 0.75
                                          : 0.15;
    spec.constant =
        wants(Aim::constant_weights) || (!wants(Aim::input_weights) && chance(constant));
    // A backend would have to store it in the model's file.
    if (numel(operand.shape) > two_to(26)) spec.constant = false;
    reach(spec.constant ? Aim::constant_weights : Aim::input_weights);
  }
  if (data && operand.dtype != x_.dtype) reach(Aim::mixed);
  if (!data || !chance(0.4)) return add_input(std::move(input), Aim::ordinary);
  const bool echoed = echoes_ && !echoes_->layouts.empty();
  return add_input(std::move(input), echoed ? random_.pick(echoes_->layouts) : layout_edge());
}

Arg Draft::scalar(Domain domain) {
  if (!echoes_ || !is_float(x_.dtype) || domain != Domain::any) return fresh_scalar(domain);
  if (!echoes_->number || chance(0.6)) echoes_->number = fresh_scalar(domain);
  return *echoes_->number;
}

Arg Draft::fresh_scalar(Domain domain) {
  const Dtype dtype = x_.dtype;
  const bool floats = is_inexact(dtype);
  if (dtype == Dtype::boolean) {
    const bool set = domain == Domain::divisor || chance(0.5);
    return wants(Aim::mixed) ? Arg(int64_t{set}) : Arg(set);
  }
  int64_t whole = 0;
  if (const Rule* edge = rule(Aim::scalar); edge != nullptr && chance(0.7)) {
    whole = edge->amount;
    reach(Aim::scalar);
  } else if (domain == Domain::divisor && wants(Aim::zero_divisor)) {
    reach(Aim::zero_divisor);
    return whole;
  } else if (chance(rule_on("values") != nullptr ? 0.5 : 0.35)) {
    // Compilers fold these away.
    whole = between(-1, 1);
  } else if (floats && chance(0.65)) {
    if (domain == Domain::exponent) return pick({0.5, -0.5, 2.0, 1.5, -2.0});
    return pick({0.5, -0.5, 0.1, 1.5, -2.5, 3.0});
  } else {
    whole = domain == Domain::exponent ? pick({2, 3}) : pick({2, 3, 5, -2, -3});
  }
  const bool counts = domain == Domain::shift || (domain == Domain::exponent && !floats);
  const bool allowed =
      (whole != 0 || domain != Domain::divisor) && (whole >= 0 || (is_signed(dtype) && !counts));
  require(allowed || !wants(Aim::scalar));
  if (!allowed) whole = 2;
  return floats && chance(0.5) ? Arg(static_cast<double>(whole)) : Arg(whole);
}

Arg Draft::number() {
  const Row& row = *entry_->row;
  if (wants(Aim::mixed) && !is_inexact(x_.dtype) && (row.dtypes & kSingle) != 0) {
    reach(Aim::mixed);
    return pick({0.5, -1.5, 2.0, 2.5});
  }
  return scalar(row.second);
}

}  // namespace opcliff::catalog
