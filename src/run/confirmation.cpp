#include "run/confirmation.h"

#include <algorithm>

#include "run/attempt.h"
#include "run/free_choices.h"
#include "run/second_opinion.h"

namespace opcliff {
namespace {

/// Runs a case again that has failed in a worker which had run others.
Attempt confirm_failure(const Executor& executor, const Prepared& prepared, Attempt first) {
  const auto in_fresh_worker = [&] {
    bool fresh = true;
    return attempt(executor, prepared, fresh);
  };
  std::vector<Attempt> runs;
  runs.push_back(in_fresh_worker());
  // The fresh worker's verdict stands alone in two cases. The used worker ran out of memory while
  // it still held what other cases had left. Or this is a probe, whose worker has run variants of a
  // known fault, any of which may have corrupted it.
  if (runs[0].result.verdict == first.result.verdict ||
      first.result.verdict == Verdict::out_of_memory || prepared.task.mode == Task::Mode::probe) {
    return std::move(runs[0]);
  }
  // A run that there was no memory for says nothing against the failure.
  if (runs[0].result.verdict == Verdict::skipped) return first;
  while (runs.size() + 1 < kMostRuns && executor.fresh_is_cheap(*prepared.task.backend)) {
    runs.push_back(in_fresh_worker());
  }
  // Last, so that evidence from a fresh worker is preferred.
  runs.push_back(std::move(first));
  const auto rank = [](const Attempt& run) {
    return std::pair(!is_fault(run.result.verdict), run.result.verdict);
  };
  const auto worst = std::ranges::min_element(runs, {}, rank);
  const auto failures = static_cast<int>(std::ranges::count(runs, rank(*worst), rank));
  // This goes last, as a message's first words tell one exception from another.
  if (worst + 1 == runs.end()) worst->result.message += "; only after other cases in its worker";
  worst->result.rate = {failures, static_cast<int>(runs.size())};
  return std::move(*worst);
}

}  // namespace

Result run_alone(const Executor& executor, const Prepared& prepared, bool suspect) {
  const Task& task = prepared.task;
  const bool probe = task.mode == Task::Mode::probe;
  if (prepared.rejection && (!prepared.rejection->raised || probe || task.only_valid)) {
    return result_for(task, prepared.rejection->outcome);
  }
  // Waiting out a hang twice would double its cost, so a suspect always starts fresh.
  bool fresh = suspect || is_quarantined(executor, task);
  Attempt first = attempt(executor, prepared, fresh);
  if (auto allowed = task.backend->runs_kernels
                         ? allow_free_choices(executor, prepared, first.result)
                         : std::nullopt)
    return std::move(*allowed);
  const Verdict verdict = first.result.verdict;
  // A device reports its own faults with the run that caused them, and the process lives.
  const bool died = !first.result.signal.empty() || first.result.exit_status;
  const bool in_doubt = probe ? verdict == Verdict::crash && (died || !task.backend->accelerator)
                              : is_fault(verdict) && verdict != Verdict::hang;
  if (in_doubt && !fresh) first = confirm_failure(executor, prepared, std::move(first));
  return reconsider(executor, prepared, std::move(first));
}

}  // namespace opcliff
