#include "reduce/prober.h"

#include <algorithm>
#include <utility>

#include "graph/wire.h"
#include "result/symptoms.h"
#include "run/parts.h"
#include "space/kernel_space.h"

namespace opcliff {
namespace {

constexpr int64_t kLuckyBytes = 256;
/// With fewer cases, a shared graph and its control cost more than a conversion for each.
constexpr size_t kFewestShared = 3;
constexpr int64_t kMostSharedBytes = 1 << 17;
/// How many passes are run again, to catch a fault that was taken for steady and is not.
constexpr size_t kRecheckedPasses = 8;
/// How many results from shared graphs are run again alone. A false pass would be a false
/// condition.
constexpr size_t kRecheckedSharedPasses = 4;
constexpr size_t kRecheckedSharedFailures = 1;

/// The keys of at most so many of the experiments with this sign, spread evenly.
std::vector<std::string> some_keys(const std::vector<Experiment>& evidence, Sign sign,
                                   const std::map<std::string, Task>& among, size_t most) {
  std::vector<std::string> all;
  for (const Experiment& each : evidence) {
    const std::string& key = each.trial.key;
    if (each.trial.sign == sign && among.contains(key) && std::ranges::count(all, key) == 0)
      all.push_back(key);
  }
  std::vector<std::string> some;
  const size_t count = std::min(most, all.size());
  for (size_t i = 0; i < count; ++i) some.push_back(all[i * all.size() / count]);
  return some;
}

/// Only a giant is judged by parts, so a fault that small cases have too is not taken for a stray.
bool may_stray(const Result& result) {
  if (result.verdict == Verdict::crash) return result.stage == Stage::run;
  return result.verdict == Verdict::wrong && (result.by_rows || result.by_stretches);
}

/// No index overflows in a small case, so its crash has another cause than a giant's wrong values.
bool is_unrelated_crash(const Case& c, const Result& result, const Result& target) {
  constexpr int64_t kMostBytes = 1 << 20;
  return result.verdict == Verdict::crash && target.verdict == Verdict::wrong &&
         input_bytes(c) <= kMostBytes;
}

bool is_drawn(const Input& input) {
  const Fill& fill = input.spec.fill;
  return !std::holds_alternative<Given>(fill) && !std::holds_alternative<Full>(fill) &&
         !std::holds_alternative<Arange>(fill);
}

}  // namespace

Case redrawn(Case c, size_t draw) {
  for (Input& input : c.inputs) input.stream += input.name + std::to_string(draw);
  return c;
}

void Prober::set_tries(int tries) {
  if (tries > tries_) {
    results_.clear();
    passed_.clear();
  }
  tries_ = tries;
}

bool Prober::is_excluded(const Case& c) {
  const Evaluation* trace = exclusion_ || passing_exclusion_ ? shapes(c) : nullptr;
  return trace != nullptr && ((exclusion_ && exclusion_(c, *trace)) ||
                              (passing_exclusion_ && passing_exclusion_(c, *trace)));
}

void Prober::check_budget() const {
  if (std::chrono::steady_clock::now() > deadline_) throw OutOfBudget();
}

/// Core ML moves small models to the CPU, where a fault of the device cannot show.
bool Prober::has_evaded(const Result& result) const {
  return result.verdict == Verdict::fallback && backend_.accelerator && !target_.off_device &&
         target_.stage >= Stage::load;
}

int Prober::evasions() const {
  return static_cast<int>(
      std::ranges::count_if(results_, [&](const auto& each) { return has_evaded(each.second); }));
}

bool Prober::fails_like_target(const Result& result) const {
  // Whether poison gives a NaN depends on how much of it is read.
  return same_symptom(result, target_) || (backend_.runs_kernels && wrong_alike(result, target_)) ||
         (strays_ && result.verdict != target_.verdict && may_stray(result) && may_stray(target_));
}

bool Prober::has_seen_both() const {
  return std::ranges::any_of(results_, [&](const auto& each) {
    return each.second.verdict != target_.verdict && fails_like_target(each.second);
  });
}

Sign Prober::sign_of(const Result& result) const {
  if (fails_like_target(result)) return Sign::fails;
  if (has_evaded(result)) return Sign::other;
  // A kernel may overwrite an input in every run, and have other faults in some.
  if (backend_.runs_kernels && result.has_right_values &&
      !(target_.mismatch && target_.mismatch->kind == Mismatch::Kind::clobbered &&
        result.mismatch->kind == Mismatch::Kind::overrun))
    return Sign::passes;
  if (result.message == kOnlyRun &&
      (!target_.mismatch || target_.mismatch->kind == Mismatch::Kind::overrun))
    return Sign::passes;
  const bool right = result.verdict == Verdict::pass || result.verdict == Verdict::fallback;
  // A backend that can only convert on this machine passes by converting.
  return right || result.verdict == Verdict::converted ? Sign::passes : Sign::other;
}

std::vector<Result> Prober::execute(std::vector<Task> tasks) {
  for (Task& task : tasks) {
    task.isolated = isolated_;
    task.may_corrupt = target_.verdict == Verdict::crash && !target_.signal.empty();
  }
  std::vector<Result> results(tasks.size());
  for (size_t first = 0; first < tasks.size(); first += 4 * jobs()) {
    check_budget();
    const std::span batch =
        std::span(tasks).subspan(first, std::min(4 * jobs(), tasks.size() - first));
    runner_.run(batch, {[&](size_t task, Result result) {
                  runs_ += result.verdict == Verdict::invalid ? 0 : 1;
                  if (strays_ && is_unrelated_crash(*batch[task].c, result, target_))
                    result.verdict = Verdict::inconclusive;
                  results[first + task] = std::move(result);
                }});
  }
  return results;
}

std::vector<Trial> Prober::run_tasks(std::vector<Task> tasks) {
  std::vector<std::string> keys;
  std::map<std::string, Task> unknown;
  for (Task& task : tasks) {
    task.mode = Task::Mode::probe;
    task.seconds = target_.verdict == Verdict::hang ? kHangProbeSeconds : patience_;
    if (hurried_) hurry_if_large(task);
    std::string key = task.backend->name + content_hash(*task.c);
    if (task.baseline != nullptr) key += task.baseline->name + content_hash(*task.baseline_case);
    if (!results_.contains(key) && is_excluded(*task.c)) {
      results_[key] = result_for(
          task, {Verdict::skipped, Stage::exporting, "it meets the conditions of another finding"});
    }
    if (!results_.contains(key)) unknown.emplace(key, task);
    keys.push_back(std::move(key));
  }
  for (int attempt = 1; !unknown.empty(); ++attempt) {
    std::vector<Task> batch;
    for (const auto& [key, task] : unknown) batch.push_back(task);
    auto next = unknown.begin();
    for (Result& result : execute(batch)) {
      if (attempt < tries_ && sign_of(result) == Sign::passes) {
        ++next;
      } else {
        if (sign_of(result) == Sign::passes) passed_.insert(*next);
        results_[next->first] = std::move(result);
        next = unknown.erase(next);
      }
    }
  }
  std::vector<Trial> trials;
  for (const std::string& key : keys)
    trials.push_back({sign_of(results_[key]), results_[key], key});
  return trials;
}

std::vector<Trial> Prober::run(const std::vector<Case>& cases) {
  std::vector<Task> tasks;
  for (const Case& c : cases) tasks.push_back({std::make_shared<const Case>(c), &backend_});
  return run_tasks(std::move(tasks));
}

/// Fills in the results of those cases that it can. The others are left to run alone.
void Prober::run_shared(const std::vector<Case>& cases) {
  if (!control_ || backend_.runs_kernels || tries_ > 1 || target_.verdict != Verdict::wrong) return;
  std::map<std::string, Task> unknown;
  for (const Case& c : cases) {
    const std::string key = backend_.name + content_hash(c);
    if (input_bytes(c) <= kMostSharedBytes && !results_.contains(key) && !is_excluded(c))
      unknown.emplace(key, Task{std::make_shared<const Case>(c), &backend_, Task::Mode::probe});
  }
  if (unknown.size() < kFewestShared) return;
  std::vector<Task> tasks = {{control_, &backend_, Task::Mode::probe}};
  for (const auto& [key, task] : unknown) tasks.push_back(task);
  for (Task& task : tasks) {
    task.shares = true;
    task.seconds = patience_;
  }
  std::vector<Result> results(tasks.size());
  check_budget();
  // Cases that are slow to convert fall out of their pack, and there may be a hundred of them.
  runner_.run(tasks, {[&](size_t task, Result result) {
                results[task] = std::move(result);
                check_budget();
              }});
  control_lapsed_ = results[0].packed <= 1 && sign_of(results[0]) == Sign::passes;
  if (sign_of(results[0]) != Sign::fails) return control_.reset();
  auto result = results.begin();
  for (auto& [key, task] : unknown) {
    ++result;
    runs_ += result->verdict == Verdict::invalid ? 0 : 1;
    // A pack's size and placement say nothing of what else went wrong, or of where a case runs.
    if (result->packed > 1 && sign_of(*result) == Sign::other) continue;
    if (result->packed > 1) shared_.emplace(key, task);
    if (sign_of(*result) == Sign::passes) passed_.emplace(key, task);
    results_[key] = std::move(*result);
  }
}

bool Prober::end_sharing(const std::vector<Experiment>& evidence) {
  control_.reset();
  const std::map<std::string, Task> shared = std::exchange(shared_, {});
  std::vector<Task> tasks;
  std::vector<Sign> signs;
  for (const auto& [sign, most] : {std::pair(Sign::passes, kRecheckedSharedPasses),
                                   std::pair(Sign::fails, kRecheckedSharedFailures)}) {
    for (const std::string& key : some_keys(evidence, sign, shared, most)) {
      tasks.push_back(shared.at(key));
      passed_.erase(key);
    }
    signs.resize(tasks.size(), sign);
  }
  if (std::ranges::equal(execute(tasks), signs, {}, [&](const Result& r) { return sign_of(r); }))
    return true;
  for (const auto& [key, task] : shared) results_.erase(key);
  redrawn_failures_.clear();
  return false;
}

std::vector<Trial> Prober::run_carefully(const std::vector<Case>& cases) {
  run_shared(cases);
  std::vector<Trial> trials = run(cases);
  const auto is_lucky = [](const Input& input) {
    return is_drawn(input) && byte_size(input.spec.type) <= kLuckyBytes;
  };
  std::vector<size_t> owners;
  std::vector<Case> others;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (trials[i].sign != Sign::passes || !target_.mismatch ||
        input_bytes(cases[i]) > 4 * kLuckyBytes ||
        std::ranges::none_of(cases[i].inputs, is_lucky)) {
      continue;
    }
    owners.insert(owners.end(), 2, i);
    others.insert(others.end(), {redrawn(cases[i], 0), redrawn(cases[i], 1)});
  }
  run_shared(others);
  std::vector<Trial> again = run(others);
  for (size_t k = 0; k < again.size(); ++k) {
    if (again[k].sign != Sign::fails) continue;
    redrawn_failures_[backend_.name + content_hash(cases[owners[k]])] = again[k].result;
    trials[owners[k]] = std::move(again[k]);
  }
  return trials;
}

