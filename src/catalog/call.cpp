// Turns the text of a row's call into steps.
#include <charconv>
#include <limits>
#include <stdexcept>

#include "catalog/draft.h"

namespace opcliff::catalog {
namespace {

constexpr auto kNowhere = std::string_view::npos;

/// Digits with an optional sign and point. Dividing two exact numbers rounds as parsing does.
std::optional<Arg> parse_number(std::string_view text) {
  const size_t point = text.find('.');
  std::string digits(text);
  if (point != kNowhere) digits.erase(point, 1);
  int64_t whole = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, whole).ptr != end) return std::nullopt;
  if (point == kNowhere) return whole;
  double scale = 1;
  for (size_t place = point + 1; place < text.size(); ++place) scale *= 10;
  return static_cast<double>(whole) / scale;
}

std::optional<Arg> literal(std::string_view word) {
  if (word == "none") return None{};
  if (word == "true" || word == "false") return word == "true";
  if (word == "inf") return std::numeric_limits<double>::infinity();
  if (word == "-inf") return -std::numeric_limits<double>::infinity();
  if (word.starts_with('\'')) return std::string(word.substr(1));
  if (word.ends_with("_format")) return Symbol{"memory_format", std::string(word)};
  if (const auto dtype = parse_dtype(word)) return *dtype;
  return parse_number(word);
}

std::string in_place_name(std::string_view name) {
  if (name == "pow.Tensor_Scalar") return "pow_.Scalar";
  if (name == "pow.Tensor_Tensor") return "pow_.Tensor";
  if (name == "floor_divide") return "floor_divide_.Tensor";
  return std::string(name).insert(std::min(name.find('.'), name.size()), "_");
}

/// Layers expect tuples where operators take lists.
void make_tuples(Construct& layer) {
  const auto convert = [](Arg& arg) {
    if (const Args* items = arg.get<Args>()) arg = Tuple{*items};
  };
  for (Arg& arg : layer.args) convert(arg);
  for (NamedArg& named : layer.kwargs) convert(named.value);
}

}  // namespace

std::vector<std::string_view> pieces(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> found;
  for (size_t start = text.find_first_not_of(separators); start != kNowhere;) {
    const size_t end = text.find_first_of(separators, start);
    found.push_back(text.substr(start, end - start));
    start = text.find_first_not_of(separators, end);
  }
  return found;
}

std::string full_name(std::string_view name) {
  if (name.starts_with("chain:")) return std::string(name);
  if (name.starts_with("nn.")) return "torch." + std::string(name);
  return "aten::" + std::string(name) + (name.find('.') == kNowhere ? ".default" : "");
}

std::vector<std::string> operators_of(const Entry& entry) {
  std::vector<std::string> names;
  if (!entry.is_script()) names.push_back(full_name(entry.name));
  if (entry.has(kInPlace)) names.push_back(full_name(in_place_name(entry.name)));
  for (const std::string_view statement : pieces(entry.row->call, ";")) {
    const std::vector<std::string_view> texts = pieces(statement);
    if (!texts[0].ends_with(':')) continue;
    for (const std::string_view op : pieces(texts[1], "|")) names.push_back(full_name(op));
  }
  return names;
}

/// Nothing means that the argument is left out.
std::optional<Arg> Draft::dtype_word(std::string_view word) {
  const Dtype from = x_.dtype;
  Dtypes choices = kReal;
  if (word == "wider") {
    if (in_place_ || is_complex(from) || elements_ > two_to(25)) return std::nullopt;
    if (!wants(Aim::dtype_argument) && !chance(0.1)) return std::nullopt;
    choices = from == Dtype::float64 ? only(from) : kFull;
    if (!is_float(from) && entry_->has(kToLong)) choices |= kLong | only(Dtype::int32);
  } else if (is_complex(from)) {
    choices = kComplex;
  } else if (is_float(from)) {
    // A float that the integer cannot hold converts to anything.
    const bool fits = values_.size() == 1 && (rule_on("values") == nullptr || wants(Aim::ties));
    choices = kFloats | kBool | (fits ? kSigned : 0);
  }
  if (word == "cast" && is_giant()) choices &= kHalves | kSingle;
  if (word == "cast" && chained_ && chance(0.6)) choices &= kFloats;
  result_dtype_ = any_of(choices == only(from) ? choices : choices & ~only(from));
  reach(Aim::dtype_argument);
  return result_dtype_;
}

