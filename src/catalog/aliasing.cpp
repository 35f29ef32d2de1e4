#include "catalog/aliasing.h"

#include <algorithm>

#include "catalog/draft.h"
#include "graph/edit.h"
#include "support/random.h"
#include "tensor/strides.h"

namespace opcliff::catalog {
namespace {

constexpr std::string_view kOperators =
    "add.Tensor add_.Tensor alias as_strided cat clone copy_ detach diagonal expand fill_.Scalar "
    "flip index.Tensor index_add_ index_fill_.int_Scalar index_put_ mul.Tensor mul_.Tensor neg "
    "neg_ "
    "ones_like select.int slice.Tensor slice_scatter split.Tensor sub.Tensor sub_.Tensor "
    "transpose.int transpose_ unfold unsqueeze unsqueeze_ view view.dtype zeros_like";

/// A tensor with the shape of the inputs, so that any two can meet.
struct Whole {
  Ref ref;
  /// Those with one number may share memory.
  size_t block = 0;
};

/// A way to see any whole tensor. With no operator, it is the tensor itself.
struct Lens {
  std::string_view op;
  Args args;
  /// Which of the operator's results it is, if that has several.
  int part = -1;
};

class AliasingProgram {
 public:
  explicit AliasingProgram(uint64_t seed) : random_(seed) {}

  Case make() {
    for (int64_t rank = random_.between(2, 3); rank > 0; --rank)
      shape_.push_back(random_.between(3, 5));
    dtype_ = random_.chance(0.85) ? Dtype::float32 : Dtype::int64;
    add_inputs();
    for (int64_t left = random_.between(2, 5); left > 0; --left) {
      if (random_.chance(0.15)) {
        compute_and_overwrite();
      } else if (random_.chance(0.15)) {
        read_and_overwrite();
      } else if (random_.chance(0.1)) {
        write_rows(any_whole());
      } else if (random_.chance(0.7)) {
        write(any_whole());
      } else {
        wholes_.push_back(random_.chance(0.75) ? compute() : alias());
      }
    }
    add_outputs();
    add_calls();
    return std::move(case_);
  }

 private:
  void add_inputs() {
    for (const char* name : {"x", "y", "z"}) {
      if (wholes_.size() == 2 && random_.chance(0.5)) break;
      case_.inputs.push_back({name, {{dtype_, shape_}, default_fill(dtype_)}});
      wholes_.push_back({{name}, blocks_++});
    }
    arguments_ = wholes_.size();
    if (random_.chance(0.2)) {
      overlap_second_with_first();
    } else if (random_.chance(0.2)) {
      add_part_of_first();
    } else if (random_.chance(0.15)) {
      case_.inputs.back().spec.constant = true;
    }
  }

  /// The same elements, or those some rows further on.
  void overlap_second_with_first() {
    const Shape steps = row_major_steps(shape_);
    case_.inputs[0].storage = case_.inputs[1].storage = "block";
    TensorSpec& second = case_.inputs[1].spec;
    second.layout = Layout::strided;
    second.strides = {shape_, steps, steps[0] * random_.between(0, shape_[0])};
    wholes_[1].block = wholes_[0].block;
  }

  /// As when a caller passes a tensor and a slice of it. It has all rows but one, so every lens
  /// fits.
  void add_part_of_first() {
    Shape shape = shape_;
    --shape[0];
    const Shape steps = row_major_steps(shape_);
    Input part{"part", {{dtype_, shape}, default_fill(dtype_)}};
    part.spec.layout = Layout::strided;
    part.spec.strides = {shape, steps, steps[0] * random_.between(0, 1)};
    part.storage = case_.inputs[0].storage = "block";
    case_.inputs.insert(case_.inputs.begin() + 1, std::move(part));
  }

  /// For a step that has no other operand.
  Ref whole_or_part(const Whole& whole) {
    return find_input(case_, "part") != nullptr && random_.chance(0.5) ? Ref{"part"} : whole.ref;
  }

  Ref step(std::string_view op, Args args) {
    const std::string name = unused_name(case_, "t" + std::to_string(case_.steps.size() + 1));
    case_.steps.push_back({name, full_name(op), std::move(args)});
    return {name};
  }

  /// Mostly an input, as only those outlast the call.
  Whole any_whole() {
    const size_t among = random_.chance(0.6) ? arguments_ : wholes_.size();
    return wholes_[random_.bits() % among];
  }

