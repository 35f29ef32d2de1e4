#include "run/packing.h"

#include <algorithm>
#include <cctype>

#include "support/text.h"

namespace opcliff {
namespace {

using Cases = PackSettler::Cases;

Case merged(const Cases& cases) {
  std::vector<const Case*> members;
  for (const Prepared* prepared : cases) members.push_back(prepared->task.c.get());
  return merge(members);
}

/// Lower-case letters and digits alone, a space before each word: "aten.max_pool2d" and "MaxPool2d"
/// both hold " maxpool2d ".
std::string words_of(std::string_view text) {
  std::string words = " ";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c != '_') words += std::isalnum(byte) != 0 ? static_cast<char>(std::tolower(byte)) : ' ';
  }
  return words + " ";
}

/// The cases whose outputs an adapter has listed at the end of an error.
std::vector<bool> listed(const Cases& cases, const std::string& message) {
  constexpr std::string_view kHeading = "\nOutputs affected: ";
  const size_t start = message.rfind(kHeading);
  if (start == std::string::npos) return {};
  const std::string numbers =
      words_of(message.substr(start, message.find('\n', start + 1) - start));
  std::vector<bool> named(cases.size());
  for (size_t i = 0, output = 0; i < cases.size(); ++i) {
    for (const size_t end = output + cases[i]->evaluations[0].outputs.size(); output < end;
         ++output)
      named[i] = named[i] || contains(numbers, words_of(std::to_string(output)));
  }
  return std::ranges::count(named, true) > 0 ? named : std::vector<bool>();
}

/// The cases that an error names, by a step or by an operator.
std::vector<bool> blamed(const Cases& cases, const std::string& message) {
  const std::string words = words_of(message);
  const auto by_step = [&](size_t i) { return contains(message, "_" + pack_prefix(i)); };
  const auto by_operator = [&](size_t i, std::string_view before) {
    return std::ranges::any_of(cases[i]->evaluations[0].steps, [&](const auto& step) {
      return std::ranges::any_of(step.second.calls, [&](const Call& call) {
        return contains(words, std::string(before) + words_of(base_name(call.op)));
      });
    });
  };
  const std::array<std::function<bool(size_t)>, 4> clues = {
      by_step, [&](size_t i) { return by_operator(i, "aten"); },
      [&](size_t i) { return by_operator(i, "aten "); },
      [&](size_t i) { return by_operator(i, ""); }};
  for (const auto& clue : clues) {
    std::vector<bool> named(cases.size());
    for (size_t i = 0; i < cases.size(); ++i) named[i] = clue(i);
    const auto count = static_cast<size_t>(std::ranges::count(named, true));
    if (count > 0 && count * 2 <= cases.size()) return named;
  }
  return {};
}

std::vector<Cases> cut(const Cases& cases, size_t ways) {
  std::vector<Cases> parts(std::min(ways, cases.size()));
  for (size_t i = 0; i < cases.size(); ++i)
    parts[i * parts.size() / cases.size()].push_back(cases[i]);
  return parts;
}

bool is_failure(Verdict verdict) { return is_fault(verdict) || verdict == Verdict::unsupported; }

}  // namespace

bool PackSettler::settle(Cases cases, bool suspect) {
  bool failed = false;
  std::erase_if(cases, [&](const Prepared* prepared) {
    if (cases.size() == 1 || !record_.is_suspect(*prepared)) return false;
    failed = settle_alone(*prepared, false) || failed;
    return true;
  });
  if (cases.empty()) return failed;
  if (cases.size() == 1) return settle_alone(*cases[0], suspect) || failed;

  const Execution execution = execute(cases, false);
  if (auto results = assess(cases, execution)) {
    record_.note_success(cases.size(), execution);
    return confirm(cases, std::move(*results)) || failed;
  }
  const Outcome failure = execution.failure.value_or(Outcome{Verdict::wrong});
  if (split(cases, failure)) return true;
  record_.note_needless_failure();
  keep_failing_pack(cases, failure.verdict);
  return true;
}

bool PackSettler::settle_alone(const Prepared& prepared, bool suspect) {
  Result result = bench_.run_alone(prepared, suspect);
  const Verdict verdict = result.verdict;
  record_.note_alone(prepared, verdict);
  listener_.done(prepared.index, std::move(result));
  return is_failure(verdict);
}

bool PackSettler::split(const Cases& cases, const Outcome& failure) {
  std::vector<Cases> parts;
  if (const std::vector<bool> affected = listed(cases, failure.message); !affected.empty()) {
    record_.note_listing();
    bool failed = false;
    Cases rest;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (affected[i]) failed = settle_alone(*cases[i], false) || failed;
      if (!affected[i]) rest.push_back(cases[i]);
    }
    return settle(rest) || failed;
  }
  if (const std::vector<bool> named = blamed(cases, failure.message); !named.empty()) {
    // The first that is named; the others that are, which it may show to be suspects; the rest.
    parts.resize(3);
    for (size_t i = 0; i < cases.size(); ++i) {
      parts[named[i] ? std::min<size_t>(parts[0].size(), 1) : 2].push_back(cases[i]);
    }
  } else {
    // Each level of a hang's search costs a wait, so there are few of them.
    parts = cut(cases, failure.verdict == Verdict::hang || cases.size() == 3 ? 8 : 2);
  }
  bool failed = false;
  for (const Cases& part : parts) {
    const bool suspect =
        !failed && is_death(failure.verdict) && bench_.fresh_is_cheap(*cases[0]->task.backend);
    failed = settle(part, suspect) || failed;
  }
  return failed;
}

