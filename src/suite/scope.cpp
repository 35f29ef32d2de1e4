#include "suite/scope.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "suite/limits.h"
#include "support/text.h"

namespace opcliff::suite {
namespace {

[[noreturn]] void must_be(Node node, std::string_view what, const std::string& wanted,
                          const std::string& hint = "") {
  node.fail(std::string(what) + " must be " + wanted + ", not " + node.describe() + hint);
}

int64_t exact_integer(Node node, std::string_view text) {
  const std::optional<int64_t> value = plain_integer(text);
  if (!value) node.fail(node.describe() + " does not fit in 64 bits; write it as a float");
  return *value;
}

/// The dtype that another library, or a shorthand, means by `text`.
std::string dtype_meant(std::string_view text) {
  static const std::map<std::string_view, std::string_view> kOtherNames = {
      {"float", "float32"},    {"fp32", "float32"},      {"f32", "float32"},
      {"double", "float64"},   {"fp64", "float64"},      {"f64", "float64"},
      {"half", "float16"},     {"fp16", "float16"},      {"f16", "float16"},
      {"bf16", "bfloat16"},    {"long", "int64"},        {"int", "int64"},
      {"i64", "int64"},        {"i32", "int32"},         {"short", "int16"},
      {"byte", "uint8"},       {"boolean", "bool"},      {"complex", "complex64"},
      {"cfloat", "complex64"}, {"cdouble", "complex128"}};
  text.remove_prefix(text.rfind('.') + 1);
  const auto found = kOtherNames.find(text);
  return std::string(found != kOtherNames.end() ? found->second : text);
}

bool is_dotted_name(std::string_view text) {
  const auto is_part = [](std::string part) {
    // Python's names may have letters of any script.
    std::ranges::replace_if(
        part, [](char c) { return static_cast<unsigned char>(c) >= 0x80; }, '_');
    return is_identifier(part);
  };
  return !text.empty() && !text.ends_with('.') && std::ranges::all_of(split(text, '.'), is_part);
}

bool is_operator_name(std::string_view text) {
  const size_t colons = text.find("::");
  if (colons == std::string_view::npos || !is_identifier(text.substr(0, colons))) return false;
  const std::string_view rest = text.substr(colons + 2);
  const size_t dot = rest.find('.');
  return is_identifier(rest.substr(0, dot)) &&
         (dot == std::string_view::npos || is_identifier(rest.substr(dot + 1)));
}

/// The operator that a Python spelling such as torch.add or torch.ops.aten.add.Tensor stands for.
std::string operator_meant(std::string_view text) {
  text = trim(text);
  for (const std::string_view prefix : {"torch.nn.functional.", "torch.Tensor.", "F."}) {
    if (text.starts_with(prefix)) return "aten::" + std::string(text.substr(prefix.size()));
  }
  if (text.starts_with("torch.ops.")) {
    text.remove_prefix(std::string_view("torch.ops.").size());
  } else if (text.starts_with("torch.")) {
    return "aten::" + replace_all(text.substr(text.find('.') + 1), ".", "_");
  } else if (!contains(text, ":") && !text.starts_with("aten.") && !text.starts_with("prims.")) {
    return "aten::" + std::string(text);
  }
  const size_t end = std::min(text.find_first_of(".:"), text.size());
  const size_t next = std::min(text.find_first_not_of(".: ", end), text.size());
  return std::string(text.substr(0, end)) + "::" + std::string(text.substr(next));
}

}  // namespace

void Context::warn(Node where, const std::string& message) {
  std::string line = where.place() + ": " + message;
  if (warned.insert(line).second) suite.warnings.push_back(std::move(line));
}

void Context::count_bytes(Node where, size_t size) {
  // Short texts are not counted: the limits on values and tests already bound their total size.
  constexpr size_t kShortText = 64;
  if (size <= kShortText) return;
  bytes += static_cast<int64_t>(size);
  if (bytes > kMaxSuiteBytes) {
    where.fail("the suite expands to more than the limit of " + bytes_text(kMaxSuiteBytes) +
               "; repeat this less often, or split the suite");
  }
}

void Scope::object(Node where, const std::string& message) const {
  if (dialect_ == Dialect::graph) where.fail(message);
  context_.warn(where, message);
}

void Scope::count(Node node, int depth) {
  if (depth > kMaxNesting) {
    node.fail("values nest deeper than the limit of " + with_commas(kMaxNesting) +
              "; does a preset or variable contain itself?");
  }
  context_.count_bytes(node, node.text().size());
  if (++values_ > kMaxTestValues) {
    node.fail("this test expands to more than the limit of " + plural(kMaxTestValues, "value"));
  }
  if (++context_.values > kMaxSuiteValues) {
    node.fail("the suite expands to more than the limit of " + plural(kMaxSuiteValues, "value") +
              "; split it");
  }
}

const Node* Scope::lookup(std::string_view name) const {
  if (const auto var = vars_.find(name); var != vars_.end()) return &var->second;
  const auto dim = context_.dims.find(name);
  return dim != context_.dims.end() ? &dim->second : nullptr;
}

Node Scope::variable(Node node) const {
  const Node name = node.find("type") ? Fields(*this, node, "a var", {"type", "name"}).need("name")
                                      : *node.find("var");
  const std::string text(trim(read_text(name, "a variable's name")));
  if (const Node* value = lookup(text)) return *value;
  std::vector<std::string> known = names_of(vars_);
  for (const auto& dim : context_.dims) known.emplace_back(dim.first);
  const std::string hint = did_you_mean(text, known);
  name.fail("unknown variable " + in_quotes(text) +
            (hint.empty() ? "; declare it in \"vars\" or \"dims\"" : hint));
}

Node Scope::resolve(Node node) const {
  if (type_of(node) != "var") return node;
  const Node value = variable(node);
  context_.count_bytes(node, value.text().size());
  const Node* named = value.is(Kind::text) ? lookup(value.text()) : nullptr;
  return named != nullptr && named->is(Kind::integer) ? *named : value;
}

Node Scope::follow(Node node) const {
  node = resolve(node);
  for (int hops = 0; type_of(node) == "ref"; ++hops) {
    if (node.find("type")) Fields(*this, node, "a ref", {"type", "ref"}).need("ref");
    Node name = *node.find("ref");
    if (type_of(name) == "var") name = variable(name);
    const std::string text = read_text(name, "a preset's name");
    const auto preset = context_.presets.find(text);
    if (preset == context_.presets.end()) {
      const std::string hint = did_you_mean(text, names_of(context_.presets));
      name.fail("unknown preset " + in_quotes(text) +
                (hint.empty() ? "; define it in \"presets\"" : hint));
    }
    if (hops == kMaxNesting) {
      name.fail("the preset " + in_quotes(text) + " leads back to itself, or through more than " +
                plural(kMaxNesting, "ref"));
    }
    node = resolve(preset->second);
  }
  return node;
}

std::vector<Entry> Scope::entries(Node node, std::string_view what) const {
  if (!node.is(Kind::map)) must_be(node, what, "a mapping");
  std::vector<Node> repeated;
  std::vector<Entry> found = node.entries(&repeated);
  for (const Node key : repeated) {
    object(key, "the key " + key.describe() + " is given twice; remove one");
  }
  for (const auto& [key, value] : found)
    context_.count_bytes(key, key.text().size() + value.text().size());
  return found;
}

Scalar Scope::number(Node node, std::string_view what) const {
  node = resolve(node);
  if (node.is(Kind::text)) {
    const std::string_view name = trim(node.text());
    if (const auto dim = context_.dims.find(name); dim != context_.dims.end()) {
      node = dim->second;
    } else if (const auto var = vars_.find(name); var != vars_.end()) {
      const Node* named = var->second.is(Kind::text) ? lookup(var->second.text()) : nullptr;
      node = named != nullptr ? *named : var->second;
    }
  }
  const std::string_view text = trim(node.text());
  const Kind kind = node.is(Kind::text) ? plain_kind(text) : node.kind();
  if (kind == Kind::integer) return exact_integer(node, text);
  if (kind == Kind::real) return plain_real(text);
  if (kind != Kind::text) must_be(node, what, "a number");
  const std::string hint = did_you_mean(text, names_of(context_.dims));
  must_be(node, what, "a number or a dim",
          hint.empty() && is_identifier(text) ? "; define it in \"dims\"" : hint);
}

int64_t Scope::integer(Node node, std::string_view what) const {
  const Scalar value = number(node, what);
  const auto* real = std::get_if<double>(&value);
  if (real != nullptr && (*real != std::trunc(*real) || std::fabs(*real) >= 0x1p63)) {
    must_be(resolve(node), what, "a whole number of at most 64 bits");
  }
  return to_integer(value);
}

double Scope::real(Node node, std::string_view what) const {
  const double value = to_double(number(node, what));
  if (!std::isfinite(value)) must_be(resolve(node), what, "finite");
  return value;
}

double Scope::probability(Node node, std::string_view what) const {
  const double value = real(node, what);
  if (value < 0 || value > 1) must_be(resolve(node), what, "from 0 to 1");
  return value;
}

Fields::Fields(const Scope& scope, Node node, std::string_view what, Words keys)
    : scope_(scope), node_(node), what_(what), entries_(scope.entries(node, what)) {
  for (const Entry& entry : entries_) {
    const std::string_view key = entry.key.text();
    if (is_one_of(key, keys)) continue;
    scope.object(entry.key,
                 "unknown key " + in_quotes(key) + " in " + std::string(what) +
                     (contains(key, ":") ? "; put a space after the colon" : suggest(key, keys)));
  }
}

const Entry* Fields::find(std::string_view key) const {
  for (const Entry& entry : entries_) {
    if (entry.key.text() == key) return &entry;
  }
  return nullptr;
}

std::optional<Node> Fields::written(std::string_view key) const {
  const Entry* entry = find(key);
  if (entry == nullptr || entry->value.is(Kind::null)) return std::nullopt;
  return entry->value;
}

std::optional<Node> Fields::get(std::string_view key) const {
  const Entry* entry = find(key);
  if (entry == nullptr) return std::nullopt;
  const Node value = scope_.resolve(entry->value);
  return value.is(Kind::null) ? std::nullopt : std::optional(value);
}

Node Fields::need(std::string_view key) const {
  if (const std::optional<Node> value = get(key)) return *value;
  const std::string message = std::string(what_) + " needs " + in_quotes(key);
  for (const Entry& entry : entries_) {
    if (entry.key.text() == key) entry.key.fail(message + " to have a value");
    const std::string hint = did_you_mean(entry.key.text(), {std::string(key)});
    if (!hint.empty()) entry.key.fail(message + ", and has " + entry.key.describe() + hint);
  }
  node_.fail(message);
}

Node Fields::key(std::string_view key) const { return find(key)->key; }

std::string_view type_of(Node node) {
  const std::vector<Entry> entries = node.entries();
  if (entries.size() == 1 && is_one_of(entries[0].key.text(), {"ref", "var"})) {
    return entries[0].key.text();
  }
  for (const Entry& entry : entries) {
    if (entry.key.text() == "type") return entry.value.text();
  }
  return {};
}

Arg scalar_arg(Node node) {
  switch (node.kind()) {
    case Kind::null: return None{};
    case Kind::boolean: return plain_truth(node.text());
    case Kind::integer: return exact_integer(node, node.text());
    case Kind::real: return plain_real(node.text());
    default: return std::string(node.text());
  }
}

std::vector<Node> read_list(Node node, std::string_view what) {
  if (!node.is(Kind::list)) must_be(node, what, "a list", "; put it in [ ]");
  return node.items();
}

std::string read_text(Node node, std::string_view what) {
  if (!node.is_scalar() || node.is(Kind::null)) must_be(node, what, "text");
  return std::string(node.text());
}

bool read_flag(Node node, std::string_view what) {
  if (is_one_of(node.text(), {"0", "1"})) return node.text() == "1";
  if (plain_kind(node.text()) != Kind::boolean) must_be(node, what, "true or false");
  return plain_truth(node.text());
}

std::string read_choice(Node node, std::string_view what, Words choices) {
  std::string text = read_text(node, what);
  if (!is_one_of(text, choices)) {
    node.fail("unknown " + std::string(what) + " " + in_quotes(text) +
              suggest(text.substr(text.rfind('.') + 1), choices));
  }
  return text;
}

Dtype read_dtype(Node node) {
  const std::string text = read_text(node, "a dtype");
  if (const std::optional<Dtype> dtype = parse_dtype(text)) return *dtype;
  const std::string hint = did_you_mean(dtype_meant(text), dtype_names());
  node.fail("unknown dtype " + in_quotes(text) +
            (hint.empty() ? "; use one of " + join(dtype_names(), ", ") : hint));
}

std::string read_operator(Node node, Test& test) {
  std::string op = read_text(node, "an operator");
  if (!is_operator_name(op)) {
    const std::string meant = operator_meant(op);
    std::string hint = "; write it like aten::add or aten::add.Tensor";
    if (is_operator_name(meant)) hint = "; did you mean " + in_quotes(meant) + "?";
    if (op.starts_with("file:") || (op.starts_with("torch.nn.") && !contains(op, "functional"))) {
      hint = "; give it as the \"path\" of a module";
    }
    node.fail(in_quotes(op) + " is not an operator's name" + hint);
  }
  test.operators.push_back({op, node.place()});
  return op;
}

std::string read_path(Node node, Context& context) {
  constexpr std::string_view kPrefix = "file:";
  std::string path = read_text(node, "a path");
  if (is_dotted_name(path)) return path;
  const size_t colons = path.rfind("::");
  if (!path.starts_with(kPrefix) || colons == std::string::npos || colons <= kPrefix.size() ||
      !is_dotted_name(path.substr(colons + 2))) {
    node.fail(in_quotes(path) +
              " is not a path; write it like torch.nn.Linear or file:model.py::Net");
  }
  const fs::path file = path.substr(kPrefix.size(), colons - kPrefix.size());
  return std::string(kPrefix) + find_code_file(file, node, context).string() + path.substr(colons);
}

fs::path find_code_file(const fs::path& file, Node where, Context& context) {
  std::error_code failure;
  if (fs::exists(file, failure)) return *context.code_files.insert(file).first;
  for (const fs::path& suite : {fs::path(where.file()), context.path}) {
    const fs::path found = fs::canonical(suite.parent_path() / file, failure);
    if (!failure) return *context.code_files.insert(found).first;
  }
  return file;
}

bool is_one_of(std::string_view word, Words words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_identifier(std::string_view text) {
  const auto fits = [](unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); };
  return !text.empty() && (text[0] < '0' || text[0] > '9') && std::ranges::all_of(text, fits);
}

std::string suggest(std::string_view word, Words choices) {
  const std::vector<std::string> names(choices.begin(), choices.end());
  const std::string hint = did_you_mean(word, names);
  return hint.empty() ? "; use one of " + join(names, ", ") : hint;
}

std::vector<std::string> names_of(const Bindings& bindings) {
  std::vector<std::string> names;
  for (const auto& binding : bindings) names.emplace_back(binding.first);
  return names;
}

}  // namespace opcliff::suite
