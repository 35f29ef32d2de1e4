#include <algorithm>
#include <cctype>
#include <cmath>

#include "graph/calls.h"
#include "graph/kernel_step.h"
#include "graph/regions.h"
#include "graph/sweep.h"
#include "suite/limits.h"
#include "suite/plain.h"
#include "suite/suite.h"
#include "support/overloaded.h"
#include "support/text.h"
#include "tensor/npy.h"
#include "tensor/strides.h"

namespace opcliff {
namespace suite {
namespace {

constexpr int64_t kMostLiterals = 256;

using Texts = std::vector<std::string>;

std::string list_text(const Texts& items) { return "[" + join(items, ", ") + "]"; }
std::string map_text(const Texts& entries) { return "{" + join(entries, ", ") + "}"; }

bool needs_no_quotes(std::string_view text) {
  const auto is_letter = [](unsigned char c) {
    return c < 0x80 && (std::isalpha(c) != 0 || c == '_' || c == '$');
  };
  const auto fits = [&](char c) { return is_letter(c) || contains("0123456789.:/=+-", {&c, 1}); };
  return plain_kind(text) == Kind::text && is_letter(text[0]) && !text.ends_with(':') &&
         std::ranges::all_of(text, fits);
}

std::string string_text(std::string_view text) {
  if (needs_no_quotes(text)) return std::string(text);
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || byte == 0x7f) {
      out +=
          c == '\n' ? std::string("\\n") : std::string("\\x") + kHex[byte / 16] + kHex[byte % 16];
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  return out + '"';
}

std::string real_text(double value, Dtype dtype = Dtype::float64) {
  if (std::isnan(value)) return ".nan";
  if (std::isinf(value)) return value > 0 ? ".inf" : "-.inf";
  std::string text = scalar_text(value, dtype);
  // Write 1.0e-05, since other YAML 1.1 readers take 1e-05 for a string.
  if (!contains(text, ".")) text.insert(text.find('e'), ".0");
  return text;
}

std::string complex_text(std::complex<double> value, Dtype dtype) {
  return list_text({real_text(value.real(), dtype), real_text(value.imag(), dtype)});
}

std::string element_text(const Tensor& tensor, int64_t position) {
  const Scalar value = tensor.at(position);
  const Dtype dtype = tensor.dtype();
  if (is_complex(dtype)) return complex_text(to_complex(value), dtype);
  if (is_float(dtype)) return real_text(to_double(value), dtype);
  if (dtype == Dtype::uint64) return std::to_string(static_cast<uint64_t>(to_integer(value)));
  return scalar_text(value, dtype);
}

/// The element that `value` becomes in a tensor of `dtype`.
std::string stored_text(const Scalar& value, Dtype dtype) {
  const Tensor one(dtype, {});
  one.set(0, value);
  return element_text(one, 0);
}

std::string full_text(const Full& full, Dtype dtype) {
  const std::string text = stored_text(full.value, dtype);
  if (text == stored_text(int64_t{0}, dtype)) return "init: zeros";
  return text == stored_text(int64_t{1}, dtype) ? "init: ones" : "init: full, value: " + text;
}

std::string normal_text(const Normal& normal) {
  std::string text = "init: normal";
  if (normal.mean != 0) text += ", mean: " + real_text(normal.mean);
  if (normal.deviation != 1) text += ", std: " + real_text(normal.deviation);
  return text;
}

/// A path to `file` that the loader resolves for a suite in `folder`.
fs::path seen_from(const fs::path& folder, const fs::path& file) {
  std::error_code failure;
  fs::path target = fs::canonical(file, failure);
  if (failure) return file;
  const fs::path base = fs::weakly_canonical(folder, failure);
  const auto shared = std::distance(
      base.begin(), std::mismatch(base.begin(), base.end(), target.begin(), target.end()).first);
  const fs::path relative = target.lexically_relative(base);
  // The loader looks in the working directory first, so a file there could shadow the relative
  // path.
  const bool shadowed = fs::exists(relative, failure) && !fs::equivalent(relative, target, failure);
  return shared > 1 && !shadowed ? relative : target;
}

bool fits_first_version(const Case& c) {
  const auto is_plain = [](const Input& input) {
    const auto strides = strides_of(input.spec);
    return input.storage.empty() && !input.number && !(strides && may_overlap(*strides)) &&
           !std::holds_alternative<Masked>(input.spec.fill);
  };
  return is_one_call(c) && !has_regions(c) && !c.autocast && !c.compare_strides &&
         c.imports.empty() && !tests_a_kernel(c) && std::ranges::all_of(c.inputs, is_plain);
}

class Writer {
 public:
  /// Without a path, no other file is written or looked for.
  explicit Writer(std::optional<fs::path> path, std::vector<fs::path> spared = {})
      : path_(std::move(path)), spared_(std::move(spared)) {}

