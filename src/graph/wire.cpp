#include "graph/wire.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "graph/calls.h"
#include "graph/forward_text.h"
#include "graph/libraries.h"
#include "graph/regions.h"
#include "graph/sweep.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/overloaded.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

Json encode(const Arg& arg);

/// `room` is for the keys that will be added: an object that outgrows it copies all its values.
Json tagged(const std::string& tag, Json value, size_t room = 1) {
  Json object = Json::object();
  object.get_ref<Json::object_t&>().reserve(room);
  object[tag] = std::move(value);
  return object;
}

Json encode(const Args& args) {
  Json list = Json::array();
  for (const Arg& arg : args) list.push_back(encode(arg));
  return list;
}

Json encode(const Kwargs& kwargs) {
  Json object = Json::object();
  for (const NamedArg& kwarg : kwargs) object[kwarg.name] = encode(kwarg.value);
  return object;
}

Json encode(const Construct& object) {
  return {{"path", object.path}, {"args", encode(object.args)}, {"kwargs", encode(object.kwargs)}};
}

Json encode(const Ref& ref) { return Json::array({ref.name, ref.index}); }

Json encode(const Arg& arg) {
  return std::visit(
      Overloaded{[](None) { return Json(); }, [](bool truth) { return Json(truth); },
                 [](int64_t integer) { return Json(integer); },
                 [](double real) {
                   return std::isfinite(real) ? Json(real) : tagged("float", json_number(real));
                 },
                 [](std::complex<double> z) {
                   return tagged("complex",
                                 Json::array({json_number(z.real()), json_number(z.imag())}));
                 },
                 [](const std::string& text) { return Json(text); },
                 [](Dtype dtype) { return tagged("dtype", name(dtype)); },
                 [](const Symbol& symbol) { return tagged(symbol.kind, symbol.name); },
                 [](const Ref& ref) { return tagged("ref", encode(ref)); },
                 [](const Args& list) { return encode(list); },
                 [](const Tuple& tuple) { return tagged("tuple", encode(tuple.items)); },
                 [](const Dict& dict) { return tagged("dict", encode(dict.items)); },
                 [](const Construct& object) { return tagged("construct", encode(object)); }},
      arg.value);
}

/// The JSON library would cast any float, in range or not.
Json integers_only(const Json& value) {
  if (value.is_number_float()) throw Error("a worker sent " + dump(value) + " for a whole number");
  if (value.is_array()) std::ranges::for_each(value, integers_only);
  return value;
}

Dtype dtype_from_wire(const Json& text) {
  const auto dtype = parse_dtype(text.get<std::string>());
  if (!dtype) throw Error("opcliff does not handle the dtype " + text.get<std::string>());
  return *dtype;
}

Arg decode(const Json& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<int64_t>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  if (value.is_array()) {
    Args list;
    for (const Json& item : value) list.push_back(decode(item));
    return list;
  }
  if (value.empty()) return None{};
  const std::string& tag = value.begin().key();
  const Json& inner = value.begin().value();
  if (tag == "ref") return ref_from_wire(inner);
  if (tag == "tuple" && inner.is_array()) return Tuple{*decode(inner).get<Args>()};
  if (tag == "float") return number_from(inner);
  if (tag == "complex") return std::complex(number_from(inner.at(0)), number_from(inner.at(1)));
  if (tag == "dtype") return dtype_from_wire(inner);
  return Symbol{tag, inner.get<std::string>()};
}

/// [shape, strides, offset] for each shape that the input takes.
Json strides_by_sample(const Input& input, int samples) {
  Json list = Json::array();
  TensorSpec spec = input.spec;
  for (int sample = 0; sample < samples; ++sample) {
    spec.type.shape = shape_at(input, sample);
    if (const auto strides = strides_of(spec)) {
      list.push_back(Json::array({strides->shape, strides->steps, strides->offset}));
    }
  }
  return list;
}

std::string exact_text(const Scalar& value) { return scalar_text(value, Dtype::float64); }

std::string recipe_text(const TensorSpec& spec) {
  std::string text = std::visit(
      Overloaded{
          [](const Normal& normal) { return fmt::format("{} {}", normal.mean, normal.deviation); },
          [](const Uniform& range) { return fmt::format("{} {}", range.low, range.high); },
          [](const RandInt& range) { return fmt::format("{} {}", range.low, range.high); },
          [](const Bernoulli& coin) { return fmt::format("{}", coin.p); },
          [](const Arange&) { return std::string(); }, [](const Masked&) { return std::string(); },
          [](const Full& full) { return exact_text(full.value); },
          [](const Given& given) { return digest(given.values.bytes()); }},
      spec.fill);
  for (const Scalar& value : spec.sprinkle) text += "," + exact_text(value);
  return fmt::format("|{} {} {}", type_text(spec.type), spec.fill.index(), text);
}

