#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <numbers>

#include "graph/sweep.h"
#include "suite/limits.h"
#include "suite/read.h"
#include "support/error.h"
#include "support/text.h"
#include "tensor/npy.h"
#include "tensor/strides.h"

namespace opcliff::suite {
namespace {

void check_shape(Node where, const Shape& shape) {
  if (std::ssize(shape) > kMaxRank) {
    where.fail("rank " + std::to_string(shape.size()) + " is above the limit of " +
               with_commas(kMaxRank));
  }
  Shape nonzero = shape;
  std::erase(nonzero, 0);
  if (numel(shape) > kMaxElements || numel(nonzero) == INT64_MAX) {
    where.fail("the shape " + shape_text(shape) + " is above the limit of " +
               plural(kMaxElements, "element"));
  }
}

Shape read_shape(const Scope& scope, Node node) {
  const std::vector<Node> sizes = read_list(node, "a shape");
  Shape shape;
  shape.reserve(sizes.size());
  for (const Node size : sizes) {
    shape.push_back(scope.integer(size, "a size"));
    if (shape.back() < 0)
      size.fail("a size must be 0 or more, not " + std::to_string(shape.back()));
  }
  check_shape(node, shape);
  return shape;
}

/// Python's spelling of a float or complex number: "nan", "-inf", "2j", "(1+2j)".
std::optional<std::complex<double>> parse_number(std::string text) {
  std::erase(text, ' ');
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);
  char* end = nullptr;
  const double first = std::strtod(text.c_str(), &end);
  if (end == text.c_str()) return std::nullopt;
  const std::string_view rest =
      std::string_view(text).substr(static_cast<size_t>(end - text.c_str()));
  if (rest.empty()) return std::complex<double>(first, 0);
  if (rest == "j") return std::complex<double>(0, first);
  if (rest.find_first_of("+-") != 0) return std::nullopt;
  const double second = std::strtod(end, &end);
  if (std::string_view(end) != "j") return std::nullopt;
  return std::complex<double>(first, second);
}

Kind spelled_kind(Node node) { return node.is(Kind::text) ? plain_kind(node.text()) : node.kind(); }

std::complex<double> read_number(Node node) {
  const Kind kind = spelled_kind(node);
  if (kind == Kind::integer || kind == Kind::real) return plain_real(node.text());
  if (node.is(Kind::boolean)) return plain_truth(node.text()) ? 1 : 0;
  if (const auto value = parse_number(std::string(node.text()))) return *value;
  node.fail("an element must be a number, not " + node.describe() +
            (node.is(Kind::list) ? "; write the values flat, in row-major order" : ""));
}

[[noreturn]] void misfit(Node node, Dtype dtype, const std::string& reason) {
  node.fail(node.describe() + " does not fit " + std::string(name(dtype)) + ", which " + reason);
}

double checked_part(Node node, double value, Dtype dtype) {
  if (std::isfinite(value) && !std::isfinite(round_to(dtype, value))) {
    misfit(node, dtype, "overflows there; write .inf for infinity");
  }
  return value;
}

double real_element(Node node, Dtype dtype) {
  const std::complex<double> value = read_number(node);
  if (value.imag() != 0) misfit(node, real_dtype(dtype), "is real");
  return checked_part(node, value.real(), dtype);
}

std::complex<double> complex_element(Node node, Dtype dtype) {
  if (!node.is(Kind::list)) {
    const std::complex<double> value = read_number(node);
    return {checked_part(node, value.real(), dtype), checked_part(node, value.imag(), dtype)};
  }
  const std::vector<Node> parts = node.items();
  if (parts.size() != 2) node.fail("a complex element must be [re, im] or like \"1+2j\"");
  return {real_element(parts[0], dtype), real_element(parts[1], dtype)};
}

std::string range_text(Dtype dtype) {
  const std::string top =
      dtype == Dtype::uint64 ? std::to_string(UINT64_MAX) : std::to_string(highest_integer(dtype));
  return "holds whole numbers from " + std::to_string(lowest_integer(dtype)) + " to " + top;
}

/// A uint64 above the largest int64 is given by its bits.
int64_t integer_element(Node node, Dtype dtype) {
  std::optional<int64_t> value;
  if (spelled_kind(node) == Kind::integer) {
    const std::optional<uint64_t> bits = plain_unsigned(node.text());
    if (dtype == Dtype::uint64 && bits) return static_cast<int64_t>(*bits);
    value = plain_integer(node.text());
  } else {
    const std::complex<double> number = read_number(node);
    // Past 2^53, a float may not be the integer that its digits spell.
    if (number == std::trunc(number.real()) && std::fabs(number.real()) <= 0x1p53) {
      value = static_cast<int64_t>(number.real());
    }
  }
  if (!value || *value < lowest_integer(dtype) || *value > highest_integer(dtype)) {
    misfit(node, dtype, range_text(dtype));
  }
  return *value;
}

Scalar read_element(Node node, Dtype dtype) {
  if (is_complex(dtype)) return complex_element(node, dtype);
  if (is_float(dtype)) return real_element(node, dtype);
  const int64_t value = integer_element(node, dtype);
  return dtype == Dtype::boolean ? Scalar(value != 0) : Scalar(value);
}

/// The scalars of nested lists; with `pairs`, the innermost lists.
void flatten(Node node, bool pairs, std::vector<Node>& elements) {
  const std::vector<Node> items = node.items();
  if (!node.is(Kind::list) || (pairs && !items.empty() && items[0].is_scalar())) {
    return elements.push_back(node);
  }
  for (const Node item : items) flatten(item, pairs, elements);
}

std::vector<Node> nested_elements(Node node, const TensorType& type) {
  std::vector<Node> elements;
  flatten(node, false, elements);
  if (is_complex(type.dtype) && std::ssize(elements) == 2 * numel(type.shape)) {
    elements.clear();
    flatten(node, true, elements);
  }
  return elements;
}

Tensor read_literals(Context& context, Node node, const TensorType& type, bool nested) {
  const auto known = context.tensor_literals.find(node.identity());
  if (known != context.tensor_literals.end() && known->second.type() == type) return known->second;

  const std::vector<Node> elements =
      nested ? nested_elements(node, type) : read_list(node, "\"values\"");
  if (std::ssize(elements) != numel(type.shape)) {
    const bool flat = nested || elements.empty() || elements[0].is_scalar();
    node.fail("the shape " + shape_text(type.shape) + " needs " +
              plural(numel(type.shape), "value") + ", not " + with_commas(std::ssize(elements)) +
              (flat ? "" : "; write them flat, in row-major order"));
  }
  Tensor tensor(type.dtype, type.shape);
  if (known != context.tensor_literals.end()) context.count_bytes(node, tensor.bytes().size());
  int64_t position = 0;
  for (const Node element : elements) tensor.set(position++, read_element(element, type.dtype));
  constexpr int64_t kWorthSharing = 32;
  if (position >= kWorthSharing) context.tensor_literals.insert_or_assign(node.identity(), tensor);
  return tensor;
}

Tensor read_tensor_file(Context& context, Node node) {
  const fs::path path = fs::path(node.file()).parent_path() / read_text(node, "\"file\"");
  const auto known = context.tensor_files.find(resolved_path(path));
  if (known != context.tensor_files.end()) return known->second;
  try {
    context.suite.files.push_back(path);
    return context.tensor_files.emplace(resolved_path(path), read_npy(path)).first->second;
  } catch (const Error& error) {
    node.fail(error.what());
  }
}

/// Reads one tensor node.
class TensorReader {
 public:
  TensorReader(const Scope& scope, Node node) : scope_(scope), fields_(tensor_fields(scope, node)) {
    if (const auto type = fields_.get("type")) {
      type_ = read_choice(*type, "type of tensor", {"tensor", "scalar_tensor", "const_tensor"});
    }
  }

