#include "report/repro_values.h"

#include <fmt/format.h>

#include <cmath>

#include "graph/python_text.h"
#include "support/overloaded.h"
#include "support/text.h"
#include "tensor/periodic.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

std::string nested(const Tensor& values, size_t axis, int64_t& position) {
  if (axis == values.shape().size()) return python_scalar(values.at(position++), values.dtype());
  std::vector<std::string> items;
  for (int64_t i = 0; i < values.shape()[axis]; ++i)
    items.push_back(nested(values, axis + 1, position));
  return "[" + join(items, ", ") + "]";
}

/// Empty if no expression has the recipe's distribution.
std::string drawn(const TensorSpec& spec, const std::string& dtype) {
  const std::string shape = python_arg(int_list(spec.type.shape));
  const auto scaled = [](std::string text, double scale, double shift) {
    if (scale != 1) text += " * " + fmt::format("{:.9g}", scale);
    return shift == 0 ? text
                      : text + fmt::format(" {} {:.9g}", shift < 0 ? '-' : '+', std::fabs(shift));
  };
  return std::visit(
      Overloaded{
          [&](const Normal& n) {
            return scaled(fmt::format("torch.randn({}{})", shape, dtype), n.deviation, n.mean);
          },
          [&](const Uniform& u) {
            return scaled(fmt::format("torch.rand({}{})", shape, dtype), u.high - u.low, u.low);
          },
          [&](const RandInt& r) {
            return fmt::format("torch.randint({}, {}, {}).to(torch.{})", r.low, r.high, shape,
                               name(spec.type.dtype));
          },
          [&](const Bernoulli& b) {
            return fmt::format("(torch.rand({}) < {}).to(torch.{})", shape, b.p,
                               name(spec.type.dtype));
          },
          [&](const Arange&) {
            return fmt::format("torch.arange({}).to(torch.{}).view({})", numel(spec.type.shape),
                               name(spec.type.dtype), shape);
          },
          [&](const Masked&) {
            return fmt::format("torch.randn({}{}).index_fill(-1, torch.arange({}), -torch.inf)",
                               shape, dtype, Masked::hidden(spec.type.shape.back()));
          },
          [&](const Full& full) {
            return fmt::format("torch.full({}, {}, dtype=torch.{})", shape,
                               python_scalar(full.value, Dtype::float64), name(spec.type.dtype));
          },
          [](const Given&) { return std::string(); }},
      spec.fill);
}

}  // namespace

std::string ValueWriter::values_of(const Input& input) {
  const TensorSpec& spec = input.spec;
  const Dtype dtype = spec.type.dtype;
  const std::string keyword =
      dtype == Dtype::float32 ? "" : fmt::format(", dtype=torch.{}", name(dtype));
  const int64_t count = numel(spec.type.shape);
  if (count == 0)
    return fmt::format("torch.zeros({}{})", python_arg(int_list(spec.type.shape)), keyword);
  if (count <= kMostScriptLiterals) {
    int64_t position = 0;
    return fmt::format("torch.tensor({}{})", nested(input_values(input, seed_), 0, position),
                       keyword);
  }
  const bool random =
      spec.fill.index() < Fill(Arange{}).index() || std::holds_alternative<Masked>(spec.fill);
  if (std::string text = drawn(spec, keyword);
      !text.empty() && spec.sprinkle.empty() && !(random && exact_)) {
    seeded_ = seeded_ || random;
    return text;
  }
  const std::string file = "repro_" + replace_all(input.name, "@", "-") + ".npy";
  files_.emplace(file, input_values(input, seed_));
  return fmt::format("torch.from_numpy(np.load(pathlib.Path(__file__).parent / {})){}",
                     python_string(file), dtype == Dtype::bfloat16 ? ".bfloat16()" : "");
}

std::string ValueWriter::narrowing() const {
  const Dtype precision = precision_;
  if (precision == Dtype::float32) return {};
  return std::string(precision == Dtype::float16 ? ".half()" : ".bfloat16()") +
         (takes_float32_ ? ".float()" : "");
}

std::string ValueWriter::expression(const Input& input, bool device) {
  if (input.number) return python_scalar(input_values(input, seed_).at(0), Dtype::float64);
  if (const auto strides = strides_of(input.spec)) {
    Input dense = input;
    dense.spec.layout = Layout::contiguous;
    return fmt::format("strided({}, {}, {})", expression(dense, device),
                       python_arg(int_list(strides->steps)), strides->offset);
  }
  std::string after = input.spec.type.dtype == Dtype::float32 ? narrowing() : "";
  if (device) after += ".to(device)";
  if (input.spec.layout == Layout::channels_last) {
    after += fmt::format(".clone(memory_format=torch.channels_last{})",
                         input.spec.type.shape.size() == 5 ? "_3d" : "");
  }
  if (is_periodic(input.spec)) {
    const std::vector<TensorSpec> parts = periodic_parts(input.spec);
    const std::string block = expression({input.name, parts.front()});
    const std::string last = expression({input.name + "_last", parts.back()});
    return fmt::format("periodic({}, {}, {}){}", block, last,
                       python_arg(int_list(input.spec.type.shape)), after);
  }
  const std::string text = values_of(input);
  return after.empty() || text.ends_with(')') ? text + after : "(" + text + ")" + after;
}

}  // namespace opcliff
