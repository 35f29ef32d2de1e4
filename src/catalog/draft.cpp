#include "catalog/draft.h"

#include <numeric>

#include "tensor/periodic.h"

namespace opcliff::catalog {
namespace {

Dtype result_dtype(const Entry& entry, Dtype dtype) {
  if (entry.has(kToBool)) return Dtype::boolean;
  if (entry.has(kToIndex)) return Dtype::int64;
  if (is_inexact(dtype)) return dtype;
  if (entry.has(kToFloat)) return Dtype::float32;
  return entry.has(kToLong) ? Dtype::int64 : dtype;
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() &&
         std::equal(from.rbegin(), from.rend(), to.rbegin(),
                    [](int64_t a, int64_t b) { return a == b || a == 1; });
}

}  // namespace

bool accepts(const Entry& entry, const Value& x) {
  const auto rank = static_cast<int>(x.rank());
  if ((entry.row->dtypes & only(x.dtype)) == 0 || (entry.ranks & Ranks{rank, rank}).empty()) {
    return false;
  }
  if (numel(x.shape) > 0) return true;
  if (!entry.has(kEmptyBatch)) return !entry.has(kNoEmpty);
  const bool batched = !entry.has(kUnbatched) || rank > entry.ranks.low;
  return batched && !entry.has(kNoEmpty) && numel(part(x.shape, 1)) > 0;
}

void require(bool condition) {
  if (!condition) throw DeadEnd();
}

Shape with_size(Shape shape, size_t axis, int64_t size) {
  if (!shape.empty()) shape[axis] = size;
  return shape;
}

Shape part(const Shape& shape, size_t first, size_t last) {
  last = std::min(last, shape.size());
  return {shape.data() + std::min(first, last), shape.data() + last};
}

Shape joined(Shape front, const Shape& back) {
  for (const int64_t size : back) front.push_back(size);
  return front;
}

Shape without(const Shape& shape, size_t axis) {
  return joined(part(shape, 0, axis), part(shape, axis + 1));
}

Shape inserted(const Shape& shape, size_t axis, int64_t size) {
  return joined(joined(part(shape, 0, axis), {size}), part(shape, axis));
}

Draft::Draft(uint64_t seed, std::vector<const Rule*> edges, double rows_scale)
    : random_(seed), edges_(std::move(edges)), rows_scale_(rows_scale) {
  elements_ = std::max(elements_, edges_[0]->elements);
}

Case Draft::make(const Plan& plan) {
  chained_ = plan.stages.size() > 1;
  std::vector<const Plan::Stage*> stages;
  for (const Plan::Stage& stage : plan.stages) {
    if (!stage.optional || chance(0.5)) stages.push_back(&stage);
  }
  entry_ = &choose(*stages[0], nullptr);
  values_.push_back(first_operand(plan));
  for (size_t i = 0; i < stages.size(); ++i) {
    const Value x = values_.back();
    const Entry& entry = i == 0 ? *entry_ : choose(*stages[i], &x);
    const bool last = i + 1 == stages.size();
    values_.push_back(apply(entry, x, last ? "out" : "t" + std::to_string(i + 1)));
    if (!last && entry.has(kSeveral)) values_.back().ref.index = 0;
  }
  case_.outputs = {values_.back().ref};
  if (wants(Aim::shared_step))
    case_.outputs.push_back(values_[1 + position(stages.size() - 1)].ref);
  check_reached();
  // Only a giant operand can be cut into parts, or be held in little memory.
  require(!is_giant() || opcliff::is_giant(case_));
  return std::move(case_);
}

std::pair<Case, Ref> Draft::extend(Case c, const Value& x, const Plan::Stage& stage) {
  case_ = std::move(c);
  chained_ = true;
  values_ = {x};
  const Entry& entry = choose(stage, &x);
  Ref result = apply(entry, x, "added").ref;
  if (entry.has(kSeveral)) result.index = 0;
  return {std::move(case_), result};
}

double Draft::growth() const {
  return static_cast<double>(numel(values_.back().shape)) /
         static_cast<double>(numel(values_.front().shape));
}

const Entry& Draft::choose(const Plan::Stage& stage, const Value* x) {
  std::vector<const Entry*> fitting;
  for (const Entry* entry : stage.entries) {
    if (x == nullptr || accepts(*entry, *x)) fitting.push_back(entry);
  }
  require(!fitting.empty());
  // Compilers fuse the batched forms.
  const auto unbatched = [&](const Entry* entry) {
    return x != nullptr && entry->has(kUnbatched) && std::ssize(x->shape) == entry->ranks.low;
  };
  if (!std::ranges::all_of(fitting, unbatched) && chance(0.9)) std::erase_if(fitting, unbatched);
  return *random_.pick(fitting);
}

Value Draft::apply(const Entry& entry, const Value& x, std::string_view name) {
  require(accepts(entry, x) && (x.writable || !entry.has(kWrites)));
  // Eager mistakes an unbatched volume in this layout for a batch of images.
  require(!wants(Aim::channels_last) || entry.axes != 3 || x.rank() == 5);
  entry_ = &entry;
  x_ = x;
  result_dtype_ = result_dtype(entry, x.dtype);
  in_place_ = wants(Aim::in_place) && entry.has(kInPlace) && x.writable &&
              result_dtype_ == x.dtype && !wants(Aim::mixed);
  words_.clear();
  offers_.clear();
  let("x", x.ref);
  Value result;
  result.shape = entry.family->bind(*this, x);
  afford(result.shape);
  for (const std::string_view statement : pieces(entry.row->call, ";")) {
    result.ref = write_statement(statement, name);
  }
  result.dtype = result_dtype_;
  result.writable = !entry.has(kOverlaps) && (x.writable || !entry.has(kView));
  if (in_place_) reach(Aim::in_place);
  return result;
}

/// The other edges are met by the way in which the first operand is made.
void Draft::check_reached() const {
  require(!waiting_size_);
  for (const Aim aim : {Aim::broadcast, Aim::zero_divisor, Aim::mixed, Aim::dtype_argument,
                        Aim::non_default, Aim::negative_axis, Aim::scalar, Aim::constant_weights,
                        Aim::input_weights, Aim::in_place, Aim::same_operand}) {
    require(!wants(aim) || (reached_ >> static_cast<unsigned>(aim) & 1U) != 0);
  }
}

const Rule* Draft::rule(Aim aim) const {
  const auto found = std::ranges::find(edges_, aim, &Rule::aim);
  return found != edges_.end() ? *found : nullptr;
}

const Rule* Draft::rule_on(std::string_view axis) const {
  const auto found = std::ranges::find(edges_, axis, &Rule::axis);
  return found != edges_.end() ? *found : nullptr;
}

std::string Draft::unique(std::string_view name) const {
  std::string candidate(name);
  for (int n = 2; find_input(case_, candidate) != nullptr || find_step(case_, candidate) != nullptr;
       ++n) {
    candidate = std::string(name) + std::to_string(n);
  }
  return candidate;
}

Ref Draft::add_step(std::string_view name, std::string_view op, Args args) {
  case_.steps.push_back({unique(name), full_name(op), std::move(args)});
  return {case_.steps.back().name};
}

size_t Draft::position(size_t count) {
  return static_cast<size_t>(between(0, static_cast<int64_t>(count) - 1));
}

Shape Draft::shuffled(size_t count) {
  Shape order(count);
  std::iota(order.begin(), order.end(), 0);
  random_.shuffle(order);
  return order;
}

int64_t Draft::divisor(int64_t number) {
  Shape divisors;
  for (int64_t low = 1; low * low <= number; ++low) {
    if (number % low != 0) continue;
    divisors.push_back(low);
    divisors.push_back(number / low);
  }
  return divisors.empty() ? 1 : random_.pick(divisors);
}

bool Draft::plain(double probability) {
  // A fusion often needs the defaults of all its operators at once.
  if (chained_) probability += (1 - probability) / 3;
  if (chance(wants(Aim::non_default) ? 0.1 : probability)) return true;
  reach(Aim::non_default);
  return false;
}

int64_t Draft::size(int64_t low, int64_t high) {
  if (echoes_)
    return std::clamp(chance(echoes_->ones) ? 1 : random_.pick(echoes_->sizes), low, high);
  if (waiting_size_ && chance(0.6)) {
    require(*waiting_size_ > 0 || entry_->has(kEmptyOperand));
    return *std::exchange(waiting_size_, std::nullopt);
  }
  // Next to a long axis there is room for little else.
  return elements_ > kOrdinaryElements && chance(0.5) ? between(1, 3) : between(low, high);
}

size_t Draft::axis(const Value& x) {
  if (x.rank() < 2) return 0;
  if (echoes_) {
    if (!echoes_->axis || *echoes_->axis >= x.rank() || !echo())
      echoes_->axis = chance(0.2) ? x.rank() - 1 : position(x.rank());
    return *echoes_->axis;
  }
  if (wants(Aim::many_rows)) return 1 + position(x.rank() - 1);
  if (focus_ && x.rank() == values_[0].rank() && chance(0.75)) return *focus_;
  return chance(0.35) ? x.rank() - 1 : position(x.rank());
}

std::vector<size_t> Draft::axes(const Value& x) {
  std::vector<size_t> chosen = {axis(x)};
  if (chance(focus_ ? 0.8 : 0.65)) return chosen;
  for (size_t other = wants(Aim::many_rows) ? 1 : 0; other < x.rank(); ++other) {
    if (other != chosen[0] && chance(0.5)) chosen.push_back(other);
  }
  if (chance(0.8)) std::ranges::sort(chosen);
  return chosen;
}

int64_t Draft::dim(size_t axis, size_t rank) {
  const auto from_front = static_cast<int64_t>(axis);
  if (!wants(Aim::negative_axis) && chance(echoes_ ? 1 - echoes_->backwards : 0.7))
    return from_front;
  reach(Aim::negative_axis);
  return from_front - std::max<int64_t>(static_cast<int64_t>(rank), 1);
}

size_t Draft::let_dim(const Value& x) {
  const size_t along = axis(x);
  require(x.size(along) > 0 || !entry_->has(kNeedsItems));
  let("dim", dim(along, x.rank()));
  return along;
}

bool Draft::let_flag(std::string_view word) {
  const bool set = mentions(word) && !plain(0.55);
  let(word, set);
  return set;
}

Shape Draft::broadcastable(const Shape& shape) {
  if (shape.empty() || !(wants(Aim::broadcast) || chance(echoes_ ? 0.6 : 0.2))) return shape;
  Shape smaller = part(shape, chance(0.5) ? 0 : position(shape.size() + 1));
  for (int64_t& size : smaller) {
    if (chance(0.45)) size = 1;
  }
  if (smaller != shape) reach(Aim::broadcast);
  return smaller;
}

const Value* Draft::earlier(const Value& x) {
  if (echoes_) {
    return earlier_value(x.dtype, [&](const Value& each) {
      return (each.ref != x.ref || chance(0.05)) && broadcasts_to(each.shape, x.shape);
    });
  }
  if (values_.size() < 2 || in_place_ || !chance(0.3)) return nullptr;
  const Value& value = values_[position(values_.size() - 1)];
  return value.dtype == x.dtype && broadcasts_to(value.shape, x.shape) ? &value : nullptr;
}

void Draft::let(std::string_view word, Arg value) { words_.emplace_back(word, std::move(value)); }

void Draft::offer(Operand operand, std::string_view word) {
  if (word.empty()) word = operand.name;
  // A layer makes weights of its own, as large as those on offer.
  if (entry_->is_layer() && operand.role == Role::weight) {
    afford(operand.shape);
    require(numel(operand.shape) < kGiantElements);
  }
  offers_.emplace_back(word, std::move(operand));
}

void Draft::afford(const Shape& shape) const {
  require(numel(shape) <= (is_giant() ? 2 : 4) * elements_ + elements_ / 4);
}

void Draft::afford_work(const Shape& factors) const {
  require(numel(factors) <= std::max<int64_t>(64 * elements_, two_to(21)));
}

}  // namespace opcliff::catalog