  Input read() {
    if (const auto file = fields_.get("file")) {
      read_file_fill(*file);
    } else {
      read_type();
      read_fill();
    }
    read_sprinkle();
    read_layout();
    read_strides();
    if (const auto flag = fields_.get("requires_grad")) read_flag(*flag, "\"requires_grad\"");
    const auto constant = fields_.get("constant");
    spec_.constant = constant ? read_flag(*constant, "\"constant\"") : type_ != "tensor";
    const auto stream = fields_.get("stream");
    Sweep sweep = read_sweep();
    std::string storage = read_storage();
    return {.spec = std::move(spec_),
            .stream = stream ? read_text(*stream, "\"stream\"") : "",
            .sweep = std::move(sweep),
            .storage = std::move(storage)};
  }

 private:
  Dtype dtype() const { return spec_.type.dtype; }

  void read_type() {
    const std::optional<Dtype> declared = declared_dtype(fields_);
    spec_.type.dtype = declared ? *declared : read_dtype(fields_.need("dtype"));
    if (type_ != "scalar_tensor") {
      spec_.type.shape = read_shape(scope_, fields_.need("shape"));
    } else if (fields_.get("shape")) {
      scope_.object(fields_.key("shape"),
                    "\"shape\" has no effect on a scalar_tensor; use type: const_tensor");
    }
  }

