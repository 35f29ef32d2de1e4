#include "graph/python_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "support/overloaded.h"
#include "support/text.h"

namespace opcliff {
namespace {

bool is_identifier(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::ranges::all_of(text, [](char c) {
           return c == '_' || std::isalnum(static_cast<unsigned char>(c)) != 0;
         });
}

std::string real_text(double value, Dtype dtype) {
  if (std::isnan(value)) return "torch.nan";
  if (std::isinf(value)) return value < 0 ? "-torch.inf" : "torch.inf";
  return scalar_text(value, dtype);
}

}  // namespace

std::string python_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') literal += '\\';
    const auto byte = static_cast<unsigned char>(c);
    literal += byte < ' ' || byte == 0x7f ? fmt::format("\\x{:02x}", byte) : std::string(1, c);
  }
  return literal + "\"";
}

std::string python_attribute(const std::string& owner, const std::string& name) {
  if (is_identifier(name)) return owner + "." + name;
  return fmt::format("getattr({}, {})", owner, python_string(name));
}

std::string python_scalar(const Scalar& value, Dtype dtype) {
  return std::visit(Overloaded{[](bool truth) -> std::string { return truth ? "True" : "False"; },
                               [](int64_t integer) { return std::to_string(integer); },
                               [&](double real) { return real_text(real, dtype); },
                               [&](std::complex<double> z) {
                                 return fmt::format("complex({}, {})", real_text(z.real(), dtype),
                                                    real_text(z.imag(), dtype));
                               }},
                    value);
}

std::string python_arguments(const Args& args, const Kwargs& kwargs, const NameOf& name_of) {
  std::vector<std::string> parts;
  for (const Arg& arg : args) parts.push_back(python_arg(arg, name_of));
  for (const auto& [key, value] : kwargs) {
    const std::string text = python_arg(value, name_of);
    const bool plain = is_identifier(key) && key != "from" && key != "lambda";
    parts.push_back(plain ? key + "=" + text
                          : fmt::format("**{{{}: {}}}", python_string(key), text));
  }
  return join(parts, ", ");
}

bool is_saved_module(const std::string& path) {
  return path.starts_with("file:") && path.substr(0, path.rfind("::")).ends_with(".pt");
}

std::string python_symbol(const std::string& path) {
  std::string expression;
  std::vector<std::string> names = split(path, '.');
  if (path.starts_with("file:")) {
    const size_t end = path.rfind("::");
    names = split(path.substr(end + 2), '.');
    // A saved module lies beside the script, which defines a function that loads it.
    if (is_saved_module(path)) return "load_saved_module";
    expression = python_attribute("import_file(" + python_string(path.substr(5, end - 5)) + ")",
                                  names.at(0));
  } else if (names.at(0) == "torch") {
    expression = "torch";
  } else {
    return fmt::format("pkgutil.resolve_name({})", python_string(path));
  }
  for (size_t i = 1; i < names.size(); ++i) expression = python_attribute(expression, names[i]);
  return expression;
}

std::string python_arg(const Arg& arg, const NameOf& name_of) {
  const auto items = [&](const Args& list) { return python_arguments(list, {}, name_of); };
  return std::visit(
      Overloaded{[](None) { return std::string("None"); },
                 [](const std::string& text) { return python_string(text); },
                 [](Dtype dtype) { return "torch." + std::string(name(dtype)); },
                 [](const Symbol& symbol) {
                   return symbol.kind == "device" ? python_string(symbol.name)
                                                  : python_attribute("torch", symbol.name);
                 },
                 [&](const Ref& ref) {
                   return name_of(ref.name) + (ref.index < 0 ? "" : fmt::format("[{}]", ref.index));
                 },
                 [&](const Args& list) { return "[" + items(list) + "]"; },
                 [&](const Tuple& tuple) {
                   return "(" + items(tuple.items) + (tuple.items.size() == 1 ? ",)" : ")");
                 },
                 [&](const Dict& dict) {
                   return "dict(" + python_arguments({}, dict.items, name_of) + ")";
                 },
                 [&](const Construct& object) {
                   return python_symbol(object.path) + "(" +
                          python_arguments(object.args, object.kwargs, name_of) + ")";
                 },
                 [](auto number) { return python_scalar(number, Dtype::float64); }},
      arg.value);
}

}  // namespace opcliff
