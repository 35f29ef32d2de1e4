#include "run/packing.h"

#include <algorithm>
#include <utility>

#include "run/blame.h"
#include "run/confirmation.h"
#include "run/pack_outputs.h"
#include "run/second_opinion.h"
#include "support/chunk_search.h"
#include "support/log.h"

namespace opcliff {
namespace {

using Cases = PackSettler::Cases;

/// If an exception needs more cases than this together, the backend most likely has a limit on the
/// size of a graph, which is not worth reporting.
constexpr size_t kMostCasesOfAnError = 4;

Case merged(const Cases& cases) {
  std::vector<const Case*> members;
  for (const Prepared* prepared : cases) members.push_back(prepared->task.c.get());
  return merge(members);
}

std::vector<Cases> cut(const Cases& cases, size_t ways) {
  std::vector<Cases> parts(std::min(ways, cases.size()));
  for (size_t i = 0; i < cases.size(); ++i)
    parts[i * parts.size() / cases.size()].push_back(cases[i]);
  return parts;
}

bool is_failure(Verdict verdict) { return is_fault(verdict) || verdict == Verdict::unsupported; }

/// Whether what its parts did accounts for how a pack failed. An exception in one case does not
/// account for a crash of them all.
bool accounts_for(const std::set<Verdict>& parts, Verdict whole) {
  if (whole == Verdict::crash) return parts.contains(Verdict::crash);
  if (whole == Verdict::wrong) return parts.contains(whole) || parts.contains(Verdict::crash);
  return std::ranges::any_of(parts, [&](Verdict part) {
    return is_death(whole) ? is_death(part) : part != Verdict::imprecise;
  });
}

}  // namespace

void PackSettler::settle(Cases cases) {
  settle_part(std::move(cases), false);
  for (auto& [index, result] : std::exchange(held_, {})) listener_.done(index, std::move(result));
}

PackSettler::Failures PackSettler::settle_part(Cases cases, bool suspect) {
  Failures failures;
  std::erase_if(cases, [&](const Prepared* prepared) {
    if (cases.size() == 1 || !record_.is_suspect(*prepared)) return false;
    failures.merge(settle_alone(*prepared, false));
    return true;
  });
  if (cases.size() == 1) failures.merge(settle_alone(*cases[0], suspect));
  if (cases.size() <= 1) return failures;

  const std::string& backend = cases[0]->task.backend->name;
  const Execution execution = execute(cases, false);
  if (auto attempts = assess(cases, execution)) {
    log_line("pack of {} on {}: built in {:.2f} s, ran in {:.2f} s", cases.size(), backend,
             execution.build_seconds, execution.run_seconds);
    record_.note_success(cases, execution);
    failures.merge(confirm(cases, std::move(*attempts)));
    return failures;
  }
  const Outcome failure = execution.failure.value_or(Outcome{
      Verdict::wrong, Stage::compare, "the wrong number of outputs, or a write to an input"});
  log_line("pack of {} on {}: {}, so it is split: {}", cases.size(), backend, name(failure.verdict),
           headline(failure));
  Failures parts = split(cases, failure, execution.affected_outputs);
  if (!accounts_for(parts, failure.verdict)) {
    record_.note_needless_failure();
    keep_failing_pack(cases, failure);
    parts.insert(failure.verdict);
  }
  failures.merge(parts);
  return failures;
}

PackSettler::Failures PackSettler::settle_alone(const Prepared& prepared, bool suspect) {
  Result result = run_alone(executor_, prepared, suspect);
  record_.note_alone(prepared, result);
  if (accounts_for({result.verdict}, Verdict::wrong)) wrong_alone_.insert(prepared.index);
  return report(prepared, std::move(result));
}

PackSettler::Failures PackSettler::report(const Prepared& prepared, Result result) {
  const Verdict verdict = result.verdict;
  if (!is_failure(verdict)) {
    held_.emplace(prepared.index, std::move(result));
    return {};
  }
  listener_.done(prepared.index, std::move(result));
  return {verdict};
}

PackSettler::Failures PackSettler::split(const Cases& cases, const Outcome& failure,
                                         const std::vector<size_t>& affected_outputs) {
  Failures failures;
  std::vector<Cases> parts;
  if (const std::vector<bool> affected = owners_of(cases, affected_outputs); !affected.empty()) {
    record_.note_listing();
    Cases rest;
    for (size_t i = 0; i < cases.size(); ++i) {
      if (affected[i]) failures.merge(settle_alone(*cases[i], false));
      if (!affected[i]) rest.push_back(cases[i]);
    }
    failures.merge(settle_part(rest, false));
    return failures;
  }
  if (const std::vector<bool> named = blamed(cases, failure.message); !named.empty()) {
    // The first that is named; the others that are, which it may show to be suspects; the rest.
    parts.resize(3);
    for (size_t i = 0; i < cases.size(); ++i) {
      parts[named[i] ? std::min<size_t>(parts[0].size(), 1) : 2].push_back(cases[i]);
    }
  } else {
    // Each split of a pack that hangs costs one more time limit, so it is cut into eight at once.
    parts = cut(cases, failure.verdict == Verdict::hang || cases.size() == 3 ? 8 : 2);
  }
  for (const Cases& part : parts) {
    const bool suspect = failures.empty() && is_death(failure.verdict) &&
                         executor_.fresh_is_cheap(*cases[0]->task.backend);
    failures.merge(settle_part(part, suspect));
  }
  return failures;
}

PackSettler::Failures PackSettler::confirm(const Cases& cases, std::vector<Attempt> attempts) {
  Failures failures;
  std::optional<Outcome> unexplained;
  std::vector<size_t> others;
  for (size_t i = 0; i < cases.size(); ++i) {
    const Result& packed = attempts[i].result;
    if (!is_fault(packed.verdict) || cases[i]->task.shares) {
      others.push_back(i);
      continue;
    }
    Failures alone = settle_alone(*cases[i], true);
    if (packed.verdict == Verdict::wrong && !accounts_for(alone, Verdict::wrong)) {
      unexplained = {Verdict::wrong, Stage::compare, packed.case_id + ": " + packed.message};
    }
    failures.merge(alone);
  }
  if (!unexplained) {
    for (const size_t i : others) {
      failures.merge(report(*cases[i], reconsider(executor_, *cases[i], std::move(attempts[i]))));
    }
    return failures;
  }
  // A case was wrong in the pack and is not alone, so another case has damaged it. That one may
  // have passed in the pack, so all the others are run alone too.
  record_.note_needless_failure();
  Failures causes;
  for (const size_t i : others) causes.merge(settle_alone(*cases[i], false));
  if (!accounts_for(causes, Verdict::wrong)) keep_failing_pack(cases, *unexplained);
  failures.merge(causes);
  failures.insert(Verdict::wrong);
  return failures;
}

Execution PackSettler::execute(const Cases& cases, bool fresh) const {
  size_t most = 0;
  for (const Prepared* prepared : cases) most = std::max(most, prepared->inputs.size());
  std::vector<Inputs> samples(most);
  for (const Prepared* prepared : cases) {
    for (size_t sample = 0; sample < most; ++sample) {
      std::ranges::copy(prepared->inputs[sample % prepared->inputs.size()],
                        std::back_inserter(samples[sample]));
    }
  }
  const Case pack = merged(cases);
  Job job{pack,
          samples,
          *cases[0]->task.backend,
          cases[0]->rules.precision,
          record_.budget(executor_.budget(), cases.size()),
          fresh};
  job.backward = backward_of_pack(cases);
  job.pack = cases.size() > 1;
  for (const Prepared* each : cases)
    job.watched = fresh ? Watched::no : std::max(job.watched, each->task.watched);
  return executor_.execute(job);
}

/// Nothing if the outputs cannot be handed back to their cases.
std::optional<std::vector<Attempt>> PackSettler::assess(const Cases& cases,
                                                        const Execution& execution) const {
  const auto shares = shares_of(cases, execution);
  if (!shares) return std::nullopt;
  std::vector<Attempt> attempts;
  for (size_t i = 0; i < cases.size(); ++i) {
    attempts.push_back(opcliff::assess(executor_, *cases[i], shares->at(i)));
    attempts.back().result.packed = static_cast<int>(cases.size());
  }
  return attempts;
}

bool PackSettler::fails_together(const Cases& cases, Verdict verdict) const {
  const Execution execution = execute(cases, true);
  if (execution.failure) return execution.failure->verdict == verdict;
  const auto attempts = assess(cases, execution);
  if (verdict != Verdict::wrong || !attempts) return verdict == Verdict::wrong;
  // A case that is wrong alone has been reported, and says nothing of the others.
  for (size_t i = 0; i < cases.size(); ++i) {
    if (attempts->at(i).result.verdict == verdict && !wrong_alone_.contains(cases[i]->index))
      return true;
  }
  return false;
}

Cases PackSettler::fewest_that_fail(Cases cases, Verdict verdict) const {
  constexpr int kMostTries = 48;
  const size_t half = cases.size() / 2;
  ChunkSearch search(std::move(cases), half, /*fewest=*/2);
  for (int tries = 0; tries < kMostTries && search.next(); ++tries) {
    if (fails_together(search.candidate(), verdict)) search.accept();
  }
  return search.kept();
}

void PackSettler::keep_failing_pack(Cases cases, const Outcome& failure) {
  const Verdict verdict = failure.verdict;
  // A pack takes longer to convert, and more memory, than one case. But its tensors are small, so
  // it has no reason to run for long.
  const bool hung = verdict == Verdict::hang && failure.stage == Stage::run;
  const bool telling =
      verdict == Verdict::crash || verdict == Verdict::wrong || verdict == Verdict::error;
  if (!listener_.failing_pack || !(telling || hung)) return;
  Rate rate{1, 1};
  while (telling && rate.failures == 1 && rate.runs < kMostRuns) {
    ++rate.runs;
    if (fails_together(cases, verdict)) ++rate.failures;
  }
  const bool repeats = rate.failures == rate.runs;
  if (repeats && telling) cases = fewest_that_fail(std::move(cases), verdict);
  if (repeats && verdict == Verdict::error && cases.size() > kMostCasesOfAnError) return;

  auto pack = std::make_shared<Case>(merged(cases));
  pack->id.insert(0, kPackIdPrefix);
  const Task task{pack, cases[0]->task.backend, Task::Mode::alone};
  Result result = repeats ? run_alone(executor_, prepare(executor_, task, 0), true) : Result();
  // It had only overrun the tight budget of a pack.
  if (hung && (result.verdict != verdict || result.stage != Stage::run)) return;
  if (!is_fault(result.verdict)) {
    result = result_for(task, failure);
    result.rate = {rate.failures, rate.runs + (repeats ? 1 : 0)};
  }
  for (const Prepared* member : cases) {
    result.members.push_back(member->task.c->id);
    if (held_.contains(member->index)) held_.at(member->index).in_failing_pack = true;
  }
  listener_.failing_pack(*pack, *task.backend, std::move(result));
}

}  // namespace opcliff
