#include "report/repro.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "graph/calls.h"
#include "graph/edit.h"
#include "graph/forward_text.h"
#include "graph/kernel_step.h"
#include "graph/libraries.h"
#include "graph/python_text.h"
#include "graph/regions.h"
#include "graph/sweep.h"
#include "report/repro_calls.h"
#include "report/wording.h"
#include "support/files.h"
#include "support/text.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

using Lines = std::vector<std::string>;

std::string indented(const Lines& lines, std::string_view indent) {
  std::string text;
  for (const std::string& line : lines) {
    text += (text.empty() ? "" : "\n") + (line.empty() ? line : std::string(indent) + line);
  }
  return text;
}

/// Two digits, rounded up.
std::string tolerance_text(double value) {
  if (value == 0 || !std::isfinite(value)) return "0";
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return fmt::format("{:.2g}", std::ceil(value / unit) * unit);
}

Lines aggregate_lines(const Aggregate& figure, size_t rank) {
  Lines lines = {
      "# A value at the edge of a step may land on either side, so single errors say little.",
      "error = got.double() - expected.double()"};
  if (figure.kind == Aggregate::Kind::rms) {
    lines.emplace_back("size = error.square().mean().sqrt()");
  } else {
    Shape summed;
    for (size_t axis = 0; axis < rank; ++axis) {
      if (axis != figure.axis) summed.push_back(static_cast<int64_t>(axis));
    }
    lines.push_back(fmt::format(
        "weights, axes = {}, {}",
        figure.kind == Aggregate::Kind::gain ? "expected.double()" : "torch.ones_like(error)",
        python_arg(int_list(summed))));
    lines.emplace_back("shifts = (weights * error).sum(axes) / weights.square().sum(axes).sqrt()");
    lines.emplace_back("size = shifts.nan_to_num().abs().max()");
  }
  lines.push_back(
      fmt::format(R"(assert size <= {0:.6g}, f"{{size:.3g}} is over {0:.3g}")", figure.limit));
  return lines;
}

class Writer {
 public:
  Writer(const Finding& finding, const BackendSource& backend, const ReproLayouts& layouts,
         bool exact_values)
      : finding_(finding),
        case_(finding.backend.exports
                  ? with_fixed_numbers_inlined(failing_sample(finding), finding.seed)
                  : failing_sample(finding)),
        backend_(backend),
        layouts_(layouts),
        values_(finding.seed, finding.backend.rules.precision, backend.takes_float32,
                exact_values) {}

  Repro write(double timeout) {
    const bool is_kernel = tests_a_kernel(case_);
    std::string model = is_kernel ? kernel_and_reference() : model_class();
    const bool observes = is_kernel || needs_observer(finding_, case_);
    if (observes) {
      model += fmt::format("\n\n\ndef observe({}, device{}):\n", is_kernel ? "function" : "load",
                           is_kernel && judged_row(finding_.result) ? ", rows=slice(None)" : "") +
               indented(observer_lines(finding_, case_, backend_, values_), "    ");
    }
    const std::string body =
        indented(observes ? observing_body(timeout) : main_body(timeout), "    ");
    const std::string entry = indented(entry_lines(), "    ");
    model = import_lines() + model;
    model = helpers(model + body) + model;
    Lines imports;
    for (const char* module :
         {"concurrent.futures", "copy", "faulthandler", "multiprocessing", "pathlib", "pkgutil"}) {
      if (contains(model + body + entry, module + std::string(".")))
        imports.push_back(fmt::format("import {}", module));
    }
    for (const char* module : {"os", "pickle", "sys"}) {
      if (is_kernel && contains(backend_.source + model, module + std::string(".")))
        imports.push_back(fmt::format("import {}", module));
    }
    std::ranges::sort(imports);
    if (!backend_.guards.empty()) imports.emplace_back("from typing import Any");
    if (!imports.empty()) imports.emplace_back();
    if (contains(model + body + backend_.source, "np.")) imports.emplace_back("import numpy as np");
    imports.emplace_back("import torch");
    return {fill_template(layouts_("repro.py.in"), {{"title", title_comment(finding_)},
                                                    {"imports", join(imports, "\n")},
                                                    {"backend", std::string(trim(backend_.source))},
                                                    {"model", model},
                                                    {"body", body},
                                                    {"entry", entry}}),
            values_.files()};
  }

 private:
  bool has_strides() const {
    return std::ranges::any_of(
        case_.inputs, [](const Input& input) { return strides_of(input.spec).has_value(); });
  }

