#include "space/facet.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "graph/kernel_step.h"
#include "graph/python_text.h"
#include "space/value_kinds.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

/// Strides for axes of length 2, which `strides_of` fits to any shape. False if a tensor of this
/// rank has no such layout.
bool lay_out(TensorSpec& spec, std::string_view layout) {
  const size_t rank = spec.type.shape.size();
  Strides strides{Shape(rank, 2), row_major_steps(Shape(rank, 2))};
  Shape& steps = strides.steps;
  if (layout == "contiguous" || (layout == "channels_last" && (rank == 4 || rank == 5))) {
    spec.layout = layout == "contiguous" ? Layout::contiguous : Layout::channels_last;
    return true;
  }
  if (layout == "transposed" && rank > 1) {
    std::swap(steps[rank - 1], steps[rank - 2]);
  } else if (layout == "permuted" && rank > 2) {
    std::swap(steps[rank - 2], steps[rank - 3]);
  } else if (layout == "sliced" && rank > 1) {
    // An odd gap also moves every second row off any alignment.
    Shape wider = strides.shape;
    wider.back() += 3;
    steps = row_major_steps(wider);
  } else if (layout == "strided" && rank > 0) {
    for (int64_t& step : steps) step *= 2;
  } else if (layout == "expanded" && rank > 0) {
    steps[0] = 0;
  } else if (layout == "offset") {
    strides.offset = 1;
  } else {
    return false;
  }
  spec.layout = Layout::strided;
  spec.strides = std::move(strides);
  return true;
}

Args numbers_near(const Arg& own) {
  if (const auto* truth = own.get<bool>()) return {!*truth};
  if (const auto* whole = own.get<int64_t>(); whole != nullptr && std::llabs(*whole) < 1 << 30)
    return {*whole + 1, *whole - 1, 2 * *whole, int64_t{0}, int64_t{1}, int64_t{-1}};
  const auto* real = own.get<double>();
  if (real == nullptr || !std::isfinite(*real)) return {};
  if (*real == 0) return {0.1, 0.5};
  // An epsilon shows only where it is not far below the values.
  if (std::fabs(*real) < 1e-3) return {1e-3, 0.1};
  return {*real / 2, *real * 2, 1.0};
}

}  // namespace

size_t Facet::find(std::string_view name) const {
  return static_cast<size_t>(std::ranges::find(options, name, &Option::name) - options.begin());
}

std::string option_in(const Case& c, Facet::Kind kind, const std::string& of) {
  if (kind == Facet::Kind::argument) {
    const auto place = place_of_parameter(c, of);
    if (!place && of == kWeights)
      return kernel_setting(c, kVaried) != nullptr ? "varied" : "initial";
    if (const Arg* chosen = place ? nullptr : kernel_setting(c, of)) return python_arg(*chosen);
    return place && !c.steps[0].args[*place].is<Ref>() ? python_arg(c.steps[0].args[*place]) : "";
  }
  const Input* input = find_input(c, of);
  if (input == nullptr) return {};
  if (kind == Facet::Kind::dtype) return std::string(name(input->spec.type.dtype));
  return std::string(kind == Facet::Kind::layout ? layout_name(input->spec)
                                                 : values_name(input->spec));
}

Case with_option(Case c, const Facet::Option& option) {
  option.apply(c);
  return c;
}

std::string choice_text(const Facet& facet, const Facet::Option& option) {
  constexpr std::array kSuffixes = {".dtype", ".layout", ".values", ""};
  return fmt::format("{}{}={}", facet.of, kSuffixes.at(static_cast<size_t>(facet.kind)),
                     option.name);
}

Facet::Option change_of_input(std::string name, std::string input,
                              std::function<void(TensorSpec&)> change) {
  return {std::move(name), [input = std::move(input), change = std::move(change)](Case& c) {
            for_each_call(c, input, [&](Input& each) { change(each.spec); });
          }};
}

