#pragma once

#include <exception>
#include <functional>
#include <initializer_list>
#include <optional>
#include <utility>

#include "catalog/echoes.h"
#include "catalog/edges.h"
#include "graph/case.h"
#include "support/random.h"

namespace opcliff::catalog {

/// A tensor of the case so far.
struct Value {
  Ref ref;
  Dtype dtype = Dtype::float32;
  Shape shape;
  /// No two of its elements share memory.
  bool writable = true;

  size_t rank() const { return shape.size(); }
  /// A tensor of rank 0 acts as if it had one axis of one element.
  int64_t size(size_t axis) const { return shape.empty() ? 1 : shape[axis]; }
};

/// An input that comes into being if a call names it.
struct Operand {
  enum class Role : uint8_t {
    data,    ///< Shares the edges of the first operand, now and then.
    weight,  ///< Mostly a constant.
    helper,  ///< Such as an index or a mask.
    state,   ///< Written to, so never a constant.
  };
  std::string_view name;
  Dtype dtype = Dtype::float32;
  Shape shape;
  Role role = Role::data;
  Domain domain = Domain::any;
  /// In place of a fill from the domain.
  std::optional<Fill> fill;
};
using Role = Operand::Role;

/// Thrown when a draw leads to no valid case at its edges.
struct DeadEnd : std::exception {};
void require(bool condition);

/// One attempt at a case. No expression may draw twice where C++ leaves the order open.
class Draft {
 public:
  /// A case with many rows gets `rows_scale` times as many as its edge asks for.
  Draft(uint64_t seed, std::vector<const Rule*> edges, double rows_scale = 1);

  /// Throws DeadEnd.
  Case make(const Plan& plan);
  /// Adds a call on `x` to a case. Gives the longer case, and the call's result. Throws DeadEnd.
  std::pair<Case, Ref> extend(Case c, const Value& x, const Plan::Stage& stage);
  /// A step of each stage, in a graph that may branch and join. Throws DeadEnd.
  Case tangle(std::span<const Plan::Stage> stages);
  /// After `make`: how many elements the result has for each of the first operand.
  double growth() const;

  // What a family draws with.

  int64_t between(int64_t low, int64_t high) { return random_.between(low, high); }
  bool chance(double probability) { return random_.chance(probability); }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return random_.pick(options);
  }
  /// A position in a list of `count` items.
  size_t position(size_t count);
  /// 0 to `count` - 1, shuffled.
  Shape shuffled(size_t count);
  /// One of the divisors of a number, or 1 for 0.
  int64_t divisor(int64_t number);
  /// Whether to leave an attribute at its default.
  bool plain(double probability);
  /// A size that the first operand does not settle. It may be the one that the edge is about.
  int64_t size(int64_t low, int64_t high);
  /// An axis to work along: often the one that the edge is about, or the last.
  size_t axis(const Value& x);
  /// Different axes, at least one.
  std::vector<size_t> axes(const Value& x);
  /// How a call writes that axis: from the front or from the back.
  int64_t dim(size_t axis, size_t rank);
  /// Draws an axis, as the word "dim".
  size_t let_dim(const Value& x);
  /// Draws a bool for the word, if the call has that word.
  bool let_flag(std::string_view word);
  /// Mostly `shape`, or else one that broadcasts to it.
  Shape broadcastable(const Shape& shape);
  /// A Python number to meet the first operand.
  Arg number();
  /// An earlier value of the chain that can meet `x`, now and then.
  const Value* earlier(const Value& x);
  /// The dtype of a second operand.
  Dtype partner_dtype(Dtype dtype);

  /// Null outside a tangle.
  Echoes* echoes() { return echoes_ ? &*echoes_ : nullptr; }
  /// In a tangle: whether this draw is to echo an earlier one.
  bool echo() { return chance(echoes_->fidelity); }
  using Suits = std::function<bool(const Value&)>;
  /// The values so far that suit, in their order.
  std::vector<const Value*> values_that(const Suits& suits) const;
  /// Some of those, and nearly all that no step has taken yet.
  std::vector<const Value*> earlier_values(Dtype dtype, const Suits& suits);
  /// The last of those, or null.
  const Value* earlier_value(Dtype dtype, const Suits& suits);

  // What a family knows, and says.

  const Entry& entry() const { return *entry_; }
  bool mentions(std::string_view word) const { return entry_->mentions(word); }
  bool wants(Aim aim) const { return rule(aim) != nullptr; }
  bool is_giant() const { return edges_[0]->is_giant(); }
  void reach(Aim aim) { reached_ |= uint64_t{1} << static_cast<unsigned>(aim); }
  bool in_place() const { return in_place_; }