  /// For each argument, its symbolic axes; None for an integer.
  std::string symbolic_axes() const {
    Lines inputs;
    for (const Input& own : case_.inputs) {
      const Input& input = *find_input(finding_.reduced, own.name);
      std::map<size_t, int64_t> largest = axes_that_vary(case_, input);
      for (const auto& [axis, sizes] : input.sweep) largest[axis] = std::ranges::max(sizes);
      Lines axes;
      for (const auto& [axis, most] : largest) {
        const int64_t first = input.spec.type.shape[axis];
        axes.push_back(fmt::format("{}: ({}, {})", axis, first, std::max(first, most)));
      }
      if (!input.spec.constant)
        inputs.push_back(input.number ? "None" : "{" + join(axes, ", ") + "}");
    }
    return join(inputs, ", ");
  }

  /// The functions that `code` calls. Each has a template of its name, and may call later ones.
  std::string helpers(const std::string& code) const {
    std::string text;
    for (const std::string name :
         {"load_saved_module", "import_file", "periodic", "strided", "write_into", "backward",
          "gradient_of", "share_memory", "run_eagerly", "flat_results", "vary_weights"}) {
      const bool called = std::ranges::any_of(std::array{" ", "(", "\n"}, [&](const char* before) {
        return contains("\n" + code + text, before + name + "(") ||
               contains(code, "(" + name + ",");
      });
      if (called) text += layouts_("repro/" + name + ".py.in") + "\n\n";
    }
    if (!has_symbolic_repro(finding_)) return text;
    return fill_template(layouts_("repro/symbolic.py.in"), {{"axes", symbolic_axes()}}) + "\n\n" +
           text;
  }

  std::string import_lines() const {
    std::string text;
    for (const std::string& each : imports_of(case_)) {
      text += each.starts_with("file:")
                  ? "import_file(" + python_string(resolved_path(each.substr(5)).string()) + ")\n"
                  : "pkgutil.resolve_name(" + python_string(each) + ")\n";
    }
    return text.empty() ? text : text + "\n\n";
  }

  Lines arguments() const {
    Lines names;
    for (const Input& input : case_.inputs) {
      if (!input.spec.constant) names.push_back(python_variable(input.name));
    }
    return names;
  }

  /// By Python's convention a capital letter names a class, and anything else a plain function.
  std::string callable(const Construct& module) const {
    const char first = module.path.at(module.path.find_last_of(".:") + 1);
    if (first >= 'A' && first <= 'Z') return python_arg(module) + values_.narrowing();
    const std::string own = python_arguments(module.args, module.kwargs, std::identity());
    if (own.empty()) return python_symbol(module.path);
    // The function is looked up here, where no compiler has to trace that.
    return fmt::format("lambda *inputs, call={}, **named: call(*inputs, {}, **named)",
                       python_symbol(module.path), own);
  }

  /// As a worker's model does.
  void return_numbers_as_tensors(Case& c) const {
    for (Ref& ref : c.outputs) {
      if (!finding_.eager || !finding_.eager->steps.contains(ref.name)) continue;
      const StepTrace& trace = finding_.eager->steps.at(ref.name);
      if (!trace.number) continue;
      c.steps.push_back({unused_name(c, ref.name + "_tensor"),
                         "aten::scalar_tensor.default",
                         {ref},
                         {{"dtype", trace.results.at(0).dtype}}});
      ref = {c.steps.back().name};
    }
  }

  /// Defines `kernel` and `reference`, as torchkit/kernel_pair.py loads them.
  std::string kernel_and_reference() const {
    const std::string& path = case_.steps[0].module->path;
    const bool is_kernel_bench = path.ends_with("::ModelNew");
    const char* form = is_saved_module(path) ? "saved" : is_kernel_bench ? "bench" : "function";
    std::string text =
        fill_template(layouts_(fmt::format("repro/kernel_{}.py.in", form)),
                      {{"symbol", python_symbol(path)},
                       {"file", python_string(path.substr(5, path.rfind("::") - 5))}});
    if (is_kernel_bench && kernel_setting(case_, kObjects) != nullptr)
      text += "example = source.get_inputs()\n";
    if (const Arg* varied = kernel_setting(case_, kVaried))
      text += fmt::format("vary_weights(kernel, {0})\nvary_weights(reference, {0})\n",
                          python_arg(*varied));
    if (const Arg* number = kernel_setting(case_, kConfiguration))
      text +=
          fmt::format("\n\n{}\n\nchoose_configuration({})\n", backend_.tuning, python_arg(*number));
    return (backend_.guards.empty() ? "" : backend_.guards + "\n\n") + std::string(trim(text));
  }

