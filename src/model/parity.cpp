#include "model/parity.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/sweep.h"
#include "support/text.h"

namespace opcliff {
namespace {

constexpr size_t kMostNamed = 4;

std::string first_few(std::vector<std::string> items, std::string_view separator) {
  if (items.size() > kMostNamed + 1) {
    const size_t more = items.size() - kMostNamed;
    items.resize(kMostNamed);
    items.push_back(fmt::format("and {} more", more));
  }
  return join(items, separator);
}

/// Whether the backend got through a run without a fault, so that a further run can say more.
bool got_through(Verdict verdict) {
  return verdict == Verdict::pass || verdict == Verdict::fallback ||
         verdict == Verdict::inconclusive || verdict == Verdict::converted;
}

bool was_not_run(Verdict verdict) {
  return verdict == Verdict::invalid || verdict == Verdict::skipped;
}

class ParityCheck {
 public:
  ParityCheck(const StudiedModel& subject, const Demands& demands, const Intake& intake)
      : subject_(subject),
        demands_(demands),
        intake_(intake),
        uncompared_(subject.fidelity.uncompared) {}

  Parity check() {
    const Model fixed = for_backend(subject_.fixed);
    const bool several = subject_.calling.calls.size() > 1;
    const Model called = several ? with_later_calls() : fixed;
    take(run(called), called);
    if (subject_.symbolic && subject_.calling.has_dynamic_shapes && got_through(verdict()))
      sweep(for_backend(*subject_.symbolic));
    if (!several && got_through(verdict())) call_again(fixed);
    if (const auto& fault = subject_.fidelity.export_fault) blame_export(*fault);
    if (!uncompared_.empty() && got_through(verdict()) && verdict() != Verdict::converted) {
      std::string& message = parity_.result.message;
      message = (verdict() == Verdict::inconclusive ? message + "; also " : "no fault was seen; ") +
                "not compared: " + first_few(uncompared_, "; ");
      parity_.result.verdict = Verdict::inconclusive;
    }
    return std::move(parity_);
  }

 private:
  Verdict verdict() const { return parity_.result.verdict; }

  Model for_backend(Model model) const {
    model.graph = with_demands(narrowed(std::move(model.graph), intake_.held_in), demands_);
    if (model.graph.backward) model.graph.backward->marked_weights = true;
    model.graph.autocast = subject_.calling.autocast;
    return model;
  }

  Model with_later_calls() const {
    Model model = for_backend(subject_.symbolic ? *subject_.symbolic : subject_.fixed);
    for (Input& input : model.graph.inputs) input.sweep.clear();
    const auto& calls = subject_.calling.calls;
    model.graph.later_calls.assign(calls.begin() + 1, calls.end());
    return model;
  }

  Handover run(const Model& model) {
    Handover handover = hand_over(model, subject_.calling, intake_);
    if (!handover.uncompared.empty() && std::ranges::count(uncompared_, handover.uncompared) == 0)
      uncompared_.push_back(handover.uncompared);
    std::string& message = handover.result.message;
    if (!handover.remark.empty()) message += (message.empty() ? "" : "; ") + handover.remark;
    name_output(handover.result);
    return handover;
  }

  std::string own_name(const std::string& name) const {
    const auto own = subject_.fixed.own_names.find(name);
    if (own != subject_.fixed.own_names.end()) return own->second;
    return name.starts_with(kModulePrefix) ? name.substr(kModulePrefix.size()) : name;
  }

  /// The oracle numbers outputs and has the graph's names for weights. The user knows their own.
  void name_output(Result& result) const {
    if (!result.mismatch || std::ranges::count(result.other_values, OtherValues::layerwise) > 0)
      return;
    const Where& where = result.mismatch->where;
    const std::string text = where_text(result.mismatch->output, where);
    const auto place = static_cast<size_t>(where.result.value_or(result.mismatch->output));
    const size_t outputs = subject_.fixed.graph.outputs.size();
    const std::vector<std::string>& written = subject_.state.written;
    std::string name = place < subject_.paths.size() ? subject_.paths[place] : "";
    if (!where.result && place >= outputs && place - outputs < written.size())
      name = subject_.fixed.labels.at(written[place - outputs]) + ", after the call";
    std::string named = text;
    if (const std::string& of = where.written.empty() ? where.gradient_of : where.written;
        !of.empty()) {
      Where own = where;
      (where.written.empty() ? own.gradient_of : own.written) = own_name(of);
      named = where_text(0, own);
    } else if (place > 0 && !name.empty()) {
      named.insert(named.size() - 2, " (" + name + ")");
    }
    if (named != text) result.message = replace_all(result.message, text, named);
  }