  void read_file_fill(Node file) {
    allow_only({"file"}, "beside \"file\"");
    const Tensor tensor = read_tensor_file(scope_.context(), file);
    check_shape(file, tensor.shape());
    const std::string holds = file.describe() + " holds " + type_text(tensor.type());
    const auto shape = fields_.get("shape");
    if (shape && read_shape(scope_, *shape) != tensor.shape()) {
      shape->fail(holds + "; correct the shape, or leave it out");
    }
    const Dtype wanted = declared_dtype(fields_).value_or(tensor.dtype());
    if (npy_dtype(wanted) != tensor.dtype()) {
      fields_.need(fields_.get("dtype") ? "dtype" : "kind")
          .fail(holds + "; correct the dtype, or leave it out");
    }
    auto& converted = scope_.context().converted_tensors;
    const std::pair<const void*, Dtype> key(tensor.memory().get(), wanted);
    if (!converted.contains(key)) converted.emplace(key, tensor.to(wanted));
    spec_.type = converted.at(key).type();
    spec_.fill = Given{converted.at(key)};
  }

  void read_fill() {
    const auto init = fields_.get("init");
    const auto value = fields_.get("value");
    if (const auto values = fields_.get("values")) {
      allow_only({"values"}, "beside \"values\"");
      spec_.fill = Given{read_literals(scope_.context(), *values, spec_.type, false)};
    } else if (value && type_ != "tensor" && !(init && init->text() == "full")) {
      allow_only({"value"}, "beside \"value\"");
      spec_.fill = Given{read_literals(scope_.context(), *value, spec_.type, true)};
    } else if (init) {
      const std::string method = read_choice(*init, "init",
                                             {"normal", "uniform", "randint", "bernoulli", "zeros",
                                              "ones", "arange", "full", "masked"});
      if (method == "masked" && !is_float(dtype()))
        init->fail("init: masked needs a float dtype, not " + std::string(name(dtype())));
      if (is_one_of(method, {"normal", "uniform"}) && !is_inexact(dtype())) {
        init->fail("init: " + method + " needs a float or complex dtype, not " +
                   std::string(name(dtype())) + "; use init: randint");
      }
      spec_.fill = read_init(method);
    } else {
      spec_.fill = read_init(is_inexact(dtype()) ? "normal"
                                                 : (is_integer(dtype()) ? "randint" : "bernoulli"));
    }
  }