  /// The calls of `observe` that give what is expected, and what the backend gives.
  std::pair<std::string, std::string> observations() const {
    if (!tests_a_kernel(case_)) {
      return {"observe(run_eagerly, \"cpu\")",
              fmt::format("observe(load_backend, {})",
                          contains(backend_.source, "DEVICE = ") ? "DEVICE" : "\"cpu\"")};
    }
    const Arg* opaque = kernel_setting(case_, kOpaque);
    const std::string device = opaque != nullptr ? python_arg(*opaque) : "\"cpu\"";
    const auto row = judged_row(finding_.result);
    if (!row) return {fmt::format("observe(reference, {})", device), "observe(kernel, DEVICE)"};
    return {fmt::format("observe(reference, {}, slice({}, {}))  # Rows are independent.", device,
                        *row, *row + 1),
            fmt::format("observe(kernel, DEVICE)[{}:{}]", *row, *row + 1)};
  }

  std::string model_class() {
    Lines setup;
    for (const Input& input : case_.inputs) {
      if (!input.spec.constant) continue;
      const std::string values = values_.expression(input);
      setup.push_back(input.differentiated
                          ? fmt::format("self.{}_ = torch.nn.Parameter({})", input.name, values)
                          : fmt::format("self.register_buffer(\"{}_\", {})", input.name, values));
    }
    for (const Step* step : all_steps(case_.steps)) {
      if (!step->module) continue;
      setup.emplace_back("torch.manual_seed(0)");
      setup.push_back(fmt::format("self.{}_ = {}", step->name, callable(*step->module)));
    }
    Case returning = case_;
    for (const std::string& name : returned_writes(finding_, case_, backend_))
      returning.outputs.push_back({name});
    // An operator that only writes gives None.
    std::erase_if(returning.outputs, [&](const Ref& ref) {
      return finding_.eager && finding_.eager->steps.contains(ref.name) &&
             finding_.eager->steps.at(ref.name).results.empty();
    });
    // Each result of a step that has several is named, so that the model returns a flat tuple.
    for (auto ref = returning.outputs.begin(); finding_.eager && ref != returning.outputs.end();
         ++ref) {
      if (!is_several(*finding_.eager, *ref)) continue;
      const auto count = static_cast<int>(finding_.eager->steps.at(ref->name).results.size());
      ref->index = 0;
      for (int index = 1; index < count; ++index)
        ref = returning.outputs.insert(ref + 1, {ref->name, index});
    }
    return_numbers_as_tensors(returning);
    several_ = returning.outputs.size() != 1;
    if (finding_.backend.exports) returning = with_autocast_inside(std::move(returning));
    std::string text = "class Model(torch.nn.Module):\n";
    if (!setup.empty()) {
      text += "    def __init__(self):\n        super().__init__()\n" +
              indented(setup, "        ") + "\n\n";
    }
    return text + "    def forward(" + forward_parameters(case_) + "):\n" +
           forward_lines(returning, "        ");
  }

  Lines comparison() const {
    const auto& mismatch = finding_.result.mismatch;
    if (mismatch && mismatch->kind == Mismatch::Kind::clobbered) {
      return {"for after, before in zip(given, inputs):",
              "    torch.testing.assert_close(after, before, rtol=0, atol=0, equal_nan=True)"};
    }
    Lines lines;
    const Lines names = arguments();
    for (const std::string& name : finding_.eager->mutated) {
      const auto place = std::ranges::find(names, python_variable(name)) - names.begin();
      if (!backend_.writes_inputs || place == std::ssize(names)) continue;
      lines.push_back(
          fmt::format("got, expected = [*got, given[{0}]], [*expected, copies[{0}]]", place));
    }
    lines.emplace_back("assert len(got) == len(expected), \"the number of outputs differs\"");
    if (!mismatch || mismatch->kind == Mismatch::Kind::count) return lines;
    lines.push_back(fmt::format("got, expected = got[{0}], expected[{0}]", mismatch->output));
    std::ranges::move(comparison_of_one(), std::back_inserter(lines));
    return lines;
  }