  void take(Handover handover, const Model& shown_by) {
    const Verdict verdict = handover.result.verdict;
    parity_ = {std::move(handover.result)};
    if (!is_fault(verdict) && verdict != Verdict::unsupported) return;
    parity_.failing = shown_by;
    parity_.itself = std::move(handover.itself);
  }

  /// opcliff chooses the other sizes, so the model may reject some of them, but must accept one.
  void sweep(Model model) {
    const Case all = model.graph;
    const Handover whole = run(model);
    if (!was_not_run(whole.result.verdict)) {
      if (whole.result.verdict < verdict()) take(whole, model);
      return;
    }
    bool ran = false;
    for (int sample = 1; sample < samples_of(all); ++sample) {
      const auto is_resized = [&](const Input& input) {
        return shape_at(input, sample) != input.spec.type.shape;
      };
      if (std::ranges::none_of(all.inputs, is_resized)) continue;
      model.graph = sweeping_only(all, sample);
      const Handover one = run(model);
      if (intake_.has_file && one.result.verdict == Verdict::skipped) {
        uncompared_.push_back(fmt::format(
            "other sizes of the dynamic axes, as {} (convert it again with those axes dynamic, or "
            "narrow dynamic_shapes)",
            one_line(headline(one.result), 200)));
        return;
      }
      if (was_not_run(one.result.verdict)) continue;
      ran = true;
      if (one.result.verdict < verdict()) take(one, model);
    }
    if (ran) return;
    uncompared_.push_back(fmt::format(
        "any other size of the dynamic axes, as {} (narrow dynamic_shapes to sizes that the model "
        "takes, or leave it out)",
        one_line(headline(whole.result), 200)));
  }

  void call_again(Model model) {
    const ModelState& state = subject_.state;
    std::vector<std::string> untested;
    for (const std::string& name : state.untested) untested.push_back(model.labels.at(name));
    if (!untested.empty()) {
      uncompared_.push_back(fmt::format(
          "whether the backend keeps {}, as no second call was found that depends on the first "
          "(give inputs that change it, and leave room for another call)",
          first_few(untested, ", ")));
    }
    if (!state.second || verdict() == Verdict::converted) return;
    model.graph = with_second_call(std::move(model.graph), *state.second);
    Handover second = run(model);
    Result& again = second.result;
    if (was_not_run(again.verdict)) {
      uncompared_.push_back("a second call, as " + one_line(headline(again), 200));
    } else if (again.verdict < verdict()) {
      const std::string& change = state.second->change;
      again.message =
          fmt::format("in a second call{}, which depends on what the first wrote: {}",
                      change.empty() ? "" : " with " + change,
                      replace_all(replace_all(again.message, "call 2: ", ""), "call 2, ", ""));
      take(std::move(second), model);
    }
  }

  void blame_export(const Judgement& fault) {
    const Calling& calling = subject_.calling;
    if (!intake_.exports || intake_.has_file || fault.verdict > verdict()) return;
    // The user's own calls have been made, and they are all that is asked about.
    if (calling.calls.size() > 1 && !calling.module.empty() && fault.verdict < verdict()) return;
    if (fault.verdict < verdict()) parity_ = {std::move(parity_.result)};
    Result& result = parity_.result;
    result.verdict = fault.verdict;
    result.stage = Stage::exporting;
    result.message = "torch.export's graph differs from the module: " + fault.message;
    result.mismatch = fault.mismatch;
    result.units = fault.units;
    result.differences.clear();
  }

  const StudiedModel& subject_;
  const Demands& demands_;
  const Intake& intake_;
  std::vector<std::string> uncompared_;
  Parity parity_;
};

}  // namespace

Parity check_parity(const StudiedModel& subject, const Demands& demands, const Intake& intake) {
  return ParityCheck(subject, demands, intake).check();
}

}  // namespace opcliff