bool PackSettler::confirm(const Cases& cases, std::vector<Result> results) {
  bool failed = false;
  std::optional<Verdict> unexplained;
  Cases passed;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (is_fault(results[i].verdict)) {
      const bool fails_alone = settle_alone(*cases[i], true);
      failed = failed || fails_alone;
      if (!fails_alone && results[i].verdict == Verdict::wrong) unexplained = Verdict::wrong;
    } else if (bench_.is_doubtful(*cases[i], results[i])) {
      failed = settle_alone(*cases[i], false) || failed;
    } else {
      passed.push_back(cases[i]);
      continue;
    }
    results[i].packed = 0;
  }
  if (!unexplained) {
    for (size_t i = 0; i < cases.size(); ++i) {
      if (results[i].packed > 0) listener_.done(cases[i]->index, std::move(results[i]));
    }
    return failed;
  }
  // Damage has landed on another case than its cause, so no pass of this pack can be trusted.
  record_.note_needless_failure();
  for (const Prepared* prepared : passed) failed = settle_alone(*prepared, false) || failed;
  if (!failed) keep_failing_pack(cases, *unexplained);
  return true;
}

Execution PackSettler::execute(const Cases& cases, bool fresh) const {
  size_t most = 0;
  for (const Prepared* prepared : cases) most = std::max(most, prepared->references.size());
  std::vector<Inputs> samples(most);
  for (const Prepared* prepared : cases) {
    for (size_t sample = 0; sample < most; ++sample) {
      std::ranges::copy(prepared->references[sample % prepared->references.size()]->inputs(),
                        std::back_inserter(samples[sample]));
    }
  }
  return bench_.execute(merged(cases), samples, *cases[0]->task.backend, cases[0]->rules.precision,
                        {}, record_.budget(bench_.budget(), cases.size()), fresh);
}

/// Nothing if the outputs cannot be handed back to their cases.
std::optional<std::vector<Result>> PackSettler::assess(const Cases& cases,
                                                       const Execution& execution) const {
  size_t total = 0;
  for (const Prepared* prepared : cases) total += prepared->evaluations[0].outputs.size();
  const auto complete = [&](const auto& outputs) { return outputs.size() == total; };
  if (execution.failure || !execution.clobbered.empty() ||
      !std::ranges::all_of(execution.outputs, complete) ||
      !(execution.on_device.empty() || complete(execution.on_device))) {
    return std::nullopt;
  }
  std::vector<Result> results;
  ptrdiff_t first = 0;
  for (const Prepared* prepared : cases) {
    const ptrdiff_t end = first + std::ssize(prepared->evaluations[0].outputs);
    Execution share{.took_float32 = execution.took_float32};
    for (const auto& outputs : execution.outputs) {
      share.outputs.emplace_back(outputs.begin() + first, outputs.begin() + end);
    }
    if (!execution.on_device.empty()) {
      share.on_device.assign(execution.on_device.begin() + first,
                             execution.on_device.begin() + end);
    }
    results.push_back(bench_.assess(*prepared, share));
    results.back().packed = static_cast<int>(cases.size());
    first = end;
  }
  return results;
}

bool PackSettler::fails_together(const Cases& cases, Verdict verdict) const {
  const Execution execution = execute(cases, true);
  if (execution.failure) return execution.failure->verdict == verdict;
  const auto results = assess(cases, execution);
  return verdict == Verdict::wrong &&
         (!results || std::ranges::count(*results, Verdict::wrong, &Result::verdict) > 0);
}

void PackSettler::keep_failing_pack(Cases cases, Verdict verdict) {
  // Exceptions and overruns in a pack say more about its size than about the backend.
  const bool telling = verdict == Verdict::crash || verdict == Verdict::wrong;
  if (!telling || !listener_.failing_pack || !fails_together(cases, verdict)) return;
  constexpr int kMostTries = 48;
  int tries = 0;
  for (size_t chunk = cases.size() / 2; chunk > 0; chunk /= 2) {
    for (size_t first = 0;
         first < cases.size() && cases.size() >= chunk + 2 && tries < kMostTries;) {
      Cases fewer = cases;
      const auto start = fewer.begin() + static_cast<ptrdiff_t>(first);
      fewer.erase(start, start + static_cast<ptrdiff_t>(std::min(chunk, fewer.size() - first)));
      ++tries;
      if (fails_together(fewer, verdict)) {
        cases = std::move(fewer);
      } else {
        first += chunk;
      }
    }
  }
  auto pack = std::make_shared<Case>(merged(cases));
  pack->id.insert(0, "pack:");
  const Backend& backend = *cases[0]->task.backend;
  Result result = bench_.run_alone(bench_.prepare({pack, &backend, Task::Mode::alone}, 0), true);
  if (is_fault(result.verdict)) listener_.failing_pack(*pack, backend, std::move(result));
}

}  // namespace opcliff