Facet dtype_facet(const Case& example, const Input& input) {
  const Dtype own = input.spec.type.dtype;
  std::vector<Dtype> dtypes = {own};
  // float32 comes first, as its rounding hides the least.
  if (is_float(own))
    dtypes = {Dtype::float32, own, Dtype::float16, Dtype::bfloat16, Dtype::float64};
  if (own == Dtype::int32 || own == Dtype::int64) dtypes = {own, Dtype::int32, Dtype::int64};
  std::vector<std::string> members;
  for (const Input& each : example.inputs) {
    if (each.spec.type.dtype == own) members.push_back(each.name);
  }
  Facet facet{Facet::Kind::dtype, input.name};
  for (const Dtype dtype : dtypes) {
    if (facet.find(name(dtype)) < facet.options.size()) continue;
    const auto retype_one = [dtype](Input& each) {
      each.spec.type.dtype = dtype;
      if (auto* given = std::get_if<Given>(&each.spec.fill))
        given->values = given->values.to(dtype);
    };
    facet.options.push_back({std::string(name(dtype)), [members, retype_one](Case& c) {
                               for (const std::string& member : members)
                                 for_each_call(c, member, retype_one);
                             }});
  }
  return facet;
}

std::vector<std::string> layout_names() {
  return {"contiguous", "transposed", "permuted", "channels_last",
          "sliced",     "strided",    "offset",   "expanded"};
}

Facet layout_facet(const Input& input) {
  Facet facet{Facet::Kind::layout, input.name};
  facet.options.push_back(
      change_of_input(std::string(layout_name(input.spec)), input.name,
                      [layout = input.spec.layout, strides = input.spec.strides](TensorSpec& spec) {
                        const bool fits = layout != Layout::channels_last
                                              ? strides.shape.size() == spec.type.shape.size()
                                              : lay_out(spec, "channels_last");
                        spec.layout = fits ? layout : Layout::contiguous;
                        spec.strides = strides;
                      }));
  for (const std::string& layout : layout_names()) {
    // At another rank, the input may have layouts that it lacks in the example.
    if (facet.find(layout) < facet.options.size()) continue;
    facet.options.push_back(
        change_of_input(layout, input.name, [layout](TensorSpec& spec) { lay_out(spec, layout); }));
  }
  return facet;
}

Facet weights_facet(const std::vector<std::string>& names) {
  const auto keep = [](Case& c) {
    std::erase_if(c.steps[0].module->kwargs,
                  [](const NamedArg& each) { return each.name == kVaried; });
  };
  const auto vary = [listed = Args(names.begin(), names.end())](Case& c) {
    c = with_kernel_setting(std::move(c), kVaried, listed);
  };
  return {Facet::Kind::argument, kWeights, {{"initial", keep}, {"varied", vary}}};
}

Facet configuration_facet(int64_t count) {
  Facet facet{Facet::Kind::argument, kConfiguration};
  for (int64_t number = 1; number <= count; ++number) {
    facet.options.push_back({std::to_string(number), [number](Case& c) {
                               c = with_kernel_setting(std::move(c), kConfiguration, number);
                             }});
  }
  return facet;
}

Facet argument_facet(const Case& example, const std::string& parameter, Args wanted) {
  const size_t place = place_of_parameter(example, parameter).value();
  const Arg& own = example.steps[0].args[place];
  if (wanted.empty()) wanted = numbers_near(own);
  wanted.insert(wanted.begin(), own);
  Facet facet{Facet::Kind::argument, parameter};
  for (Arg& value : wanted) {
    if (own.is<double>() && value.is<int64_t>()) value = static_cast<double>(*value.get<int64_t>());
    if (facet.find(python_arg(value)) < facet.options.size()) continue;
    facet.options.push_back({python_arg(value), [place, value](Case& c) {
                               Arg& given = c.steps[0].args[place];
                               if (!given.is<Ref>()) given = value;
                             }});
  }
  return facet;
}

}  // namespace opcliff
