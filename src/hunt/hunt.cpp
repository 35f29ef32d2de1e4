#include "hunt/hunt.h"

#include <fmt/format.h>

#include <algorithm>

#include "process/interrupt.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// While there are leads, this share of the time goes to explaining them.
constexpr double kExplainingShare = 0.6;
constexpr double kSecondsForAFault = 90;
/// With less time left than this, an explanation would not get past its reduction.
constexpr double kSecondsToBegin = 3;

bool is_lead(Verdict verdict) {
  return verdict == Verdict::wrong || verdict == Verdict::crash || verdict == Verdict::hang;
}

bool is_special(const std::string& edge) {
  return edge.starts_with("values/") || edge.starts_with("size/empty");
}

}  // namespace

int urgency(const Result& result, const std::vector<Condition>& conditions) {
  if (result.verdict == Verdict::crash) return 0;
  const bool special = std::ranges::any_of(conditions, [](const Condition& condition) {
    return condition.max == 0 ||
           (condition.quantity == Condition::Quantity::value_class &&
            condition.values[0] != "negative" && condition.values[0] != "zero");
  });
  if (result.verdict == Verdict::hang) return 2;
  return special || !result.mismatch || result.mismatch->kind == Mismatch::Kind::dtype ? 3 : 1;
}

void Hunt::run(Clock::time_point deadline, int64_t most_cases) {
  double searching = 0;
  double explaining = 0;
  while (true) {
    throw_if_interrupted();
    const auto began = Clock::now();
    const double left = -seconds_since(deadline);
    const bool can_search = cases_ < most_cases && left > 0;
    const bool can_explain = !leads_.empty() && left > kSecondsToBegin;
    // Near the end, a new lead could no longer be followed up.
    const bool overdue = explaining < kExplainingShare * (searching + explaining) ||
                         left < 10.0 * static_cast<double>(leads_.size());
    if (can_explain && (!can_search || (overdue && explaining < 3 * searching))) {
      explain_best_lead(std::min(left, kSecondsForAFault));
      explaining += seconds_since(began);
    } else if (can_search) {
      // A round stops early enough that what it finds can still be explained.
      search_round(leads_.empty() ? deadline : after(left / 2), most_cases);
      searching += seconds_since(began);
    } else {
      return;
    }
  }
}

void Hunt::search_round(Clock::time_point deadline, int64_t most_cases) {
  if (round_.empty()) {
    for (const Draw& draw : schedule_.next_round()) {
      auto c = schedule_.make(draw);
      if (c) round_.push_back({std::make_shared<const Case>(std::move(*c)), {}, draw});
    }
  }
  std::vector<Lead> batch = std::exchange(round_, {});
  batch.resize(std::min(batch.size(), static_cast<size_t>(most_cases - cases_)));
  std::vector<bool> finished(batch.size());
  std::vector<Lead> failures;
  const auto note = [&](size_t i, Result result) {
    finished[i] = true;
    ++cases_;
    schedule_.record(batch[i].draw, result.verdict);
    hooks_.on_result(*batch[i].c, result);
    if (is_lead(result.verdict)) failures.push_back({batch[i].c, std::move(result), batch[i].draw});
  };
  std::vector<Task> tasks;
  std::vector<size_t> places;
  for (size_t i = 0; i < batch.size(); ++i) {
    if (auto result = hooks_.earlier ? hooks_.earlier(*batch[i].c) : std::nullopt) {
      note(i, std::move(*result));
      continue;
    }
    // A sample runs alone, in case sharing a graph hides a fault.
    tasks.push_back({batch[i].c, &backend_, i % 64 == 63 ? Task::Mode::alone : Task::Mode::packed});
    places.push_back(i);
  }
  hooks_.say(fmt::format("searching {}: {}, {}", backend_.name, plural(cases_, "case"),
                         plural(std::ssize(catches_), "finding")));
  try {
    runner_.run(tasks, {[&](size_t task, Result result) {
                  note(places[task], std::move(result));
                  if (Clock::now() > deadline) throw OutOfBudget();
                }});
  } catch (const OutOfBudget&) {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (!finished[i]) round_.push_back(batch[i]);
    }
  }
  for (Lead& lead : failures) {
    if (!join(lead)) leads_.push_back(std::move(lead));
  }
}

bool Hunt::join(Lead& lead) {
  for (Catch& known : catches_) {
    if (known.fault.result.verdict != lead.result.verdict) continue;
    if (!lead.graph) {
      // Findings are about operators, so a layer is matched by its graph.
      const bool has_layer = std::ranges::any_of(
          lead.c->steps, [](const Step& step) { return step.module.has_value(); });
      lead.graph =
          has_layer ? runner_.export_graph(*lead.c, backend_, false).value_or(*lead.c) : *lead.c;
      if (auto shapes = runner_.evaluate(*lead.graph, backend_, false))
        lead.shapes.steps = std::move(shapes->steps);
      // A case that eager PyTorch rejects has no trace, and is matched on its inputs alone.
      for (const Step& step : lead.graph->steps) lead.shapes.steps.try_emplace(step.name);
    }
    if (!is_instance(known.fault, *lead.graph, lead.shapes, lead.result)) continue;
    ++known.cases;
    return true;
  }
  return false;
}

void Hunt::explain_best_lead(double seconds) {
  const auto cost = [&](const Lead& lead) {
    const Subject& subject = subjects()[lead.draw.subject];
    const int special =
        lead.result.verdict != Verdict::crash && is_special(edges()[lead.draw.edge].name) ? 1 : 0;
    const int large = input_bytes(*lead.c) > 1 << 22 ? 2 : 0;
    return std::pair(4 * followed_[subject.name] + followed_[subject.family] +
                         urgency(lead.result, {}) + special + large,
                     input_bytes(*lead.c));
  };
  const auto best = std::ranges::min_element(leads_, {}, cost);
  const Lead lead = std::move(*best);
  leads_.erase(best);
  ++followed_[subjects()[lead.draw.subject].name];
  ++followed_[subjects()[lead.draw.subject].family];
  hooks_.say(fmt::format("explaining {} on {}", lead.c->id, backend_.name));

  bool is_new = true;
  const ExplainOptions options{.budget_seconds = seconds,
                               .peers = hooks_.peers,
                               .known = lead.result,
                               .worth_probing = [&](const Finding& reduced) {
                                 Lead smaller{std::make_shared<const Case>(reduced.reduced),
                                              reduced.result};
                                 is_new = !join(smaller);
                                 return is_new;
                               }};
  auto finding = explain(runner_, *lead.c, backend_, options).finding;
  if (finding && finding->interrupted) {
    leads_.push_back(lead);
    throw Interrupted();
  }
  // What never fails again is no finding; its one failure stays in the store.
  if (!finding || !is_new || finding->failures == 0) return;
  catches_.push_back({known_fault(*finding)});
  hooks_.on_finding(std::move(*finding));
  for (auto other = leads_.begin(); other != leads_.end();) {
    other = join(*other) ? leads_.erase(other) : other + 1;
  }
}

}  // namespace opcliff
