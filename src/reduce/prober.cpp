#include "reduce/prober.h"

#include <algorithm>

#include "graph/wire.h"
#include "result/symptoms.h"

namespace opcliff {
namespace {

constexpr int64_t kLuckyBytes = 256;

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
  const Evaluation* trace = exclusion_ ? shapes(c) : nullptr;
  return trace != nullptr && exclusion_(c, *trace);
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

Sign Prober::sign_of(const Result& result) const {
  if (same_symptom(result, target_)) return Sign::fails;
  if (has_evaded(result)) return Sign::other;
  const bool right = result.verdict == Verdict::pass || result.verdict == Verdict::fallback;
  // A backend that can only convert on this machine passes by converting.
  return right || result.verdict == Verdict::converted ? Sign::passes : Sign::other;
}

std::vector<Result> Prober::execute(const std::vector<Task>& tasks) {
  std::vector<Result> results(tasks.size());
  for (size_t first = 0; first < tasks.size(); first += 4 * jobs()) {
    check_budget();
    const std::span batch =
        std::span(tasks).subspan(first, std::min(4 * jobs(), tasks.size() - first));
    runner_.run(batch, {[&](size_t task, Result result) {
                  runs_ += result.verdict == Verdict::invalid ? 0 : 1;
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
    if (target_.verdict == Verdict::hang) task.seconds = kHangProbeSeconds;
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
        if (sign_of(result) == Sign::passes) passed_.push_back(next->second);
        results_[next->first] = std::move(result);
        next = unknown.erase(next);
      }
    }
  }
  std::vector<Trial> trials;
  for (const std::string& key : keys) trials.push_back({sign_of(results_[key]), results_[key]});
  return trials;
}

std::vector<Trial> Prober::run(const std::vector<Case>& cases) {
  std::vector<Task> tasks;
  for (const Case& c : cases) tasks.push_back({std::make_shared<const Case>(c), &backend_});
  return run_tasks(std::move(tasks));
}

std::vector<Trial> Prober::run_carefully(const std::vector<Case>& cases) {
  std::vector<Trial> trials = run(cases);
  for (size_t i = 0; i < cases.size(); ++i) {
    const auto is_lucky = [](const Input& input) {
      return is_drawn(input) && byte_size(input.spec.type) <= kLuckyBytes;
    };
    if (trials[i].sign != Sign::passes || !target_.mismatch ||
        input_bytes(cases[i]) > 4 * kLuckyBytes ||
        std::ranges::none_of(cases[i].inputs, is_lucky)) {
      continue;
    }
    for (Trial& trial : run({redrawn(cases[i], 0), redrawn(cases[i], 1)})) {
      if (trial.sign != Sign::fails) continue;
      redrawn_failures_[backend_.name + content_hash(cases[i])] = trial.result;
      trials[i] = std::move(trial);
    }
  }
  return trials;
}

Trial Prober::known(const std::string& hash) const {
  const std::string key = backend_.name + hash;
  for (const auto* results : {&redrawn_failures_, &results_}) {
    if (const auto found = results->find(key); found != results->end())
      return {sign_of(found->second), found->second};
  }
  return {};
}

bool Prober::passes_repeat(size_t most) {
  std::vector<Task> tasks;
  const size_t count = std::min(most, passed_.size());
  for (size_t i = 0; i < count; ++i) tasks.push_back(passed_[i * passed_.size() / count]);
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
  const std::string key = content_hash(c);
  auto known = shapes_.find(key);
  if (known == shapes_.end()) {
    check_budget();
    known = shapes_.emplace(key, runner_.evaluate(c, backend_, false)).first;
    if (known->second) known->second->outputs.clear();
  }
  return known->second ? &*known->second : nullptr;
}

}  // namespace opcliff