  void let(std::string_view word, Arg value);
  void let(std::string_view word, const Shape& values) { let(word, int_list(values)); }
  /// The shapes of all the results, of a call that cuts its operand into parts.
  void let_parts(std::vector<Shape> shapes) { parts_ = std::move(shapes); }
  /// The word is the operand's name, unless one is given.
  void offer(Operand operand, std::string_view word = {});
  /// Makes the input at once.
  Ref add(const Operand& operand);
  Ref add_step(std::string_view name, std::string_view op, Args args);
  /// Gives up on a tensor, or on a number of multiplications, too large for the edge.
  void afford(const Shape& shape) const;
  void afford_work(const Shape& factors) const;

 private:
  // draft.cpp
  const Rule* rule(Aim aim) const;
  const Rule* rule_on(std::string_view axis) const;
  const Entry& choose(const Plan::Stage& stage, const Value* x);
  Value apply(const Entry& entry, const Value& x, std::string_view name);
  void check_reached() const;
  std::string unique(std::string_view name) const;

  // wiring.cpp
  void start_echoes(std::span<const Plan::Stage> stages);
  Value tangled_input(std::span<const Plan::Stage> stages);
  Value next_operand(const Value& operand, const Plan::Stage& stage, bool repeats, bool is_joined);
  void tangle_in(const Entry& entry, const Value& x, std::string_view name);
  bool call_again(const Value& operand, const Value& x, std::string_view name);
  void call_on_other_branches(const Value& x);
  bool is_used(const Ref& value) const;
  std::optional<Ref> shared_operand(const Operand& operand);

  // shapes.cpp
  Shape spread(size_t rank, int64_t total);
  Shape ordinary_shape(size_t rank);
  Shape with_axis(size_t rank, size_t axis, int64_t size, int64_t room);
  Shape with_count(size_t rank, const Rule& edge);
  Shape with_short_axis(size_t rank, const Rule& edge);
  Shape with_many_rows(size_t rank, const Rule& edge, Traits traits);
  Shape first_shape(const Plan& plan);

  // inputs.cpp
  Dtype any_of(Dtypes dtypes);
  Dtype first_dtype(const Plan& plan);
  Value first_operand(const Plan& plan);
  Fill ordinary_fill(const TensorType& type, Domain domain);
  void put_edge_values(TensorSpec& spec, Domain domain);
  void put_integer_limits(Input& input, Domain domain, bool first);
  Aim layout_edge() const;
  Ref add_input(Input input, Aim layout);
  Arg fresh_scalar(Domain domain);
  Arg scalar(Domain domain);

  // call.cpp
  std::optional<Arg> drawn_word(std::string_view word);
  std::optional<Arg> dtype_word(std::string_view word);
  std::string_view alternative(std::string_view text);
  std::optional<Arg> argument(std::string_view text);
  void fill_arguments(std::span<const std::string_view> texts, Args& args, Kwargs& kwargs);
  Ref write_statement(std::string_view statement, std::string_view name);

  Random random_;
  std::vector<const Rule*> edges_;
  double rows_scale_;
  int64_t elements_ = kOrdinaryElements;
  uint64_t reached_ = 0;
  Case case_;
  std::vector<Value> values_;
  bool chained_ = false;
  /// The axis of the first operand that the size edge is about.
  std::optional<size_t> focus_;
  /// The edge's size, while it waits for a call of `size`.
  std::optional<int64_t> waiting_size_;
  std::optional<Echoes> echoes_;

  // Of the call being written.
  const Entry* entry_ = nullptr;
  Value x_;
  Dtype result_dtype_ = Dtype::float32;
  bool in_place_ = false;
  std::vector<std::pair<std::string_view, Arg>> words_;
  std::vector<std::pair<std::string_view, Operand>> offers_;
  std::vector<Shape> parts_;
};

/// Whether the entry takes such a first operand.
bool accepts(const Entry& entry, const Value& x);

/// `shape` with another size at one axis. A shape of rank 0 stays as it is.
Shape with_size(Shape shape, size_t axis, int64_t size);
/// The axes from `first` up to `last`.
Shape part(const Shape& shape, size_t first, size_t last = SIZE_MAX);
Shape joined(Shape front, const Shape& back);
Shape without(const Shape& shape, size_t axis);
Shape inserted(const Shape& shape, size_t axis, int64_t size);
/// Another shape for as many elements, with some axes merged or split.
Shape regrouped(Draft& d, Shape shape);

}  // namespace opcliff::catalog
