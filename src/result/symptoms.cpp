#include "result/symptoms.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <set>

#include "process/backtrace.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// Letters alone: sizes and addresses differ between two cases of one fault.
std::set<std::string> words_of(std::string_view text) {
  std::string letters;
  for (const char c : text.substr(0, 400)) {
    letters += std::isalpha(static_cast<unsigned char>(c)) != 0 ? c : ' ';
  }
  std::set<std::string> words;
  for (std::string& word : split(letters, ' ')) {
    if (word.size() > 1) words.insert(std::move(word));
  }
  return words;
}

bool alike(std::string_view a, std::string_view b) {
  const auto first = words_of(a);
  const auto second = words_of(b);
  const auto shared =
      std::ranges::count_if(first, [&](auto& word) { return second.contains(word); });
  return static_cast<size_t>(shared) * 4 >= std::min(first.size(), second.size()) * 3;
}

/// A device follows each of its errors with the same advice.
std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

std::string_view last_line(std::string_view output) {
  output = trim(output);
  return output.substr(output.rfind('\n') + 1);
}

/// The name of a library that a compiler generated differs from case to case.
std::string top_frame(const Result& result) {
  const std::string function = faulting_function(result.backtrace);
  return function.ends_with(".so") && !function.starts_with("lib") ? "" : function;
}

bool is_off_alike(const Mismatch& a, const Mismatch& b) {
  // One truth value differs from the other in only one way, which is no mark of a cause.
  if (std::holds_alternative<bool>(a.got_value()) || std::holds_alternative<bool>(b.got_value()))
    return false;
  // The values have only the digits of their dtype, so small differences agree only roughly.
  const auto near = [](double x, double y) {
    return x != 0 && std::fabs(x - y) < std::fabs(x) / 100;
  };
  const double got_a = to_double(a.got_value());
  const double got_b = to_double(b.got_value());
  const double expected_a = to_double(a.expected_value());
  const double expected_b = to_double(b.expected_value());
  // A zero is off by the factor 0, whatever has caused it.
  return near(got_a - expected_a, got_b - expected_b) ||
         (got_a != 0 && near(got_a / expected_a - 1, got_b / expected_b - 1));
}

}  // namespace

bool same_damage(const Result& a, const Result& b) {
  if (!same_symptom(a, b)) return false;
  if (a.mismatch && b.mismatch) {
    const auto dtype = [](const Observed& type) { return std::get<TensorType>(type).dtype; };
    switch (a.mismatch->kind) {
      case Mismatch::Kind::values: return is_off_alike(*a.mismatch, *b.mismatch);
      case Mismatch::Kind::dtype:
        return dtype(a.mismatch->got) == dtype(b.mismatch->got) &&
               dtype(a.mismatch->expected) == dtype(b.mismatch->expected);
      default: return false;
    }
  }
  const auto last_words = [](const Result& each) {
    return words_of(each.verdict == Verdict::error ? std::string_view(each.message)
                                                   : last_line(each.output));
  };
  if (!a.signal.empty() && a.signal != "SIGABRT") return !top_frame(a).empty();
  return !last_words(a).empty() && last_words(a) == last_words(b);
}

bool same_answer(const Result& a, const Result& b) {
  if (!a.mismatch || !b.mismatch || !same_symptom(a, b)) return same_damage(a, b);
  const Mismatch& x = *a.mismatch;
  const Mismatch& y = *b.mismatch;
  if (x.output != y.output || x.bad != y.bad) return false;
  if (x.bad == 0) return x.got == y.got;
  // Rounding decides which of two equal errors is the worst.
  if (std::isfinite(x.error)) return std::fabs(x.error - y.error) <= x.error / 100;
  const double got = to_double(x.got_value());
  return got == to_double(y.got_value()) ||
         (std::isnan(got) && std::isnan(to_double(y.got_value())));
}

bool wrong_alike(const Result& a, const Result& b) {
  const auto is_of_values = [](const Result& each) {
    return each.mismatch && each.mismatch->bad > 0;
  };
  return a.verdict == b.verdict && is_of_values(a) && is_of_values(b) &&
         a.mismatch->where.gradient_of.empty() == b.mismatch->where.gradient_of.empty();
}

bool same_symptom(const Result& a, const Result& b) {
  if (a.verdict != b.verdict || a.stage != b.stage) return false;
  if (a.mismatch && b.mismatch) {
    return a.mismatch->kind == b.mismatch->kind &&
           a.mismatch->where.gradient_of.empty() == b.mismatch->where.gradient_of.empty();
  }
  if (a.verdict == Verdict::crash) {
    // An abort's frames are the C library's and the interpreter's; its message tells it apart.
    const bool speaks = a.signal.empty() || a.signal == "SIGABRT";
    const bool dies = !a.signal.empty() || a.exit_status;
    return a.signal == b.signal && a.exit_status == b.exit_status && top_frame(a) == top_frame(b) &&
           (!speaks || alike(last_line(a.output), last_line(b.output))) &&
           (dies || alike(first_line(a.message), first_line(b.message)));
  }
  if (is_death(a.verdict)) return true;
  const auto type = [](const std::string& message) { return message.substr(0, message.find(':')); };
  return type(a.message) == type(b.message) && alike(headline(a), headline(b));
}

}  // namespace opcliff
