#include "session/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <future>

#include "graph/calls.h"
#include "graph/libraries.h"
#include "graph/python_text.h"
#include "graph/wire.h"
#include "oracle/other_values.h"
#include "report/finding_report.h"
#include "report/repro.h"
#include "report/saved_repro.h"
#include "report/terminal.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "support/log.h"
#include "support/text.h"
#include "tensor/npy.h"
#include "worker/requests.h"

namespace opcliff {
namespace {

/// A user's module, in the folder of a finding that needs it. The repro script loads it from there.
constexpr const char* kSavedModuleFile = "saved_module.pt";

/// Whether a script's exception, failed command or device error came from the backend's part.
bool raised_in_backend(const std::string& output) {
  return std::ranges::any_of(
      std::array{", in load_backend", ", in run_backend", ", in backward", ", in observe"},
      [&](const char* frame) { return contains(output, frame); });
}

bool shows_fault_when_warm(Session& session, const Finding& finding, const fs::path& script) {
  const Budget budget{session.settings.timeout_seconds + 300, session.settings.memory_limit};
  const double device =
      is_giant(finding.reduced) ? session.workers.device_memory(finding.backend) : 0;
  // For its inputs, a result, and a temporary.
  const double bytes = 3 * static_cast<double>(input_bytes(finding.reduced));
  const MemoryGate::Pass pass(session.pool().device_gate, device > 0 ? bytes / device : 0);
  const auto failure = run_script(session.pool(), finding.backend, script, budget);
  if (!failure || failure->verdict != Verdict::crash ||
      contains(failure->output, "OutOfMemoryError"))
    return false;
  if (finding.result.mismatch) return contains(failure->output, "AssertionError");
  if (finding.result.signal.empty()) return raised_in_backend(failure->output);
  return failure->signal == finding.result.signal;
}

/// Whether the script fails as the case did, and not because it is broken.
bool shows_fault(Session& session, const Finding& finding, const fs::path& script) {
  const auto child = Child::spawn(session.guardian, {finding.backend.python, "-u", script},
                                  {{"TMPDIR", session.guardian.scratch()},
                                   {"PYTHONDONTWRITEBYTECODE", "1"},
                                   {"PYTHONUTF8", "1"}});
  const auto event =
      child->wait(after(session.settings.timeout_seconds + 300), session.settings.memory_limit);
  const auto* death = std::get_if<Death>(&event);
  if (death == nullptr) return false;
  const std::string output = child->take_output();
  const Result& result = finding.result;
  if (death->cause == Death::Cause::memory) return result.verdict == Verdict::out_of_memory;
  if (death->cause == Death::Cause::signalled) return result.verdict == Verdict::crash;
  if (death->status == 0) return false;
  if (result.mismatch) return contains(output, "AssertionError");
  if (result.verdict == Verdict::hang) return contains(output, "Timeout (");
  if (result.exit_status == 0) return contains(output, "BrokenProcessPool");
  return death->status == result.exit_status || raised_in_backend(output);
}

std::string folder_name(const Finding& finding) {
  const Backend& backend = finding.backend;
  std::string words =
      backend.custom ? fs::path(backend.base_name).stem().string() : backend.base_name;
  for (size_t i = 0; i < std::min<size_t>(finding.reduced.steps.size(), 3); ++i) {
    const Step& step = finding.reduced.steps[i];
    words +=
        "-" + std::string(step.kernel ? step.name
                          : step.module
                              ? step.module->path.substr(step.module->path.find_last_of(".:") + 1)
                              : std::string(everyday_name(step.op)));
  }
  std::ranges::replace_if(
      words, [](char c) { return c != '-' && std::isalnum(static_cast<unsigned char>(c)) == 0; },
      '_');
  return fmt::format("{}-{}-{}", words.substr(0, 80), name(finding.result.verdict),
                     digest(backend.name + content_hash(finding.general)).substr(0, 6));
}

/// A script shows the quantised case, with its scales, so that it needs no quantiser.
Finding as_run(Session& session, Finding finding) {
  if (!finding.backend.quantises()) return finding;
  finding.reduced = session.runner.as_run(finding.reduced, finding.backend);
  const auto evaluate = [&](const Case& c) {
    return session.runner.evaluate(c, finding.backend, true);
  };
  if (std::ranges::count(finding.result.other_values, OtherValues::layerwise) > 0) {
    finding.reduced = with_values(OtherValues::layerwise, finding.reduced, {},
                                  finding.backend.rules, finding.seed, evaluate)
                          .value_or(finding.reduced);
  }
  finding.eager = evaluate(failing_sample(finding));
  return finding;
}

/// The repro script, and whether it failed when it was run. Nothing if that was interrupted.
struct CheckedRepro {
  std::string script;
  std::optional<bool> fails = false;
};

CheckedRepro write_checked_repro(Session& session, const Finding& finding, const fs::path& folder,
                                 std::map<std::string, bool>& tried) {
  const BackendSource source =
      source_of(session.pool(), finding.backend, has_symbolic_repro(finding),
                is_users_module(finding.reduced), is_quantised(finding.reduced));
  const ReproLayouts layouts = [&](const std::string& file) {
    return session.installation.template_text(file);
  };
  // Only these look the same in a worker as in a plain Python.
  const Result& result = finding.result;
  bool warm = result.mismatch || result.verdict == Verdict::error ||
              (result.verdict == Verdict::crash && !result.exit_status);
  // A worker can be told only a name that is UTF-8.
  if (const std::string place = fs::absolute(folder); valid_utf8(place) != place) warm = false;
  CheckedRepro checked;
  for (const bool exact_values : {false, true}) {
    BackendSource own = source;
    if (finding.ignores_poison && !exact_values) own.guards.clear();
    const Repro repro =
        write_repro(finding, own, layouts, exact_values, session.settings.timeout_seconds);
    if (checked.fails == true || repro.script == checked.script) break;
    write_file(folder / "repro.py", repro.script);
    for (const auto& [file, values] : repro.files) write_npy(folder / file, values);
    // The first line is the title, which grows as more is found out.
    const std::string code = digest(repro.script.substr(repro.script.find('\n')));
    if (!tried.contains(code)) {
      // A compiler that dies is a signal to the worker, and an exception to the script.
      const fs::path script = folder / "repro.py";
      try {
        tried[code] = (warm && shows_fault_when_warm(session, finding, script)) ||
                      ((!warm || !result.mismatch) && shows_fault(session, finding, script));
      } catch (const Interrupted&) {
        return {repro.script, std::nullopt};
      }
    }
    checked = {repro.script, tried[code]};
  }
  return checked;
}

/// Gives the script, if there is one that fails as the case did. Nothing else is kept.
std::string write_saved_repro_into(Session& session, const Finding& finding,
                                   const fs::path& folder) {
  const Backend& backend = finding.backend;
  if (backend.artifact.empty() || !suits_a_saved_repro(finding)) return {};
  const TempFolder trial;
  const Case c = with_fixed_numbers_inlined(failing_sample(finding), finding.seed);
  const Inputs inputs = make_inputs(c, finding.seed, 0);
  const std::string source = save_converted(
      session.pool(), {c, {&inputs, 1}, backend, backend.rules.precision, session.workers.budget()},
      trial.path());
  if (source.empty()) return {};
  const Repro repro =
      write_saved_repro(finding, source, session.installation.template_text("repro_saved.py.in"));
  write_file(trial.path() / kSavedReproFile, repro.script);
  for (const auto& [file, values] : repro.files) write_npy(trial.path() / file, values);
  if (!shows_fault(session, finding, trial.path() / kSavedReproFile)) return {};
  fs::copy(trial.path(), folder, fs::copy_options::recursive | fs::copy_options::skip_existing);
  return repro.script;
}

void warm_up(Session& session, const Backend& backend) {
  try {
    session.pool().device_of(backend);
  } catch (const Error& problem) {
    // The finding tells of it, if it comes to a run there.
    log_line("{} did not start: {}", backend.name, problem.what());
  }
}

}  // namespace

Peers peers_of(Session& session, const Backend& backend) {
  if (backend.runs_kernels) return {};
  Peers peers{session.registry.relatives(backend)};
  session.pool().probe(peers.relatives);
  std::erase_if(peers.relatives, [](const Backend& other) { return !other.problem.empty(); });
  const auto named = [&](const char* runtime, const char* options) {
    return session.registry.resolve(
        fmt::format("{}_cpu_{}{}{}{}", runtime, backend.float_precision(), options,
                    backend.environment.empty() ? "" : "@", backend.environment));
  };
  peers.eager = named("torch", "");
  if (backend.runtime != "torch" && backend.runtime != "export") {
    peers.exported = named("export", "");
    peers.decomposed = named("export", "[decompose=true]");
  }
  return peers;
}

std::function<Peers()> peers_in_advance(Session& session, const Backend& backend) {
  const auto when = session.settings.jobs > 1 ? std::launch::async : std::launch::deferred;
  return [ready = std::async(when, [&session, &backend] {
                    Peers peers = peers_of(session, backend);
                    if (backend.runs_kernels) return peers;
                    if (peers.exported) session.pool().device_of(*peers.exported);
                    session.pool().exporting_worker(backend.python, false);
                    for (const Backend& each : peers.relatives) warm_up(session, each);
                    return peers;
                  }).share()] { return ready.get(); };
}

std::map<fs::path, Finding> load_findings(const fs::path& root) {
  std::map<fs::path, Finding> findings;
  for (const fs::path& folder : finding_folders(root)) {
    try {
      Finding finding = StoredFinding::read(folder).finding;
      finding.reduced = *load_suite(folder / "case.yaml").tests.at(0).sides.at(0);
      findings.emplace(folder, std::move(finding));
    } catch (const std::exception& problem) {
      warn(fmt::format("cannot read the finding in {}: {}", folder.string(), problem.what()));
    }
  }
  return findings;
}

void check_findings_folder(const fs::path& root) {
  fs::path nearest = fs::absolute(root);
  while (!fs::exists(nearest)) nearest = nearest.parent_path();
  if (!fs::is_directory(nearest)) {
    throw Error(fmt::format("--findings takes a folder, and {} is a file", nearest.string()));
  }
  if (::access(nearest.c_str(), W_OK) != 0) throw_errno("write findings in " + nearest.string());
}

SavedFinding save_finding(Session& session, Finding finding, const fs::path& root,
                          const SavedFinding& earlier) {
  const std::string name = folder_name(finding);
  const Draft draft{draft_path(root, name)};
  make_folder(draft.path);
  Case saved = finding.reduced;
  saved.id = finding.original.id;
  // A suite has no seed of its own, so values that another seed drew are saved as they are.
  const auto keep_values = [&](Input& input) {
    if (finding.seed == 0 || byte_size(input.spec.type) > 1 << 24) return;
    input.spec.fill = Given{input_values(input, finding.seed)};
    input.spec.sprinkle.clear();
  };
  std::ranges::for_each(saved.inputs, keep_values);
  for (std::vector<Input>& call : saved.later_calls) std::ranges::for_each(call, keep_values);
  for (Step& step : saved.steps) {
    if (!step.module || !is_saved_module(step.module->path)) continue;
    std::string& path = step.module->path;
    fs::copy_file(path.substr(5, path.rfind("::") - 5), draft.path / kSavedModuleFile);
    path = "file:" + (draft.path / kSavedModuleFile).string() + path.substr(path.rfind("::"));
  }
  save_suite(draft.path / "case.yaml", {saved});
  auto tried = earlier.tried;
  const Finding shown = as_run(session, finding);
  const CheckedRepro repro = write_checked_repro(session, shown, draft.path, tried);
  const std::string saved_repro =
      repro.fails.has_value() ? write_saved_repro_into(session, shown, draft.path) : "";
  finding.repro_fails = repro.fails;
  finding.urgency = urgency(finding.result, finding.reduced);
  finding.environment = dump(session.environment_of(finding.backend));
  put_into_words(finding);
  write_file(draft.path / "report.md",
             finding_report(finding, repro.script, saved_repro,
                            session.installation.template_text(report_layout(finding))));
  write_facts(draft.path, to_json(finding));

  const fs::path folder = move_into_place(draft.path, root, name);
  if (!earlier.folder.empty() && earlier.folder != folder) remove_finding(earlier.folder);
  return {folder, repro.fails == true, std::move(tried)};
}

}  // namespace opcliff