  Fill read_init(const std::string& method) const {
    const std::string reason =
        fields_.get("init") ? "with init: " + method : "with the default init, " + method;
    if (method == "normal") {
      allow_only({"init", "mean", "std"}, reason);
      return read_normal();
    }
    if (method == "uniform" || method == "randint") {
      allow_only({"init", "low", "high"}, reason);
      return method == "uniform" ? Fill(read_uniform()) : Fill(read_randint());
    }
    if (method == "bernoulli") {
      allow_only({"init", "p"}, reason);
      const auto p = fields_.get("p");
      return p ? Bernoulli{scope_.probability(*p, "\"p\"")} : Bernoulli{};
    }
    if (method == "full") {
      allow_only({"init", "value"}, reason);
      return Full{read_element(fields_.need("value"), dtype())};
    }
    allow_only({"init"}, reason);
    if (method == "arange") return Arange{};
    if (method == "masked") return Masked{};
    return Full{int64_t{method == "ones" ? 1 : 0}};
  }

  /// Reports each key that describes values, such as `mean`, but is not among `used`.
  void allow_only(Words used, const std::string& reason) const {
    for (const std::string_view key :
         {"values", "init", "value", "low", "high", "mean", "std", "p"}) {
      if (is_one_of(key, used) || !fields_.get(key)) continue;
      const std::string hint =
          is_one_of("init", used) ? "use init: " + init_for(key) : "remove one of them";
      scope_.object(fields_.key(key), in_quotes(key) + " has no effect " + reason + "; " + hint);
    }
  }

  std::string init_for(std::string_view key) const {
    if (key == "low" || key == "high") return is_inexact(dtype()) ? "uniform" : "randint";
    if (key == "mean" || key == "std") return "normal";
    return key == "p" ? "bernoulli" : "full";
  }

  double real_or(std::string_view key, double otherwise) const {
    const auto node = fields_.get(key);
    return node ? scope_.real(*node, in_quotes(key)) : otherwise;
  }

  Normal read_normal() const {
    Normal normal{real_or("mean", Normal{}.mean), real_or("std", Normal{}.deviation)};
    if (normal.deviation < 0) fields_.need("std").fail("\"std\" must be 0 or more");
    if (is_complex(dtype()) && scope_.dialect() == Dialect::opdiff) {
      // In opdiff, `std` is that of the real and of the imaginary part. In torch.randn, it is that
      // of the whole number, which is sqrt(2) times as large.
      normal.deviation *= std::numbers::sqrt2;
      if (normal.mean != 0) {
        scope_.object(fields_.key("mean"),
                      "\"mean\" moves only the real part; use init: uniform to move both");
      }
    }
    return normal;
  }

  Node bound() const { return fields_.key(fields_.get("high") ? "high" : "low"); }

  Uniform read_uniform() const {
    const Uniform range{real_or("low", Uniform{}.low), real_or("high", Uniform{}.high)};
    if (range.low > range.high) {
      bound().fail("\"low\" is " + float_text(range.low) + ", which is above \"high\", " +
                   float_text(range.high));
    }
    return range;
  }

  RandInt read_randint() const {
    RandInt range;
    if (const auto low = fields_.get("low")) range.low = whole_number(scope_, *low, "\"low\"");
    if (const auto high = fields_.get("high")) {
      range.high = whole_number(scope_, *high, "\"high\"");
    } else if (dtype() == Dtype::boolean) {
      range.high = 2;
    }
    const std::string text =
        "randint from " + std::to_string(range.low) + " to below " + std::to_string(range.high);
    if (range.low >= range.high) bound().fail(text + " is empty; raise \"high\"");
    if (!is_inexact(dtype()) &&
        (range.low < lowest_integer(dtype()) || range.high - 1 > highest_integer(dtype()))) {
      bound().fail(text + " does not fit " + std::string(name(dtype())) + ", which " +
                   range_text(dtype()));
    }
    return range;
  }

  void read_sprinkle() {
    const auto node = fields_.get("sprinkle");
    if (!node) return;
    for (const Node item : read_list(*node, "\"sprinkle\"")) {
      spec_.sprinkle.push_back(read_element(item, dtype()));
    }
    scope_.context().count_bytes(*node, spec_.sprinkle.size() * sizeof(Scalar));
  }

