#include "report/repro.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/python_text.h"
#include "graph/sweep.h"
#include "report/wording.h"
#include "support/overloaded.h"
#include "support/text.h"
#include "tensor/periodic.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

/// For the script's first line. Python would read the "coding: sin" of "int4_encoding: sin" there
/// as the name of the file's encoding.
std::string title_comment(const Finding& finding) {
  const std::string title = valid_utf8(one_line(without_private_paths(title_of(finding)), 200));
  return replace_all(replace_all(title, "coding:", "coding :"), "coding=", "coding =");
}

constexpr int64_t kMostScriptLiterals = 64;
using Lines = std::vector<std::string>;

constexpr std::string_view kStridedSource = R"(def strided(x, strides, offset):
    shape = [min(size, 1) if step == 0 else size for size, step in zip(x.shape, strides)]
    storage = x.new_zeros(offset + 1 + sum(max(n - 1, 0) * step for n, step in zip(shape, strides)))
    storage.as_strided(shape, strides, offset).copy_(x[tuple(map(slice, shape))])
    return storage.as_strided(x.shape, strides, offset).detach()


)";

std::string indented(const Lines& lines, std::string_view indent) {
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "" : "\n") + (line.empty() ? line : std::string(indent) + line);
  }
  return text;
}

/// The name of an input or a step in the script: its own, unless the script uses that for another
/// purpose.
std::string variable(const std::string& name) {
  static const std::set<std::string> kTaken = {
      "torch",    "np",    "self",     "complex", "dict",   "model", "inputs", "got",   "os",
      "pkgutil",  "runpy", "expected", "zip",     "len",    "list",  "print",  "range", "getattr",
      "periodic", "row",   "slice",    "given",   "copies", "copy",  "strided"};
  return kTaken.contains(name) ? name + "_" : name;
}

NameOf names_in(const Case& c) {
  return [&c](const std::string& name) {
    const Input* input = find_input(c, name);
    return input != nullptr && input->spec.constant ? "self." + name + "_" : variable(name);
  };
}

std::string nested(const Tensor& values, size_t axis, int64_t& position) {
  if (axis == values.shape().size()) return python_scalar(values.at(position++), values.dtype());
  Lines items;
  for (int64_t i = 0; i < values.shape()[axis]; ++i)
    items.push_back(nested(values, axis + 1, position));
  return "[" + join(items, ", ") + "]";
}

/// Two digits, rounded up.
std::string tolerance_text(double value) {
  if (value == 0 || !std::isfinite(value)) return "0";
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return fmt::format("{:.2g}", std::ceil(value / unit) * unit);
}

class Writer {
 public:
  Writer(const Finding& finding, const BackendSource& backend, const ReproLayouts& layouts,
         bool exact_values)
      : finding_(finding),
        case_(failing_sample(finding)),
        backend_(backend),
        layouts_(layouts),
        exact_(exact_values) {}

  Repro write(double timeout) {
    const std::string model = helpers() + model_class();
    const std::string body = indented(main_body(timeout), "    ");
    const std::string entry = indented(entry_lines(), "    ");
    const std::string all = model + body + entry + backend_.source;
    Lines imports;
    for (const char* module : {"concurrent.futures", "copy", "faulthandler", "multiprocessing",
                               "pathlib", "pkgutil", "runpy"}) {
      if (contains(model + body + entry, module + std::string(".")))
        imports.push_back(fmt::format("import {}", module));
    }
    if (!imports.empty()) imports.emplace_back();
    if (contains(all, "np.")) imports.emplace_back("import numpy as np");
    imports.emplace_back("import torch");
    repro_.script = fill_template(layouts_.script, {{"title", title_comment(finding_)},
                                                    {"imports", join(imports, "\n")},
                                                    {"backend", std::string(trim(backend_.source))},
                                                    {"model", model},
                                                    {"body", body},
                                                    {"entry", entry}});
    return std::move(repro_);
  }

 private:
  bool has_strides() const {
    return std::ranges::any_of(
        case_.inputs, [](const Input& input) { return strides_of(input.spec).has_value(); });
  }

  /// What a symbolic case's backend part, and a giant case's inputs, are written with.
  std::string helpers() const {
    std::string text;
    if (is_symbolic(finding_.reduced)) {
      Lines inputs;
      for (const Input& input : finding_.reduced.inputs) {
        Lines axes;
        for (const auto& [axis, sizes] : input.sweep) {
          const int64_t first = input.spec.type.shape[axis];
          axes.push_back(
              fmt::format("{}: ({}, {})", axis, first, std::max(first, std::ranges::max(sizes))));
        }
        if (!input.spec.constant) inputs.push_back("{" + join(axes, ", ") + "}");
      }
      text += fill_template(layouts_.symbolic, {{"axes", join(inputs, ", ")}}) + "\n\n";
    }
    if (has_strides()) text += kStridedSource;
    const bool periodic = std::ranges::any_of(case_.inputs, is_periodic, &Input::spec);
    return periodic ? text + layouts_.periodic + "\n\n" : text;
  }

