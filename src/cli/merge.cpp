#include <fmt/format.h>

#include "cli/commands.h"
#include "gate/merging.h"
#include "report/terminal.h"
#include "session/findings.h"
#include "session/recorder.h"
#include "session/run_files.h"
#include "support/text.h"

namespace opcliff {
namespace {

struct MergeFlags {
  std::vector<std::string> stores;
  std::string store, findings, results, run = "latest";

  explicit MergeFlags(const Flags& flags) {
    flags.words("stores", stores, "STORE", "The stores of the shards");
    flags.required("--store", store, "OUT", "The store that gets them as one more run");
    flags.text("--run", run, "RUN", "Which to take of each store: latest or all (default: latest)");
    flags.text("--findings", findings, "DIR", "Also write each distinct finding's folder");
    flags.text("--results", results, "FILE", "Also write one JSON line for each result");
  }
};

Snapshot read_part(const std::string& path, const std::string& which) {
  Snapshot part = read_snapshot(path, which);
  if (part.runs.empty() || part.runs[0].id == 0)
    throw Error(path + " is not a store, and only stores can be merged");
  return part;
}

/// Says what the merged run lacks; nothing if it is whole.
std::string gaps_in(const Snapshot& whole) {
  const std::string missing = missing_shards(whole.runs);
  return missing.empty() && whole.cut_short ? "a shard did not finish" : missing;
}

int merge_stores(const MergeFlags& given) {
  const std::vector<fs::path> inputs(given.stores.begin(), given.stores.end());
  refuse_overwriting({}, {{"--store", given.store}, {"--results", given.results}});
  // Unlike the results file, the store is only added to, so it may be one of the shards.
  refuse_overwriting(inputs, {{"--results", given.results}});
  if (!given.findings.empty()) check_findings_folder(given.findings);
  std::vector<Snapshot> parts;
  for (const std::string& path : given.stores) parts.push_back(read_part(path, given.run));
  for (const Snapshot& part : parts) {
    if (part.is_hunt() != parts[0].is_hunt()) {
      throw Error(fmt::format("{} holds a {} and {} a {}, which are no shards of one run",
                              parts[0].source, parts[0].runs[0].command, part.source,
                              part.runs[0].command));
    }
  }
  const Snapshot whole = merge_snapshots(std::move(parts));
  const std::string gaps = gaps_in(whole);

  Recorder recorder({given.store, given.results}, command_line(), {});
  recorder.add_run(whole, gaps.empty() ? "complete" : gaps);
  for (const StoredFinding& stored : whole.findings) {
    if (!given.findings.empty()) write_finding(stored, given.findings);
  }

  for (const std::string& note : whole.notes) warn(note);
  if (!gaps.empty()) warn("the merged run is not complete: " + gaps);
  print(stdout, fmt::format("{}: {}; {}, from {}\n", given.store, recorder.summary().counts_text(),
                            plural(std::ssize(whole.findings), "finding"),
                            plural(std::ssize(given.stores), "store")));
  return 0;
}

}  // namespace

Action define_merge(const Flags& flags) {
  return [given = std::make_shared<MergeFlags>(flags)] { return merge_stores(*given); };
}

}  // namespace opcliff