  Whole another_than(const Whole& first) {
    Whole other = any_whole();
    while (other.ref == first.ref) other = any_whole();
    return other;
  }

  Lens any_lens() {
    const int64_t axis = random_.chance(0.6) ? 0 : random_.between(0, std::ssize(shape_) - 1);
    const int64_t size = shape_[static_cast<size_t>(axis)];
    const int64_t from = random_.between(0, size - 2);
    switch (random_.between(0, 10)) {
      case 0:
      case 1: return {"slice.Tensor", {axis, int64_t{0}, INT64_MAX}};
      case 2: return {"slice.Tensor", {axis, from, random_.between(from + 1, size)}};
      case 3: return {"slice.Tensor", {axis, from, size, int64_t{2}}};
      case 4: return {"select.int", {axis, from}};
      case 5: return {"transpose.int", {int64_t{0}, int64_t{-1}}};
      case 6: return {"view", {int_list({-1})}};
      case 7: return random_.chance(0.5) ? Lens{"diagonal"} : Lens{"unsqueeze", {axis}};
      case 8: return {"split.Tensor", {int64_t{1}, axis}, static_cast<int>(from)};
      default: return {};
    }
  }

  /// One that nothing may write through: it shows an element twice, or as another dtype.
  Lens reading_lens(const Whole& whole) {
    // The bits of a computed float depend on how it was rounded.
    const bool exact = !is_float(dtype_) || (whole.block < arguments_ && !has_written());
    switch (random_.between(0, exact ? 3 : 1)) {
      case 0: return {"unfold", {int64_t{0}, int64_t{2}, int64_t{1}}};
      case 1: return {"expand", {int_list(joined({2}, shape_))}};
      default: return {"view.dtype", {Dtype::int32}};
    }
  }

  bool has_written() const { return std::ranges::any_of(case_.steps, writes_in_place); }

  Ref through(const Lens& lens, const Ref& whole) {
    if (lens.op.empty()) return whole;
    Args args = lens.args;
    if ((lens.op == "transpose.int" || lens.op == "unsqueeze") && random_.chance(0.2)) {
      args.insert(args.begin(), step("alias", {whole}));
      return step(lens.op == "unsqueeze" ? "unsqueeze_" : "transpose_", std::move(args));
    }
    args.insert(args.begin(), whole);
    return {step(lens.op, std::move(args)).name, lens.part};
  }

  Arg factor() {
    if (!is_float(dtype_) || !random_.chance(0.1)) return random_.between(2, 3);
    if (find_input(case_, "gain") == nullptr)
      case_.inputs.push_back({.name = "gain", .spec = number(1.5), .number = true});
    return Ref{"gain"};
  }

  static TensorSpec number(double value) { return {{Dtype::float64, {}}, Full{value}}; }

  /// A result that must outlast a write to what it was made from.
  void compute_and_overwrite() {
    wholes_.push_back(compute());
    case_.outputs.push_back(wholes_.back().ref);
    const auto source = std::ranges::find(wholes_, refs_of(case_.steps.back())[0], &Whole::ref);
    write(Whole(*source));
  }

  /// The same, where the result is made from a view and may be seen through another.
  void read_and_overwrite() {
    const Whole source = any_whole();
    const bool of_rows = random_.chance(0.3);
    const Lens lens = of_rows               ? Lens{"slice.Tensor", {int64_t{0}, int64_t{1}}}
                      : random_.chance(0.5) ? reading_lens(source)
                                            : any_lens();
    const Ref seen = through(lens, source.ref);
    Ref result =
        random_.chance(0.5) ? step("clone", {seen}) : step("add.Tensor", {seen, int64_t{1}});
    // Strides count from the start of the result's own memory, which has at least two rows.
    if (of_rows) {
      const int64_t row = numel(shape_) / shape_[0];
      result = step("as_strided", {result, int_list({row}), int_list({random_.between(1, 2)}),
                                   random_.between(0, 1)});
    }
    case_.outputs.push_back(result);
    if (random_.chance(0.8)) write(source);
  }

