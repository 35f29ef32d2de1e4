#include "model/parity.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "graph/calls.h"
#include "graph/sweep.h"
#include "graph/wire.h"
#include "support/hash.h"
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
  ParityCheck(const StudiedModel& subject, const Intake& intake,
              const std::function<Result(const Case&)>& run)
      : subject_(subject), intake_(intake), run_(run), uncompared_(subject.fidelity.uncompared) {}

  Parity check() {
    const Model fixed = for_backend(subject_.fixed);
    take(run_(fixed.graph), fixed);
    if (subject_.symbolic && got_through(verdict())) sweep(for_backend(*subject_.symbolic));
    if (got_through(verdict())) call_again(fixed);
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
    model.graph = narrowed(std::move(model.graph), intake_.held_in);
    return model;
  }

  /// The oracle numbers outputs, and the user knows them by name.
  void name_output(Result& result) const {
    if (!result.mismatch) return;
    const auto place = static_cast<size_t>(result.mismatch->output);
    const size_t outputs = subject_.fixed.graph.outputs.size();
    const std::vector<std::string>& written = subject_.state.written;
    std::string name = place < subject_.paths.size() ? subject_.paths[place] : "";
    if (place >= outputs && place - outputs < written.size()) {
      name = subject_.fixed.labels.at(written[place - outputs]) + ", after the call";
    }
    if (name.empty()) return;
    result.message = replace_all(result.message, fmt::format("output {}: ", place),
                                 fmt::format("output {} ({}): ", place, name));
  }

  void take(Result result, const std::optional<Model>& shown_by) {
    name_output(result);
    const bool fails = is_fault(result.verdict) || result.verdict == Verdict::unsupported;
    parity_ = {std::move(result), fails ? shown_by : std::nullopt};
  }

  /// opcliff chooses the other sizes, so the model may reject some of them, but must accept one.
  void sweep(Model model) {
    const Case all = model.graph;
    const Result whole = run_(all);
    if (!was_not_run(whole.verdict)) {
      if (whole.verdict < verdict()) take(whole, model);
      return;
    }
    bool ran = false;
    for (int sample = 1; sample < samples_of(all); ++sample) {
      const auto is_resized = [&](const Input& input) {
        return shape_at(input, sample) != input.spec.type.shape;
      };
      if (std::ranges::none_of(all.inputs, is_resized)) continue;
      model.graph = sweeping_only(all, sample);
      const Result one = run_(model.graph);
      if (was_not_run(one.verdict)) continue;
      ran = true;
      if (one.verdict < verdict()) take(one, model);
    }
    if (ran) return;
    uncompared_.push_back(fmt::format(
        "any other size of the dynamic axes, as {} (narrow dynamic_shapes to sizes that the model "
        "takes, or leave it out)",
        one_line(headline(whole), 200)));
  }

  void call_again(const Model& model) {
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
    Result again = run_(called_twice(model.graph, state.second->inputs));
    if (was_not_run(again.verdict)) {
      uncompared_.push_back("a second call, as " + one_line(headline(again), 200));
    } else if (again.verdict < verdict()) {
      const std::string& change = state.second->change;
      again.message.insert(
          0, fmt::format("in a second call{}, which depends on what the first wrote: ",
                         change.empty() ? "" : " with " + change));
      take(std::move(again), std::nullopt);
    }
  }

  void blame_export(const Judgement& fault) {
    if (!intake_.exports) {
      uncompared_.insert(
          uncompared_.begin(),
          fmt::format("the module itself, as opcliff gives every backend the exported graph, and "
                      "that differs from the module ({}; make the module export faithfully)",
                      fault.message));
    } else if (fault.verdict < verdict()) {
      Result result = parity_.result;
      result.verdict = fault.verdict;
      result.stage = Stage::exporting;
      result.message = "torch.export's graph differs from the module: " + fault.message;
      result.mismatch = fault.mismatch;
      result.units = fault.units;
      result.differences.clear();
      take(std::move(result), std::nullopt);
    }
  }

  const StudiedModel& subject_;
  Intake intake_;
  const std::function<Result(const Case&)>& run_;
  std::vector<std::string> uncompared_;
  Parity parity_;
};

}  // namespace

Case narrowed(Case model, Dtype precision) {
  if (precision == Dtype::float32) return model;
  const double largest = precision == Dtype::float16 ? 65504 : 0x1.fep127;
  for (Step& step : model.steps) {
    walk(step, [&](Arg& arg) {
      if (arg == Arg(Dtype::float32)) arg = precision;
      auto* real = arg.get<double>();
      if (real != nullptr && std::fabs(*real) == std::numeric_limits<float>::max()) {
        *real = std::copysign(largest, *real);
      }
    });
  }
  return model;
}

StudiedModel study_model(ModelFile& file, const EagerRuns& eager, uint64_t seed) {
  StudiedModel subject{file.read({ModelFile::Form::fixed_sizes})};
  if (file.is_symbolic()) subject.symbolic = file.read({ModelFile::Form::as_is});
  const std::optional<Recording> of_module = file.module_calls();
  if (of_module) subject.paths = of_module->paths;
  subject.fidelity = check_fidelity(
      subject.symbolic ? *subject.symbolic : subject.fixed, of_module,
      [&] { return file.program_calls(); }, eager);
  subject.state = find_state(subject.fixed.graph, eager, seed);
  return subject;
}

std::string content_hash(const StudiedModel& subject) {
  const auto& fault = subject.fidelity.export_fault;
  return digest(dump(Json::array({content_hash(subject.fixed.graph),
                                  subject.symbolic ? content_hash(subject.symbolic->graph) : "",
                                  fault ? fault->message : "", subject.fidelity.uncompared,
                                  subject.paths, subject.state.written, subject.state.untested,
                                  subject.state.second.has_value()})));
}

Parity check_parity(const StudiedModel& subject, const Intake& intake,
                    const std::function<Result(const Case&)>& run_on_backend) {
  return ParityCheck(subject, intake, run_on_backend).check();
}

}  // namespace opcliff
