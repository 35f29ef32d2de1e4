#include "graph/forward_text.h"

#include <fmt/format.h>

#include "graph/python_text.h"
#include "graph/regions.h"
#include "support/text.h"

namespace opcliff {
namespace {

class ForwardWriter {
 public:
  ForwardWriter(const Case& c, std::string_view indent) : case_(c), indent_(indent) {}

  std::string text() {
    for (const Step& step : case_.steps) write_step(step);
    const std::string results = listed({case_.outputs.begin(), case_.outputs.end()});
    line("return " + (results.empty() ? "()" : results));
    return join(lines_, "\n");
  }

 private:
  void line(const std::string& text) { lines_.push_back(indent_ + text); }

  std::string listed(const Args& args, const Kwargs& kwargs = {}) const {
    return python_arguments(args, kwargs, [this](const std::string& name) {
      const Input* input = find_input(case_, name);
      const bool is_weight = input != nullptr ? input->spec.constant : contains(name, ".");
      return is_weight ? weight_text("self", name) : python_variable(name);
    });
  }

  static std::string variables(std::span<const std::string> names) {
    std::vector<std::string> texts;
    for (const std::string& name : names) texts.push_back(python_variable(name));
    return join(texts, ", ");
  }

  /// The body's steps under `head`, after `first` if there is one, and before `last`.
  void block(const std::string& head, const Body& body, const std::string& last,
             const std::string& first = "") {
    line(head);
    indent_ += "    ";
    if (!first.empty()) line(first);
    for (const Step& step : body.steps) write_step(step);
    line(last);
    indent_.resize(indent_.size() - 4);
  }

  /// Defines a function for the body, and gives its name.
  std::string function(const Step& step, const char* role, const Body& body, bool tuple = false) {
    const std::string name = fmt::format("{}_{}_", step.name, role);
    const bool bare = body.outputs.size() == 1 && !tuple;
    block(fmt::format("def {}({}):", name, variables(body.parameters)), body,
          "return " + (bare ? listed(body.outputs) : listed({Tuple{body.outputs}})));
    return name;
  }

  void write_mode(const Step& step, const std::string& result) {
    std::string settings;
    if (step.op == kAutocast) {
      const Arg& dtype = step.args.at(0);
      settings = listed({step.args.size() > 1 ? step.args[1] : Arg(std::string("cpu"))},
                        {{dtype.is<Dtype>() ? "dtype" : "enabled", dtype}});
    }
    const Body& body = step.bodies.at(0);
    block(fmt::format("with torch.{}({}):", step.op, settings), body,
          result + " = " + (body.outputs.empty() ? "()" : listed(body.outputs)));
  }

  /// torch.scan and torch.map take their rows as one list, and scan its carried values too.
  void write_rows(const Step& step, const std::string& result) {
    const Body& body = step.bodies.at(0);
    const std::string name = step.name + "_body_";
    const size_t carried = step.op == kScan ? items_of(step.args.at(0))->size() : 0;
    const auto kept = body.outputs.begin() + static_cast<ptrdiff_t>(carried);
    const std::string rows = variables(std::span(body.parameters).subspan(carried));
    const std::string given = listed({Arg(Args(kept, body.outputs.end()))});
    std::string call =
        fmt::format("torch._higher_order_ops.map({}, [{}])", name, listed(step.args));
    if (step.op == kMap) {
      block(fmt::format("def {}(rows_):", name), body, "return " + given, "[" + rows + "] = rows_");
    } else {
      block(fmt::format("def {}(carried_, rows_):", name), body,
            fmt::format("return {}, {}", listed({Arg(Args(body.outputs.begin(), kept))}), given),
            fmt::format("[{}], [{}] = carried_, rows_",
                        variables(std::span(body.parameters).first(carried)), rows));
      line(fmt::format("carried_, rows_ = torch._higher_order_ops.scan({}, {})", name,
                       listed(step.args)));
      call = "[*carried_, *rows_]";
    }
    line(fmt::format("{} = {}", body.outputs.size() == 1 ? "[" + result + "]" : result, call));
  }

  void write_step(const Step& step) {
    const std::string result = python_variable(step.name);
    if (step.bodies.empty()) {
      const std::string target =
          step.module ? "self." + step.name + "_"
                      : python_symbol("torch.ops." + replace_all(step.op, "::", "."));
      line(fmt::format("{} = {}({})", result, target, listed(step.args, step.kwargs)));
    } else if (is_mode(step)) {
      write_mode(step, result);
    } else if (step.op == kCond) {
      const std::string yes = function(step, "if", step.bodies.at(0));
      const std::string no = function(step, "else", step.bodies.at(1));
      line(fmt::format("{} = torch.cond({}, {}, {})", result, listed(step.args), yes, no));
    } else if (step.op == kWhileLoop) {
      const std::string test = function(step, "test", step.bodies.at(0));
      const std::string turn = function(step, "body", step.bodies.at(1), true);
      line(fmt::format("{} = torch.while_loop({}, {}, {})",
                       step.args.size() == 1 ? "[" + result + "]" : result, test, turn,
                       listed({Tuple{step.args}})));
    } else {
      write_rows(step, result);
    }
  }

  const Case& case_;
  std::string indent_;
  std::vector<std::string> lines_;
};

}  // namespace

std::string python_variable(const std::string& name) {
  static const std::set<std::string> kTaken = {
      "torch",    "np",         "self",         "complex",     "dict",        "model",
      "inputs",   "got",        "os",           "pkgutil",     "runpy",       "expected",
      "zip",      "len",        "list",         "print",       "range",       "getattr",
      "periodic", "row",        "slice",        "given",       "copies",      "copy",
      "strided",  "pathlib",    "load",         "device",      "run",         "results",
      "backward", "write_into", "share_memory", "gradient_of", "import_file", "earlier",
      "sent",     "function",   "guards",       "rows",        "example",     "flat_results"};
  // "copy_" must give way to "copy" too.
  return kTaken.contains(name.substr(0, name.find_last_not_of('_') + 1)) ? name + "_" : name;
}

std::string weight_text(const std::string& model, const std::string& name) {
  const std::vector<std::string> parts = split(name, '.');
  std::string text = model + "." + parts.at(0) + "_";
  for (const std::string& part : std::span(parts).subspan(1)) text = python_attribute(text, part);
  return text;
}

std::string forward_parameters(const Case& c) {
  std::string text = "self";
  for (const Input& input : c.inputs) {
    if (!input.spec.constant) text += ", " + python_variable(input.name);
  }
  return text;
}

std::string forward_lines(const Case& c, std::string_view indent) {
  return ForwardWriter(c, indent).text();
}

}  // namespace opcliff