Json encode_steps(const std::vector<Step>& steps) {
  Json list = Json::array();
  for (const Step& step : steps) {
    Json entry = tagged("name", step.name, 5);
    entry[step.module ? "module" : "op"] = step.module ? encode(*step.module) : Json(step.op);
    if (step.kernel) entry["kernel"] = true;
    entry["args"] = encode(step.args);
    entry["kwargs"] = encode(step.kwargs);
    for (const Body& body : step.bodies) {
      entry["bodies"].push_back({{"parameters", body.parameters},
                                 {"steps", encode_steps(body.steps)},
                                 {"outputs", encode(body.outputs)}});
    }
    list.push_back(std::move(entry));
  }
  return list;
}

Json encode_input(const Case& c, const Input& input) {
  Json entry = tagged("name", input.name);
  if (input.spec.constant) entry["constant"] = true;
  if (input.spec.layout == Layout::channels_last) entry["channels_last"] = true;
  if (const auto strides = strides_of(input.spec)) {
    entry["strided"] = strides_by_sample(input, samples_of(c));
    if (may_overlap(*strides)) entry["overlaps_itself"] = true;
  }
  for (const auto& [axis, sizes] : input.sweep) entry["sweep"][std::to_string(axis)] = sizes;
  for (const auto& [axis, most] : axes_that_vary(c, input)) entry["varies"].push_back(axis);
  if (!input.storage.empty()) entry["storage"] = input.storage;
  if (input.number) entry["number"] = true;
  if (input.differentiated) entry["differentiated"] = true;
  return entry;
}

/// The first call as a Python function, also of a case that is unrolled.
std::string source_of_first_call(Case c) {
  const auto is_added = [](const auto& each) { return each.name.find('@') != std::string::npos; };
  std::erase_if(c.inputs, is_added);
  std::erase_if(c.steps, is_added);
  std::erase_if(c.outputs, is_added);
  return fmt::format("def forward({}):\n{}\n", forward_parameters(c), forward_lines(c, "    "));
}

}  // namespace

Json to_wire(const Case& c) {
  Json inputs = Json::array();
  for (const Input& input : c.inputs) inputs.push_back(encode_input(c, input));
  for (const Input& input : later_inputs(c)) inputs.push_back(encode_input(c, input));
  Json wire = tagged("inputs", std::move(inputs), 4);
  wire["steps"] = encode_steps(c.steps);
  for (const Ref& ref : c.outputs) wire["outputs"].push_back(encode(ref));
  if (!c.later_calls.empty()) wire["calls"] = calls_of(c);
  if (c.autocast) wire["autocast"] = name(*c.autocast);
  if (const auto imports = imports_of(c); !imports.empty()) wire["imports"] = imports;
  if (has_regions(c)) wire["source"] = source_of_first_call(c);
  return wire;
}

Arg arg_from_wire(const Json& arg) { return decode(arg); }

Ref ref_from_wire(const Json& ref) { return {ref.at(0), integers_only(ref.at(1))}; }

std::string wire_text(const Case& c) { return dump(to_wire(c)); }

Step step_from_wire(const Json& step) {
  Step result{step.at("name"), step.value("op", "")};
  for (const Json& arg : step.at("args")) result.args.push_back(decode(arg));
  if (step.contains("function")) result.module = Construct{step["function"]};
  for (const auto& [name, value] : step.at("kwargs").items()) {
    result.kwargs.push_back({name, decode(value)});
  }
  for (const Json& each : step.value("bodies", Json::array())) {
    Body& body = result.bodies.emplace_back(Body{each.at("parameters")});
    for (const Json& inner : each.at("steps")) body.steps.push_back(step_from_wire(inner));
    for (const Json& output : each.at("outputs")) body.outputs.push_back(decode(output));
  }
  return result;
}

Json to_wire(const TensorType& type) { return Json::array({name(type.dtype), type.shape}); }

TensorType type_from_wire(const Json& type) {
  return {dtype_from_wire(type.at(0)), integers_only(type.at(1))};
}

std::string content_hash(const Case& c) {
  std::string text = dump(to_wire(c));
  const auto add = [&](const Input& input) {
    text += recipe_text(input.spec) + " " + (input.stream.empty() ? input.name : input.stream);
  };
  std::ranges::for_each(c.inputs, add);
  std::ranges::for_each(later_inputs(c), add);
  if (c.backward) text += fmt::format("|{} {}", name(c.backward->upstream), c.backward->chosen);
  if (c.compare_strides) text += "|strides";
  if (c.original) text += dump(encode_steps(c.original->steps));
  return digest(text);
}

}  // namespace opcliff
