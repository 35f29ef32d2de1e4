#include "cli/common_flags.h"

#include "cluster/cluster.h"
#include "report/terminal.h"
#include "support/text.h"

namespace opcliff {

void add_process_flags(const Flags& flags, EngineOptions& options) {
  const Flags running = flags.under("Running");
  running.integer("--jobs", options.jobs, 1, 1024,
                  "Workers at once (default: one a core, memory allowing)");
  running.text("--start-method", options.start_method, "fork|spawn",
               "How workers start (default: fork, on macOS spawn)");
  running.texts("--env", options.environments, "NAME=PATH",
                "Name a virtual environment, for BACKEND@NAME");
}

void add_flags(const Flags& flags, EngineOptions& options) {
  add_process_flags(flags, options);
  const Flags running = flags.under("Running");
  running.integer("--threads", options.threads, 1, 1024,
                  "Threads in each worker (default: up to 4)");
  running.number(
      "--timeout-s", options.timeout,
      "Seconds for one case, start-up aside (default: 120; less in a hunt, or for a kernel)");
  running.text("--memory-limit", options.memory_limit, "SIZE",
               "For one worker, such as 8G (default: 80% of what is free)");
  running.toggle("--grad", options.grad,
                 "Also compare the gradients of float inputs and parameters");
  running.toggle("--compare-strides", options.compare_strides,
                 "A result must have the strides that it has in eager mode");
  running.texts("--import", options.imports, "FILE_OR_MODULE",
                "Import this in every worker first, as for custom operators");
  running.toggle("--no-pack", options.no_pack, "Give each case a graph of its own");
  running.toggle("--no-cache", options.no_cache, "Neither read nor write earlier verdicts");
  running.integer("--seed", options.seed, INT64_MIN, INT64_MAX,
                  "Seed of the inputs' values (default: 0)");
  running.number("--rtol", options.rtol, "Your own relative tolerance, in place of measured noise");
  running.number("--atol", options.atol, "Your own absolute tolerance, in place of measured noise");
}

void add_flags(const Flags& flags, ModelOptions& options) {
  flags.required(
      "model", options.path, "MODEL",
      "A .pt2 file; file:PATH::FUNCTION that returns a module and its inputs; or hf:NAME");
  flags.texts("--inputs", options.inputs, "FILE",
              "Your own inputs: .npy (once for each), .npz or .safetensors");
}

std::vector<fs::path> ModelOptions::files() const {
  std::vector<fs::path> all(inputs.begin(), inputs.end());
  all.emplace_back(path);
  return all;
}

void add_flags(const Flags& flags, ClusterAddress& where) {
  const Flags cluster = flags.under("Cluster");
  cluster.text("--cluster", where.address, "ADDRESS",
               "A Dask scheduler, such as tls://host:8786; or local");
  cluster.text("--tls-ca-file", where.ca_file, "FILE", "The cluster's certificate authority");
  cluster.text("--tls-cert", where.certificate, "FILE", "This client's certificate");
  cluster.text("--tls-key", where.key, "FILE", "Its key, if that is in a file of its own");
  cluster.toggle("--no-tls", where.insecure, "Allow plain TCP beyond loopback");
}

void add_flags(const Flags& flags, OutputOptions& options) {
  const Flags output = flags.under("Results");
  output.text("--store", options.store, "FILE", "SQLite store (default: .opcliff/store.sqlite)");
  output.text("--results", options.results, "FILE", "Also write one JSON line for each result");
  output.toggle("--resume", options.resume, "Keep the results of the last such run in the store");
  output.text("--shard", options.shard, "I/N", "Run the I-th of N equal shares, from 1");
  output.text("--known", options.known, "FILE",
              "Failures that give no exit status 1; see `opcliff accept`");
  output.list("--fail-on", options.fail_on, "Verdicts that give exit status 1, or none");
}

void print_how_to_resume(const OutputOptions& options) {
  std::string command = "opcliff";
  for (const std::string& word : command_line()) command += " " + shell_quote(word);
  print(stdout, "interrupted; to go on: " + command + (options.resume ? "\n" : " --resume\n"));
}

}  // namespace opcliff