  /// Empty if no expression has the recipe's distribution.
  static std::string drawn(const TensorSpec& spec, const std::string& dtype) {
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
            [&](const Full& full) {
              return fmt::format("torch.full({}, {}, dtype=torch.{})", shape,
                                 python_scalar(full.value, Dtype::float64), name(spec.type.dtype));
            },
            [](const Given&) { return std::string(); }},
        spec.fill);
  }

  std::string values_of(const Input& input) {
    const TensorSpec& spec = input.spec;
    const Dtype dtype = spec.type.dtype;
    const std::string keyword =
        dtype == Dtype::float32 ? "" : fmt::format(", dtype=torch.{}", name(dtype));
    const int64_t count = numel(spec.type.shape);
    if (count == 0)
      return fmt::format("torch.zeros({}{})", python_arg(int_list(spec.type.shape)), keyword);
    if (count <= kMostScriptLiterals) {
      int64_t position = 0;
      return fmt::format("torch.tensor({}{})",
                         nested(input_values(input, finding_.seed), 0, position), keyword);
    }
    const bool random = spec.fill.index() < Fill(Arange{}).index();
    if (std::string text = drawn(spec, keyword);
        !text.empty() && spec.sprinkle.empty() && !(random && exact_)) {
      seeded_ = seeded_ || random;
      return text;
    }
    const std::string file = "repro_" + input.name + ".npy";
    repro_.files.emplace(file, input_values(input, finding_.seed));
    return fmt::format("torch.from_numpy(np.load(pathlib.Path(__file__).parent / {})){}",
                       python_string(file), dtype == Dtype::bfloat16 ? ".bfloat16()" : "");
  }

  /// What turns a float32 tensor or module into the backend's precision.
  std::string narrowing() const {
    const Dtype precision = finding_.backend.rules.precision;
    if (precision == Dtype::float32) return {};
    return std::string(precision == Dtype::float16 ? ".half()" : ".bfloat16()") +
           (backend_.takes_float32 ? ".float()" : "");
  }

  std::string expression(const Input& input) {
    if (const auto strides = strides_of(input.spec)) {
      Input dense = input;
      dense.spec.layout = Layout::contiguous;
      return fmt::format("strided({}, {}, {})", expression(dense),
                         python_arg(int_list(strides->steps)), strides->offset);
    }
    std::string after = input.spec.type.dtype == Dtype::float32 ? narrowing() : "";
    if (input.spec.layout == Layout::channels_last) {
      after += fmt::format(".contiguous(memory_format=torch.channels_last{})",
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

  /// The written inputs that the model has to return; or else those that are read where they lie.
  Lines mutated(bool returned) const {
    Lines names = finding_.eager ? finding_.eager->mutated : Lines();
    std::erase_if(names, [&](const std::string& name) {
      return returned != (!backend_.writes_inputs || find_input(case_, name)->spec.constant);
    });
    return names;
  }

  Lines arguments() const {
    Lines names;
    for (const Input& input : case_.inputs) {
      if (!input.spec.constant) names.push_back(variable(input.name));
    }
    return names;
  }

  /// By Python's convention a capital letter names a class, and anything else a plain function.
  std::string callable(const Construct& module) const {
    const char first = module.path.at(module.path.find_last_of(".:") + 1);
    if (first >= 'A' && first <= 'Z') return python_arg(module) + narrowing();
    const std::string own = python_arguments(module.args, module.kwargs, std::identity());
    return fmt::format("lambda *inputs: {}(*inputs{})", python_symbol(module.path),
                       own.empty() ? "" : ", " + own);
  }

  std::string model_class() {
    Lines setup;
    for (const Input& input : case_.inputs) {
      if (!input.spec.constant) continue;
      setup.push_back(
          fmt::format("self.register_buffer(\"{}_\", {})", input.name, expression(input)));
    }
    for (const Step& step : case_.steps) {
      if (!step.module) continue;
      setup.emplace_back("torch.manual_seed(0)");
      setup.push_back(fmt::format("self.{}_ = {}", step.name, callable(*step.module)));
    }
    Case returning = case_;
    for (const std::string& name : mutated(true)) returning.outputs.push_back({name});
    // Each result of a step that has several is named, so that the model returns a flat tuple.
    for (auto ref = returning.outputs.begin(); finding_.eager && ref != returning.outputs.end();
         ++ref) {
      if (!is_several(*finding_.eager, *ref)) continue;
      const auto count = static_cast<int>(finding_.eager->steps.at(ref->name).results.size());
      ref->index = 0;
      for (int index = 1; index < count; ++index)
        ref = returning.outputs.insert(ref + 1, {ref->name, index});
    }
    std::string text = "class Model(torch.nn.Module):\n";
    if (!setup.empty()) {
      text += "    def __init__(self):\n        super().__init__()\n" +
              indented(setup, "        ") + "\n\n";
    }
    Lines parameters = arguments();
    parameters.insert(parameters.begin(), "self");
    several_ = returning.outputs.size() > 1;
    return text + "    def forward(" + join(parameters, ", ") + "):\n" +
           forward_lines(returning, "        ");
  }

  int64_t row_width() const {
    const Shape& shape = finding_.result.mismatch->shape;
    return shape.empty() ? 1 : numel({shape.begin() + 1, shape.end()});
  }

  /// The one row of a giant output that the script compares, if it was judged by rows.
  std::optional<int64_t> judged_row() const {
    const Result& result = finding_.result;
    if (!result.by_rows || !result.mismatch || result.mismatch->bad == 0) return std::nullopt;
    return result.mismatch->worst / row_width();
  }

  Lines comparison() const {
    const auto& mismatch = finding_.result.mismatch;
    const Rules& rules = finding_.backend.rules;
    if (mismatch && mismatch->kind == Mismatch::Kind::clobbered) {
      return {"for after, before in zip(given, inputs):",
              "    torch.testing.assert_close(after, before, rtol=0, atol=0, equal_nan=True)"};
    }
    Lines lines;
    for (const std::string& name : mutated(false)) {
      const Lines names = arguments();
      const auto place = std::ranges::find(names, variable(name)) - names.begin();
      lines.push_back(
          fmt::format("got, expected = [*got, given[{0}]], [*expected, copies[{0}]]", place));
    }
    lines.emplace_back("assert len(got) == len(expected), \"the number of outputs differs\"");
    if (!mismatch || mismatch->kind == Mismatch::Kind::count) return lines;
    const auto output = static_cast<size_t>(mismatch->output);
    lines.push_back(fmt::format("got, expected = got[{0}], expected[{0}]", output));
    if (rules.scalars_as_vectors)
      lines.emplace_back("got, expected = torch.atleast_1d(got, expected)");
    if (numel(mismatch->shape) <= kMostScriptLiterals) {
      lines.insert(lines.end(), {"print(\"expected:\", expected)", "print(\"got:     \", got)"});
    }
    if (mismatch->bad == 0) {
      lines.emplace_back(mismatch->kind == Mismatch::Kind::dtype
                             ? "assert got.dtype == expected.dtype"
                             : "assert got.shape == expected.shape");
      return lines;
    }
    Tolerance tolerance = mismatch->tolerance;
    const double size =
        finding_.eager && output < finding_.eager->outputs.size()
            ? std::abs(to_complex(finding_.eager->outputs[output].at(mismatch->worst)))
            : 0;
    // Where other elements are far noisier than the bad one, no one tolerance fits them all.
    if (1.2 * (tolerance.atol + tolerance.rtol * size) >= mismatch->error) {
      const int64_t worst = mismatch->worst - judged_row().value_or(0) * row_width();
      lines.push_back(
          fmt::format("got, expected = got.flatten()[{0}], expected.flatten()[{0}]", worst));
      tolerance = {0, mismatch->tolerance_at_worst};
    }
    const bool other_dtypes =
        !rules.substitutes.empty() || (finding_.eager && finding_.eager->widened);
    lines.push_back(
        fmt::format("torch.testing.assert_close(got{}, expected, rtol={}, atol={}, equal_nan=True)",
                    other_dtypes ? ".to(expected.dtype)" : "", tolerance_text(tolerance.rtol),
                    tolerance_text(tolerance.atol)));
    return lines;
  }

  Lines main_body(double timeout) {
    Lines lines;
    for (const Input& input : case_.inputs) {
      if (!input.spec.constant) lines.push_back(variable(input.name) + " = " + expression(input));
    }
    if (seeded_) lines.insert(lines.begin(), "torch.manual_seed(0)");
    lines.push_back("model, inputs = Model().eval(), [" + join(arguments(), ", ") + "]");
    if (const auto row = judged_row()) {
      lines.push_back(fmt::format(
          "row = slice({}, {})  # Rows are independent, and this one is wrong.", *row, *row + 1));
      lines.push_back(fmt::format(
          "copies, given = [t[row] if t.shape[:1] == ({},) else t for t in inputs], inputs",
          finding_.result.mismatch->shape[0]));
    } else if (is_giant(case_) && std::ranges::none_of(case_.steps, writes_in_place)) {
      lines.emplace_back("copies = given = inputs");
    } else if (has_strides()) {
      lines.emplace_back("copies, given = copy.deepcopy(inputs), copy.deepcopy(inputs)");
    } else {
      lines.emplace_back(
          "copies, given = [t.clone() for t in inputs], [t.clone() for t in inputs]");
    }
    if (finding_.result.verdict == Verdict::hang) {
      lines.push_back(
          fmt::format("faulthandler.dump_traceback_later({:g}, exit=True)", timeout + 15));
      const auto awaits = [](const std::string& frame) { return contains(frame, "subprocess.py"); };
      if (std::ranges::any_of(finding_.result.python_backtrace, awaits)) {
        lines.insert(lines.end(),
                     {"# The program that hangs is another process, and must not outlive this one.",
                      "import os, signal, sys, threading",
                      "if os.getpgrp() != os.getpid():", "    os.setpgrp()",
                      "signal.signal(signal.SIGTERM, lambda *_: sys.exit(\"Timeout (stopped)\"))",
                      fmt::format("timer = threading.Timer({:g}, os.killpg, (0, signal.SIGTERM))",
                                  timeout + 10),
                      "timer.daemon = True", "timer.start()"});
      }
    }
    if (!finding_.eager) {
      lines.insert(lines.end(),
                   {"try:", "    run_backend(model, given)", "except Exception as error:",
                    "    print(\"An exception is what eager PyTorch gives too:\", error)"});
      return lines;
    }
    if (is_giant(case_) && !finding_.result.mismatch) {
      lines.emplace_back("run_backend(model, given)");
      return lines;
    }
    const bool widened = finding_.eager->widened && !backend_.takes_float32;
    const bool stateful = std::ranges::any_of(finding_.eager->mutated, [&](const auto& name) {
      return find_input(case_, name)->spec.constant;
    });
    const std::string own_call = stateful ? "copy.deepcopy(model)(*copies)" : "model(*copies)";
    const std::string call =
        widened
            ? "Model().eval().float()(*[x.float() if x.is_floating_point() else x for x in copies])"
            : own_call;
    lines.push_back(several_ ? "expected = list(" + call + ")" : "expected = [" + call + "]");
    lines.emplace_back(judged_row() ? "got = [y[row] for y in run_backend(model, given)]"
                                    : "got = run_backend(model, given)");
    std::ranges::move(comparison(), std::back_inserter(lines));
    return lines;
  }

  Lines entry_lines() const {
    Lines lines = {"main()"};
    if (finding_.result.exit_status == 0) {
      lines = {
          "# The fault ends the process with status 0, so a child runs it, and must say that it "
          "finished.",
          "with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context(\"spawn\")) "
          "as pool:",
          "    pool.submit(main).result()"};
    }
    if (finding_.failures == finding_.tries) return lines;
    for (std::string& line : lines) line.insert(0, "    ");
    const int tries = std::clamp(10 * finding_.tries / std::max(finding_.failures, 1), 20, 200);
    lines.insert(lines.begin(),
                 fmt::format("for _ in range({}):  # The fault does not show every time.", tries));
    return lines;
  }

  const Finding& finding_;
  const Case case_;
  const BackendSource& backend_;
  const ReproLayouts& layouts_;
  const bool exact_;
  Repro repro_;
  bool seeded_ = false, several_ = false;
};

}  // namespace

std::string forward_lines(const Case& c, std::string_view indent) {
  const NameOf name_of = names_in(c);
  Lines lines;
  for (const Step& step : c.steps) {
    const std::string target = step.module
                                   ? "self." + step.name + "_"
                                   : python_symbol("torch.ops." + replace_all(step.op, "::", "."));
    lines.push_back(fmt::format("{} = {}({})", variable(step.name), target,
                                python_arguments(step.args, step.kwargs, name_of)));
  }
  lines.push_back("return " + python_arguments({c.outputs.begin(), c.outputs.end()}, {}, name_of));
  return indented(lines, indent);
}

Repro write_repro(const Finding& finding, const BackendSource& backend, const ReproLayouts& layouts,
                  bool exact_values, double timeout_seconds) {
  return Writer(finding, backend, layouts, exact_values).write(timeout_seconds);
}

}  // namespace opcliff