  /// Of the tensors `got` and `expected`, which are the output that is wrong.
  Lines comparison_of_one() const {
    const auto& mismatch = finding_.result.mismatch;
    const Rules& rules = finding_.backend.rules;
    const auto output = static_cast<size_t>(mismatch->output);
    Lines lines;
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
    if (mismatch->aggregate) {
      std::ranges::move(aggregate_lines(*mismatch->aggregate, mismatch->shape.size()),
                        std::back_inserter(lines));
      return lines;
    }
    Tolerance tolerance = mismatch->tolerance;
    const double size =
        finding_.eager && output < finding_.eager->outputs.size()
            ? std::abs(to_complex(finding_.eager->outputs[output].at(mismatch->worst)))
            : 0;
    // Where other elements are far noisier than the bad one, no one tolerance fits them all.
    // And comparing all of a giant output would take several times its memory.
    if (1.2 * (tolerance.atol + tolerance.rtol * size) >= mismatch->error ||
        finding_.result.by_stretches) {
      const int64_t worst =
          mismatch->worst - judged_row(finding_.result).value_or(0) * row_width(*mismatch);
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

  void add_time_limit(Lines& lines, double timeout) const {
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
  }

  Lines observing_body(double timeout) const {
    const auto& mismatch = finding_.result.mismatch;
    Lines lines;
    if (!case_.backward) lines.emplace_back("torch.set_grad_enabled(False)");
    add_time_limit(lines, timeout);
    const auto [on_reference, on_backend] = observations();
    if (!mismatch) {
      lines.push_back(on_backend);
      return lines;
    }
    if (mismatch->kind == Mismatch::Kind::overrun) {
      lines.insert(lines.end(), {"overrun = " + on_backend,
                                 R"(assert not overrun, f"it wrote beside {overrun[0]}")"});
      return lines;
    }
    lines.insert(lines.end(), {"expected = " + on_reference, "got = " + on_backend});
    if (mismatch->kind == Mismatch::Kind::count || mismatch->kind >= Mismatch::Kind::aliasing) {
      lines.emplace_back(R"(assert got == expected, f"got {got}, expected {expected}")");
    } else if (mismatch->kind == Mismatch::Kind::clobbered) {
      lines.emplace_back(
          "torch.testing.assert_close(got, expected, rtol=0, atol=0, equal_nan=True)");
    } else {
      std::ranges::move(comparison_of_one(), std::back_inserter(lines));
    }
    return lines;
  }

  Lines main_body(double timeout) {
    Lines lines;
    for (const Input& input : case_.inputs) {
      if (!input.spec.constant)
        lines.push_back(python_variable(input.name) + " = " + values_.expression(input));
    }
    if (values_.is_seeded()) lines.insert(lines.begin(), "torch.manual_seed(0)");
    lines.insert(lines.begin(), "torch.set_grad_enabled(False)");
    lines.push_back("model, inputs = Model().eval(), [" + join(arguments(), ", ") + "]");
    if (const auto row = judged_row(finding_.result)) {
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
    add_time_limit(lines, timeout);
    if (!finding_.eager) {
      lines.insert(lines.end(),
                   {"try:", "    load_backend(model, given)(given)", "except Exception as error:",
                    "    print(\"An exception is what eager PyTorch gives too:\", error)"});
      return lines;
    }
    if (is_giant(case_) && !finding_.result.mismatch) {
      lines.emplace_back("load_backend(model, given)(given)");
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
    lines.emplace_back(judged_row(finding_.result)
                           ? "got = [y[row].cpu() for y in load_backend(model, given)(given)]"
                           : "got = [y.cpu() for y in load_backend(model, given)(given)]");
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
  ValueWriter values_;
  bool several_ = false;
};

}  // namespace

std::string title_comment(const Finding& finding) {
  const std::string title = valid_utf8(one_line(without_private_paths(title_of(finding)), 200));
  return replace_all(replace_all(title, "coding:", "coding :"), "coding=", "coding =");
}

bool has_symbolic_repro(const Finding& finding) {
  const Case& c = finding.reduced;
  const auto changes = [&](const Input& input) {
    return input.number ? varies(c, input, finding.seed) : !axes_that_vary(c, input).empty();
  };
  return is_symbolic(c) || (finding.backend.exports && std::ranges::any_of(c.inputs, changes));
}

bool is_users_module(const Case& c) {
  return c.steps.size() == 1 && is_saved_module(target_of(c.steps[0]));
}

Repro write_repro(const Finding& finding, const BackendSource& backend, const ReproLayouts& layouts,
                  bool exact_values, double timeout_seconds) {
  return Writer(finding, backend, layouts, exact_values).write(timeout_seconds);
}

}  // namespace opcliff