  /// Rows may be named twice. Each then gets the same values both times, or their sum.
  void write_rows(const Whole& target) {
    const Ref rows{unused_name(case_, "rows")};
    const TensorType type{Dtype::int64, {random_.between(2, 5)}};
    // The last input may be made a weight, so this one goes before it.
    case_.inputs.insert(case_.inputs.end() - 1, {rows.name, {type, RandInt{0, shape_[0]}}});
    if (random_.chance(0.15)) {
      step("index_fill_.int_Scalar", {target.ref, int64_t{0}, rows, int64_t{7}});
      return;
    }
    const Ref source = random_.chance(0.6) ? target.ref : another_than(target).ref;
    Ref values = step("index.Tensor", {source, Args{rows}});
    if (random_.chance(0.8)) values = step("mul.Tensor", {values, factor()});
    if (random_.chance(0.2)) {
      step("index_add_", {target.ref, int64_t{0}, rows, values});
    } else {
      step("index_put_", {target.ref, Args{rows}, values, random_.chance(0.3)});
    }
  }

  void write(const Whole& target) {
    const Lens lens = random_.chance(0.25) ? Lens{} : any_lens();
    const bool by_number = random_.chance(0.45);
    const Ref place = through(lens, by_number ? whole_or_part(target) : target.ref);
    if (by_number) {
      switch (random_.between(0, 5)) {
        case 0: step("fill_.Scalar", {place, int64_t{7}}); break;
        case 1: step("neg_", {place}); break;
        case 2: step("add_.Tensor", {place, factor()}); break;
        default: step("mul_.Tensor", {place, factor()});
      }
      return;
    }
    const Whole source = another_than(target);
    Ref read = through(lens, source.ref);
    // Eager PyTorch leaves a write undefined if it overlaps its own source.
    if (source.block == target.block) read = step("clone", {read});
    step(random_.pick(std::array{"copy_", "copy_", "copy_", "add_.Tensor", "sub_.Tensor"}),
         {place, read});
    // What was read must not change with a later write to its source.
    if (random_.chance(0.4)) write(source);
  }

  /// Half of these equal an operand, and must still not share its memory.
  Whole compute() {
    const Whole first = any_whole();
    const Ref& x = first.ref;
    const auto made = [&](std::string_view op, Args args) {
      return Whole{step(op, std::move(args)), blocks_++};
    };
    switch (random_.between(0, 11)) {
      case 0: return made("clone", {x});
      case 1: return made("mul.Tensor", {x, step("ones_like", {x})});
      case 2: return made("sub.Tensor", {x, step("zeros_like", {x})});
      case 3: return made("add.Tensor", {x, int64_t{0}});
      case 4: return made("cat", {Args{x}});
      case 5: return made("slice_scatter", {another_than(first).ref, x});
      case 6: return made("neg", {x});
      case 7: return made("flip", {x, int_list({0})});
      case 8: return made("mul.Tensor", {x, factor()});
      default: return made("add.Tensor", {x, another_than(first).ref});
    }
  }

  Whole alias() {
    const Whole of = any_whole();
    if (random_.chance(0.5)) return {step("view", {of.ref, int_list(shape_)}), of.block};
    return {step(random_.chance(0.5) ? "alias" : "detach", {of.ref}), of.block};
  }

  void add_outputs() {
    for (int64_t left = random_.between(1, 3); left > 0; --left) {
      const Whole whole = random_.chance(0.3) ? compute() : any_whole();
      const Lens lens = any_lens();
      const Ref seen = through(lens, whole_or_part(whole));
      if (std::ranges::count(case_.outputs, seen) == 0) case_.outputs.push_back(seen);
    }
  }

  /// A later call shows what an earlier one has left behind: in memory, or in compiled code.
  void add_calls() {
    if (const Input* gain = find_input(case_, "gain")) {
      for (const double value : {2.5, -0.75}) {
        case_.later_calls.push_back({*gain});
        case_.later_calls.back()[0].spec = number(value);
      }
    } else if (case_.inputs.back().spec.constant || random_.chance(0.1)) {
      case_.later_calls.emplace_back();
    }
  }

  Random random_;
  Case case_;
  Shape shape_;
  Dtype dtype_ = Dtype::float32;
  /// The inputs come first.
  std::vector<Whole> wholes_;
  size_t arguments_ = 0, blocks_ = 0;
};

}  // namespace

Subject views_and_writes() {
  Subject subject{"chain:views_and_writes", Subject::Kind::chain, "views_and_writes"};
  for (const std::string_view op : pieces(kOperators)) subject.ops.push_back(full_name(op));
  subject.edges = {0};
  subject.writes = true;
  subject.random_program = [](uint64_t seed) { return AliasingProgram(seed).make(); };
  return subject;
}

}  // namespace opcliff::catalog
