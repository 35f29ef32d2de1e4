#include "report/finding_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "graph/forward_text.h"
#include "graph/kernel_step.h"
#include "process/installation.h"
#include "report/markdown.h"
#include "report/saved_repro.h"
#include "report/wording.h"
#include "support/text.h"
#include "tensor/strides.h"

namespace opcliff {
namespace {

constexpr size_t kMostShownFrames = 20;

using markdown::fenced;
using markdown::plain;

/// These lie under the headings of a project's issue form.
std::string part(std::string_view heading, const std::string& body) {
  return body.empty() ? "" : "\n#" + markdown::section(heading, body).substr(1);
}

std::string last_lines(std::string_view text, size_t count) {
  std::vector<std::string> lines = split(trim(text), '\n');
  lines.erase(lines.begin(), lines.end() - static_cast<ptrdiff_t>(std::min(count, lines.size())));
  for (std::string& line : lines) line.resize(std::min<size_t>(line.size(), 500));
  return join(lines, "\n");
}

/// An input's type, with all that is unusual in how it is passed.
std::string passing_text(const Input& input) {
  std::string text = input_text(input);
  if (input.spec.layout == Layout::channels_last) text += ", channels last";
  if (const auto strides = strides_of(input.spec)) {
    text += ", strides " + shape_text(strides->steps);
    if (strides->offset != 0) text += fmt::format(", offset {}", strides->offset);
  }
  if (!input.storage.empty()) text += ", in the storage " + input.storage;
  return text + (input.differentiated ? ", requires grad" : "");
}

/// Comments on a case's inputs, and on how it is called.
std::string calling_lines(const Case& c, std::string_view indent) {
  std::vector<std::string> lines;
  for (const Input& input : c.inputs) {
    lines.push_back((input.spec.constant ? "self." + input.name + "_" : input.name) + ": " +
                    passing_text(input));
  }
  for (size_t call = 0; call < c.later_calls.size(); ++call) {
    std::vector<std::string> changes;
    for (const Input& input : c.later_calls[call])
      changes.push_back(input.name + ": " + passing_text(input));
    lines.push_back(
        fmt::format("call {}: {}", call + 2, changes.empty() ? "the same" : join(changes, "; ")));
  }
  if (c.autocast) lines.push_back(fmt::format("called under autocast to {}", name(*c.autocast)));
  std::string text;
  for (const std::string& line : lines) text += fmt::format("{}# {}\n", indent, line);
  return text;
}

std::string kernel_call(const Case& c) {
  return fmt::format("{}({})", c.steps[0].name, kernel_arguments_text(c, std::identity()));
}

std::string model_text(const Case& c) {
  if (tests_a_kernel(c)) return calling_lines(c, "") + kernel_call(c);
  return calling_lines(c, "") + "def forward(" + forward_parameters(c) + "):\n" +
         forward_lines(c, "    ");
}

std::string model_block(const Case& c) { return fenced(model_text(c), "python"); }

std::string expected_text(const Finding& finding) {
  if (!finding.eager) return "an exception, as from eager PyTorch.";
  const std::string lead =
      finding.backend.runs_kernels ? "what the reference gives" : "what eager PyTorch gives";
  if (finding.eager->outputs.empty()) return lead + ".";
  std::vector<std::string> outputs;
  const auto& mismatch = finding.result.mismatch;
  for (const Tensor& output : finding.eager->outputs) {
    // Of a program with several calls or gradients, only the output that is wrong is shown.
    if (mismatch && !finding.eager->places.empty() &&
        &output - finding.eager->outputs.data() != mismatch->output) {
      continue;
    }
    std::vector<std::string> values;
    for (int64_t i = 0; output.numel() <= 8 && i < output.numel(); ++i) {
      values.push_back(scalar_text(output.at(i), output.dtype()));
    }
    outputs.push_back(type_text(output.type()) + (values.empty() ? "" : " " + join(values, ", ")));
  }
  return lead + ": " + plain(join(outputs, "; ")) + ".";
}

std::string rate_text(const Finding& finding) {
  if (finding.failures == finding.tries) return {};
  return fmt::format("The failure is unstable: it showed in {} of {} runs ({:.0f}%).",
                     finding.failures, finding.tries, 100.0 * finding.failures / finding.tries);
}

std::string damage_text(const Result& result) {
  if (!result.mismatch || result.mismatch->bad == 0 || numel(result.mismatch->shape) == 1)
    return {};
  const Mismatch& m = *result.mismatch;
  std::string text = fmt::format(
      "{} of {} elements {} wrong{}{}. The first is at position {}, index {}", with_commas(m.bad),
      with_commas(numel(m.shape)), m.bad == 1 ? "is" : "are", m.pattern.empty() ? "" : ", ",
      m.pattern, with_commas(m.first), shape_text(unravel(m.first, m.shape)));
  if (m.bad > 1) text += fmt::format("; the worst is at {}", shape_text(unravel(m.worst, m.shape)));
  text += fmt::format(" (got {}, expected {}).", text_of(m.got), text_of(m.expected));
  if (m.bad == numel(m.shape) || m.map.size() < 8) return text;
  std::string strip;
  for (const double share : m.map) strip += share == 0 ? '.' : (share < 0.5 ? '+' : '#');
  return text + "\n\n" + fenced("first element |" + strip + "| last");
}

std::string damage_section(const Finding& finding) {
  std::string text = damage_text(finding.result);
  const std::string original = damage_text(finding.original_result);
  if (!original.empty() && original != text) {
    text += fmt::format("\n\nIn the original case ({}): {}",
                        plain(inputs_text(finding.original), 160), original);
  }
  return part("Where the damage is", text);
}

std::string curve_text(const Finding& finding) {
  std::string text;
  for (const auto& [elements, result] : finding.curve) {
    const auto length = static_cast<size_t>(3 * std::log2(std::clamp(result.units, 1.0, 1e6)) / 2);
    text += fmt::format(
        "{:>14} elements  {:<9} {:>8} {}\n", with_commas(elements), name(result.verdict),
        result.units > 0 ? fmt::format("{:.3g}", result.units) : "~0", std::string(length, '#'));
  }
  return text;
}

std::string conditions_text(const Finding& finding) {
  std::string text;
  for (const Condition& condition : finding.conditions)
    text += "- " + one_line(describe(condition), 400) + "\n";
  if (!finding.curve.empty()) {
    text +=
        "\nThe error grows smoothly with size, so there is no threshold. In units of the case's "
        "own "
        "rounding noise:\n\n" +
        fenced(curve_text(finding)) + "\n";
  }
  if (text.empty() && finding.experiments.size() > 4 && finding.notes.empty()) {
    text = "At every size, rank and dtype that was tried.\n";
  }
  for (const std::string& note : finding.notes) text += "\n" + plain(note) + "\n";
  if (finding.depth != Depth::complete) {
    text += fmt::format("\nThere was no time to find {}. {} goes on from here.\n",
                        finding.depth == Depth::reduced ? "all its conditions" : "its cause",
                        finding.backend.runs_kernels
                            ? "The same `opcliff kernel` command with `--resume`"
                            : "`opcliff explain case.yaml`");
  }
  return text;
}

std::string table_text(const Finding& finding) {
  if (finding.experiments.empty()) return {};
  std::string text =
      "Each row is a run, with one thing changed.\n\n| Changed | To | Result |\n|---|---|---|\n";
  text += fmt::format("| Nothing | {} | **fails** |\n", plain(inputs_text(finding.reduced)));
  for (const Experiment& each : finding.experiments) {
    std::string outcome(outcome_word(each.trial));
    if (each.trial.sign == Sign::fails) outcome = "**fails**";
    if (each.trial.sign == Sign::other && each.trial.result.verdict != Verdict::unsupported) {
      outcome += ": " + plain(without_private_paths(headline(each.trial.result)), 90);
    }
    text += fmt::format("| {} | {} | {} |\n", each.group, plain(each.change), outcome);
  }
  return text;
}

std::string death_sections(const Result& result) {
  const auto frames = [](std::vector<std::string> all) {
    all.resize(std::min(all.size(), kMostShownFrames));
    return all.empty() ? "" : fenced(join(all, "\n"));
  };
  const std::string output = last_lines(result.output, 30);
  return part("Exception",
              result.verdict == Verdict::error ? fenced(result.message.substr(0, 3000)) : "") +
         part("Standard error", output.empty() ? "" : fenced(output)) +
         part("Native backtrace", frames(result.backtrace)) +
         part("Python backtrace", frames(result.python_backtrace));
}

std::string workarounds_text(const Finding& finding) {
  std::string text;
  for (const Workaround& workaround : finding.workarounds) {
    text += "- " + plain(workaround.advice) + ".\n";
    if (workaround.rewritten && &workaround == finding.workarounds.data()) {
      text += "\n  " + replace_all(model_block(*workaround.rewritten), "\n", "\n  ") + "\n\n";
    }
  }
  return text.empty() ? "" : "Each of these was run on the case above, and passed.\n\n" + text;
}

std::string sites_text(const Finding& finding) {
  std::string text;
  for (const Site& site : finding.sites)
    text += "- " + plain(without_private_paths(site_text(site))) + "\n";
  if (finding.other_sites.empty()) return text;
  return text + fmt::format("\nThe model meets the same conditions in {}.\n",
                            plural(std::ssize(finding.other_sites), "more place"));
}

std::string environment_text(const Json& environment) {
  std::string text = "| | |\n|---|---|\n";
  for (const char* group : {"packages", "device", "host", "options"}) {
    for (const auto& [key, value] : environment.at(group).items()) {
      const std::string shown = value;
      if (!shown.empty()) text += fmt::format("| {} | {} |\n", plain(key), plain(shown));
    }
  }
  return std::string(trim(text));
}

std::string repro_text(const Finding& finding, const std::string& repro, const std::string& saved) {
  if (!saved.empty()) {
    return fmt::format(
        "This script, `{}`, needs no PyTorch. It was run in a process of its own, and failed as "
        "described. Attach the model and the arrays that lie beside it. `repro.py` shows the same "
        "from the PyTorch model.\n\n{}",
        kSavedReproFile, fenced(saved, "python"));
  }
  if (!finding.repro_fails)
    return "There was no time to run this script, `repro.py`.\n\n" + fenced(repro, "python");
  return (*finding.repro_fails
              ? "This script, `repro.py`, was run in a process of its own, and failed as described."
              : "This script, `repro.py`, did **not** show the fault when it was run in a "
                "process of its own. `case.yaml` does, under `opcliff run`.") +
         ("\n\n" + fenced(repro, "python"));
}

}  // namespace

void put_into_words(Finding& finding) {
  finding.title = without_private_paths(title_of(finding));
  finding.inputs = inputs_text(finding.reduced);
  finding.code = model_text(finding.reduced);
}

std::string report_layout(const Finding& finding) {
  return "reports/" + (finding.project ? finding.project->layout : "plain") + ".md.in";
}

std::string finding_report(const Finding& finding, const std::string& repro,
                           const std::string& saved_repro, const std::string& layout) {
  const std::string rate = rate_text(finding);
  const std::string logs = death_sections(finding.result);
  const Json environment = Json::parse(finding.environment);
  const std::string summary = fmt::format(
      "{}\n\n**Expected:** {}\n\n**Actual:** {}.{}", model_block(finding.reduced),
      expected_text(finding), plain(headline(finding.result)), rate.empty() ? "" : " " + rate);
  const std::string details = part("Where in the model", sites_text(finding)) +
                              part("When it happens", conditions_text(finding)) +
                              part("What is at fault", plain(finding.cause, 600)) +
                              part("Works and fails", table_text(finding)) +
                              damage_section(finding) +
                              part("Workaround", workarounds_text(finding));
  std::string packages;
  for (const auto& [name, number] : environment.at("packages").items())
    packages += (packages.empty() ? "" : ", ") + name + " " + number.get<std::string>();
  const auto& project = finding.project;
  return without_private_paths(fill_template(
      layout, {{"title", plain(finding.title, 240) +
                             (project ? fmt::format("\n\nFile this with {}: <{}>",
                                                    plain(project->name), project->tracker)
                                      : "")},
               {"summary", summary},
               {"details", details},
               {"logs", logs},
               {"logs_or_none", logs.empty() ? "\nNone.\n" : logs},
               {"repro", repro_text(finding, repro, saved_repro)},
               {"environment", environment_text(environment)},
               {"packages", plain(packages)},
               {"os", plain(environment.at("host").value("os", ""))},
               {"machine", plain(environment.at("host").value("machine", ""))},
               {"device", plain(finding.backend.device)},
               {"origin", fmt::format("Found with opcliff {}, in {}.", version(),
                                      plural(finding.runs, "backend run"))}}));
}

std::string finding_summary(const Finding& finding) {
  std::string text = title_of(finding) + "\n\n" + calling_lines(finding.reduced, "    ");
  if (tests_a_kernel(finding.reduced)) {
    text += "    " + kernel_call(finding.reduced) + "\n";
  } else if (finding.reduced.steps.size() <= 12) {
    text += forward_lines(finding.reduced, "    ") + "\n";
  }
  text += '\n';
  const auto add = [&](std::string_view label, const std::string& line) {
    if (!line.empty())
      text += fmt::format("{:<11} {}\n", label, one_line(replace_all(line, "`", ""), 300));
  };
  add(name(finding.result.verdict), headline(finding.result));
  add("rate", rate_text(finding));
  for (const Site& site : finding.sites) add("at", site_text(site));
  if (!finding.other_sites.empty()) {
    add("also at",
        fmt::format("{}, such as {}", plural(std::ssize(finding.other_sites), "more place"),
                    site_text(finding.other_sites[0])));
  }
  for (const Condition& condition : finding.conditions) add("needs", describe(condition));
  if (!finding.curve.empty())
    text += "curve       The error, in noise units, grows with size:\n" + curve_text(finding);
  add("cause", finding.cause);
  if (const auto& project = finding.project)
    add("file with", project->name + ": " + project->tracker);
  for (const Workaround& workaround : finding.workarounds)
    add("workaround", workaround.advice + ".");
  for (const std::string& note : finding.notes) add("note", note);
  return text;
}

}  // namespace opcliff