Trial Prober::known(const std::string& hash) const {
  const std::string key = backend_.name + hash;
  for (const auto* results : {&redrawn_failures_, &results_}) {
    if (const auto found = results->find(key); found != results->end())
      return {sign_of(found->second), found->second, key};
  }
  return {};
}

bool Prober::passes_repeat(const std::vector<Experiment>& evidence) {
  if (std::exchange(control_lapsed_, false)) return false;
  std::vector<Task> tasks;
  for (const std::string& key : some_keys(evidence, Sign::passes, passed_, kRecheckedPasses))
    tasks.push_back(passed_.extract(key).mapped());
  // One that fails on other values is the most suspect. Most small ones pass for good reason.
  while (tasks.size() < kRecheckedPasses && !passed_.empty()) {
    const auto suspect = std::ranges::max_element(passed_, {}, [&](const auto& each) {
      const int64_t bytes = input_bytes(*each.second.c);
      return std::pair(redrawn_failures_.contains(each.first),
                       bytes <= kMostSharedBytes ? bytes : -bytes);
    });
    tasks.push_back(passed_.extract(suspect).mapped());
  }
  return std::ranges::none_of(execute(tasks),
                              [&](const Result& result) { return sign_of(result) == Sign::fails; });
}

std::vector<Result> Prober::repeat(const Case& c, int times) {
  // A second run to confirm each failure would make an unstable one look rarer than it is.
  const auto mode = times == 1 ? Task::Mode::suspect : Task::Mode::probe;
  return execute(std::vector(static_cast<size_t>(times),
                             Task{std::make_shared<const Case>(c), &backend_, mode}));
}

const Evaluation* Prober::shapes(const Case& c) {
  if (backend_.space != nullptr && backend_.space->seconds_for(c) > slowest_) return nullptr;
  const std::string key = content_hash(c);
  auto known = shapes_.find(key);
  if (known == shapes_.end()) {
    check_budget();
    auto traced = std::isfinite(patience_) ? runner_.trace_within(c, backend_, patience_)
                                           : runner_.evaluate(c, backend_, false);
    known = shapes_.emplace(key, std::move(traced)).first;
    if (known->second) known->second->outputs.clear();
  }
  return known->second ? &*known->second : nullptr;
}

}  // namespace opcliff