  /// Reads `sweep`, the input's shapes in later samples. An axis at which any of them differs is
  /// symbolic.
  Sweep read_sweep() const {
    const auto node = fields_.get("sweep");
    if (!node) return {};
    if (spec_.constant) node->fail("a weight has one shape, so it cannot have a \"sweep\"");
    std::vector<Shape> later;
    for (const Node item : read_list(*node, "\"sweep\"")) {
      later.push_back(read_shape(scope_, item));
      if (later.back().size() != spec_.type.shape.size()) {
        item.fail("a shape of a sweep must have the rank of " + shape_text(spec_.type.shape));
      }
    }
    scope_.context().count_bytes(*node, later.size() * spec_.type.shape.size() * sizeof(int64_t));
    Input swept{.spec = {spec_.type}};
    set_sweep(swept, later);
    return swept.sweep;
  }

  std::string read_storage() const {
    const auto node = fields_.get("storage");
    if (!node) return {};
    if (spec_.constant)
      node->fail("a weight has memory of its own; to share it, take a view of it in a step");
    std::string label = read_text(*node, "\"storage\"");
    if (!is_identifier(label)) node->fail("name a storage with letters, digits and _");
    return label;
  }

  void read_layout() {
    const auto node = fields_.get("layout");
    if (!node || read_choice(*node, "layout", {"contiguous", "channels_last"}) == "contiguous")
      return;
    const size_t rank = spec_.type.shape.size();
    if (rank != 4 && rank != 5) {
      node->fail("channels_last needs rank 4 or 5, and the shape is " +
                 shape_text(spec_.type.shape));
    }
    spec_.layout = Layout::channels_last;
  }

  void read_strides() {
    const auto node = fields_.get("strides");
    const auto offset = fields_.get("offset");
    if (!node && !offset) return;
    if (fields_.get("layout"))
      (node ? node : offset)->fail(R"(give "strides" and "offset", or "layout", and not both)");
    const auto count = [&](Node item, std::string_view what) {
      const int64_t value = scope_.integer(item, what);
      if (value < 0 || value > int64_t{1} << 40U)
        item.fail(std::string(what) + " must be from 0 to 2^40, not " + std::to_string(value));
      return value;
    };
    Strides strides{spec_.type.shape, {}, offset ? count(*offset, "an offset") : 0};
    if (!node) strides.steps = row_major_steps(strides.shape);
    for (const Node item : node ? read_list(*node, "\"strides\"") : std::vector<Node>())
      strides.steps.push_back(count(item, "a stride"));
    if (node && strides.steps.size() != strides.shape.size())
      node->fail("there must be one stride for each axis of " + shape_text(strides.shape));
    spec_.layout = Layout::strided;
    spec_.strides = std::move(strides);
  }

  const Scope& scope_;
  Fields fields_;
  std::string type_ = "tensor";
  TensorSpec spec_;
};

}  // namespace

Fields tensor_fields(const Scope& scope, Node node) {
  return {scope, node, "a tensor", {"type",   "shape",   "dtype",  "kind",     "init",
                                    "low",    "high",    "mean",   "std",      "p",
                                    "value",  "values",  "file",   "sprinkle", "stream",
                                    "layout", "strides", "offset", "constant", "requires_grad",
                                    "sweep",  "storage"}};
}

std::optional<Dtype> declared_dtype(const Fields& fields) {
  std::optional<Dtype> dtype;
  if (const auto node = fields.get("kind")) {
    const std::string kind = read_choice(*node, "kind", {"float", "int", "bool"});
    dtype = kind == "float" ? Dtype::float32 : (kind == "int" ? Dtype::int64 : Dtype::boolean);
  }
  if (const auto node = fields.get("dtype")) dtype = read_dtype(*node);
  return dtype;
}

int64_t whole_number(const Scope& scope, Node node, std::string_view what) {
  const double value = scope.real(node, what);
  if (value == std::trunc(value)) return scope.integer(node, what);
  scope.object(node, std::string(what) + " must be a whole number; write " +
                         std::to_string(to_integer(value)));
  return to_integer(value);
}

Input read_tensor(const Scope& scope, Node node) { return TensorReader(scope, node).read(); }

}  // namespace opcliff::suite