/// The words that any family may use, each drawn afresh.
std::optional<Arg> Draft::drawn_word(std::string_view word) {
  if (word == "flag") return !plain(0.5);
  if (word == "number") return number();
  if (word == "scalar") return scalar(Domain::any);
  if (word == "shape") return int_list(x_.shape);
  if (word == "type") return x_.dtype;
  // Of a loss, only 0 keeps its rows apart.
  if (word == "reduction") return literal(wants(Aim::many_rows) ? "0" : alternative("1|0|2"));
  if (word != "fill") return literal(word);
  if (is_float(x_.dtype) && !chained_ && chance(0.15)) return literal("-inf");
  return scalar(Domain::any);
}

std::string_view Draft::alternative(std::string_view text) {
  const std::vector<std::string_view> options = pieces(text, "|");
  if (const Rule* mode = rule(Aim::mode);
      mode != nullptr && text.find('\'') != kNowhere && std::ssize(options) > mode->amount) {
    reach(Aim::mode);
    reach(Aim::non_default);
    return options[static_cast<size_t>(mode->amount)];
  }
  if (options.size() == 1 || plain(0.35)) return options[0];
  return options[1 + position(options.size() - 1)];
}

std::optional<Arg> Draft::argument(std::string_view text) {
  text = alternative(text);
  if (text == "_") return std::nullopt;
  if (text == "wider" || text == "cast") return dtype_word(text);
  if (text.starts_with('[')) {
    Args items;
    for (const std::string_view item : pieces(text, "[,]")) items.push_back(*argument(item));
    return items;
  }
  const std::string_view word = text.substr(0, text.find('.'));
  for (auto bound = words_.rbegin(); bound != words_.rend(); ++bound) {
    if (bound->first != word) continue;
    if (word == text) return bound->second;
    return Ref{bound->second.get<Ref>()->name, text.back() - '0'};
  }
  for (const auto& [offered, operand] : offers_) {
    if (offered != word) continue;
    let(word, add(operand));
    return words_.back().second;
  }
  std::optional<Arg> drawn = drawn_word(text);
  if (!drawn) throw std::logic_error(full_name(entry_->name) + ": no word " + std::string(text));
  return drawn;
}

void Draft::fill_arguments(std::span<const std::string_view> texts, Args& args, Kwargs& kwargs) {
  bool ended = false;
  for (const std::string_view text : texts) {
    const size_t equals = text.find('=');
    if (equals != kNowhere) {
      std::optional<Arg> value = argument(text.substr(equals + 1));
      if (value) kwargs.push_back({std::string(text.substr(0, equals)), std::move(*value)});
    } else if (!ended) {
      std::optional<Arg> value = argument(text);
      ended = !value;
      if (value) args.push_back(std::move(*value));
    }
  }
}

Ref Draft::write_statement(std::string_view statement, std::string_view name) {
  const std::vector<std::string_view> all = pieces(statement);
  std::span<const std::string_view> texts = all;
  std::string_view word = "out";
  Step step;
  if (texts[0].ends_with(':')) {
    name = word = texts[0].substr(0, texts[0].size() - 1);
    step.op = full_name(alternative(texts[1]));
    texts = texts.subspan(2);
  } else if (entry_->is_layer()) {
    const auto slash = static_cast<size_t>(std::ranges::find(texts, "/") - texts.begin());
    step.module = Construct{full_name(entry_->name)};
    fill_arguments(texts.first(slash), step.module->args, step.module->kwargs);
    make_tuples(*step.module);
    texts = texts.subspan(slash + 1);
  } else {
    step.op = in_place_ ? full_name(in_place_name(entry_->name)) : full_name(entry_->name);
  }
  fill_arguments(texts, step.args, step.kwargs);
  step.name = unique(name);
  const Ref result{step.name};
  let(word, result);
  case_.steps.push_back(std::move(step));
  return result;
}

}  // namespace opcliff::catalog