  std::string text(const std::vector<Case>& cases) {
    // The lowest version that has all that the cases need, so that more releases can read it.
    const int64_t version = std::ranges::all_of(cases, fits_first_version) ? 1 : kFormatVersion;
    std::string text =
        "version: " + std::to_string(version) + (cases.empty() ? "\ntests: []\n" : "\ntests:\n");
    for (const Case& c : cases) text += case_text(c);
    return text;
  }

 private:
  std::string case_text(const Case& c) {
    std::string text = "  - id: " + string_text(c.id) + "\n";
    if (!c.inputs.empty()) text += "    inputs:\n";
    for (const Input& input : c.inputs)
      text += "      " + string_text(input.name) + ": " + input_text(input) + "\n";
    text += c.steps.empty() ? "    graph: []\n" : "    graph:\n";
    for (const Step& step : c.steps) text += "      - " + step_text(step) + "\n";
    Texts outputs;
    for (const Ref& ref : c.outputs) outputs.push_back(ref_text(ref));
    return text + "    outputs: " + list_text(outputs) + "\n" + calling_text(c);
  }

  std::string calling_text(const Case& c) {
    std::string text = c.later_calls.empty() ? "" : "    later_calls:\n";
    for (const std::vector<Input>& call : c.later_calls) {
      Texts entries;
      for (Input input : call) {
        if (input.stream.empty()) input.stream = input.name;
        entries.push_back(string_text(input.name) + ": " + input_text(input));
      }
      text += "      - " + map_text(entries) + "\n";
    }
    if (c.backward) {
      Texts names;
      for (const Input& input : c.inputs) {
        if (input.differentiated) names.push_back(string_text(input.name));
      }
      Texts entries = {"upstream: " + std::string(name(c.backward->upstream))};
      if (c.backward->chosen) entries.insert(entries.begin(), "of: " + list_text(names));
      text += "    grad: " + map_text(entries) + "\n";
    }
    if (c.autocast) text += "    autocast: " + std::string(name(*c.autocast)) + "\n";
    if (c.compare_strides) text += "    compare_strides: true\n";
    Texts imports;
    for (const std::string& each : c.imports) imports.push_back(string_text(saved_path(each)));
    return imports.empty() ? text : text + "    imports: " + list_text(imports) + "\n";
  }

  std::string input_text(const Input& input) {
    const TensorSpec& spec = input.spec;
    if (input.number) return "{number: " + element_text(input_values(input, 0), 0) + "}";
    Texts sizes;
    for (const int64_t size : spec.type.shape) sizes.push_back(std::to_string(size));
    Texts entries = {"type: tensor", "shape: " + list_text(sizes),
                     "dtype: " + std::string(name(spec.type.dtype)), fill_text(input)};
    Texts sprinkle;
    for (const Scalar& value : spec.sprinkle)
      sprinkle.push_back(stored_text(value, spec.type.dtype));
    if (!sprinkle.empty()) entries.push_back("sprinkle: " + list_text(sprinkle));
    if (spec.layout == Layout::channels_last) entries.emplace_back("layout: channels_last");
    if (const auto strides = strides_of(spec)) {
      entries.push_back("strides: " + shape_text(strides->steps));
      if (strides->offset != 0) entries.push_back("offset: " + std::to_string(strides->offset));
    }
    if (!input.storage.empty()) entries.push_back("storage: " + string_text(input.storage));
    if (spec.constant) entries.emplace_back("constant: true");
    Texts later;
    for (size_t i = 0; !input.sweep.empty() && i < input.sweep.begin()->second.size(); ++i) {
      later.push_back(shape_text(shape_at(input, static_cast<int>(i) + 1)));
    }
    if (!later.empty()) entries.push_back("sweep: " + list_text(later));
    if (!input.stream.empty()) entries.push_back("stream: " + string_text(input.stream));
    return map_text(entries);
  }

  std::string fill_text(const Input& input) {
    return std::visit(
        Overloaded{[](const Normal& normal) { return normal_text(normal); },
                   [](const Uniform& range) {
                     return "init: uniform, low: " + real_text(range.low) +
                            ", high: " + real_text(range.high);
                   },
                   [](const RandInt& range) {
                     return "init: randint, low: " + std::to_string(range.low) +
                            ", high: " + std::to_string(range.high);
                   },
                   [](const Bernoulli& coin) { return "init: bernoulli, p: " + real_text(coin.p); },
                   [](const Arange&) { return std::string("init: arange"); },
                   [](const Masked&) { return std::string("init: masked"); },
                   [&](const Full& full) { return full_text(full, input.spec.type.dtype); },
                   [&](const Given& given) { return given_text(given.values, input.name); }},
        input.spec.fill);
  }

  std::string given_text(const Tensor& tensor, const std::string& name) {
    const int64_t count = tensor.numel();
    if (path_ && count > kMostLiterals) {
      const std::string file = path_->stem().string() + "_" + std::to_string(files_++) + "_" +
                               name.substr(0, 64) + ".npy";
      const fs::path beside = path_->parent_path() / file;
      const auto is_it = [&](const fs::path& other) { return is_same_file(other, beside); };
      if (std::ranges::any_of(spared_, is_it)) return given_text(tensor, name);
      write_npy(beside, tensor);
      return "file: " + string_text(file);
    }
    Texts values;
    for (int64_t i = 0; i < count; ++i) values.push_back(element_text(tensor, i));
    return "values: " + list_text(values);
  }

  std::string step_text(const Step& step) const {
    Texts entries = {"name: " + string_text(step.name),
                     step.module
                         ? (step.kernel ? "kernel: " : "module: ") + construct_text(*step.module)
                         : "op: " + string_text(step.op)};
    Texts bodies;
    for (const Body& body : step.bodies) {
      Texts parameters;
      Texts steps;
      for (const std::string& name : body.parameters) parameters.push_back(string_text(name));
      for (const Step& inner : body.steps) steps.push_back(step_text(inner));
      bodies.push_back(map_text({"inputs: " + list_text(parameters), "graph: " + list_text(steps),
                                 "outputs: " + args_text(body.outputs)}));
    }
    if (!bodies.empty()) entries.push_back("bodies: " + list_text(bodies));
    return call_text(std::move(entries), step.args, step.kwargs);
  }

  std::string construct_text(const Construct& construct) const {
    return call_text({"path: " + string_text(saved_path(construct.path))}, construct.args,
                     construct.kwargs);
  }

  std::string saved_path(const std::string& path) const {
    constexpr std::string_view kPrefix = "file:";
    const size_t colons = std::min(path.rfind("::"), path.size());
    if (!path_ || !path.starts_with(kPrefix)) return path;
    const fs::path file = path.substr(kPrefix.size(), colons - kPrefix.size());
    return std::string(kPrefix) + seen_from(fs::absolute(*path_).parent_path(), file).string() +
           path.substr(colons);
  }

  std::string call_text(Texts entries, const Args& args, const Kwargs& kwargs) const {
    if (!args.empty()) entries.push_back("args: " + args_text(args));
    if (!kwargs.empty()) entries.push_back("kwargs: " + kwargs_text(kwargs));
    return map_text(entries);
  }

  std::string args_text(const Args& args) const {
    Texts items;
    for (const Arg& arg : args) items.push_back(arg_text(arg));
    return list_text(items);
  }

  std::string kwargs_text(const Kwargs& kwargs) const {
    Texts entries;
    for (const NamedArg& kwarg : kwargs)
      entries.push_back(string_text(kwarg.name) + ": " + arg_text(kwarg.value));
    return map_text(entries);
  }

  std::string arg_text(const Arg& arg) const {
    return std::visit(
        Overloaded{[](const None&) { return std::string("null"); },
                   [](bool truth) { return std::string(truth ? "true" : "false"); },
                   [](int64_t integer) { return std::to_string(integer); },
                   [](double real) { return real_text(real); },
                   [](std::complex<double> z) {
                     return "{complex: " + complex_text(z, Dtype::complex128) + "}";
                   },
                   [](const std::string& text) {
                     return string_text(text.starts_with('$') ? "$" + text : text);
                   },
                   [](Dtype dtype) { return "{dtype: " + std::string(name(dtype)) + "}"; },
                   [](const Symbol& symbol) {
                     return "{" + symbol.kind + ": " + string_text(symbol.name) + "}";
                   },
                   [](const Ref& ref) { return ref_text(ref); },
                   [&](const Args& items) { return args_text(items); },
                   [&](const Tuple& tuple) { return "{tuple: " + args_text(tuple.items) + "}"; },
                   [&](const Dict& dict) { return "{dict: " + kwargs_text(dict.items) + "}"; },
                   [&](const Construct& construct) {
                     return "{construct: " + construct_text(construct) + "}";
                   }},
        arg.value);
  }

  std::optional<fs::path> path_;
  std::vector<fs::path> spared_;
  int files_ = 0;
};

}  // namespace
}  // namespace suite

void save_suite(const fs::path& path, const std::vector<Case>& cases,
                const std::vector<fs::path>& spared) {
  write_file(path, suite::Writer(path, spared).text(cases));
}

std::string suite_text(const std::vector<Case>& cases) {
  return suite::Writer(std::nullopt).text(cases);
}

}  // namespace opcliff
