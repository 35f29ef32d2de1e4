#include "store/store.h"

#include <nlohmann/json.hpp>

#include "support/clock.h"

namespace opcliff {
namespace {

const Database::Format kFormat = {"store",
                                  0x6f70636c,
                                  {R"sql(
  CREATE TABLE runs (
    id INTEGER PRIMARY KEY, command TEXT NOT NULL, subject TEXT NOT NULL, arguments TEXT NOT NULL,
    planned INTEGER NOT NULL, status TEXT NOT NULL, started TEXT NOT NULL, ended TEXT);
  CREATE TABLE environments (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);
  CREATE TABLE results (
    run INTEGER NOT NULL REFERENCES runs, key TEXT NOT NULL, position INTEGER NOT NULL,
    case_id TEXT NOT NULL, backend TEXT NOT NULL, verdict TEXT NOT NULL,
    environment INTEGER NOT NULL REFERENCES environments, json TEXT NOT NULL, UNIQUE (run, key));
)sql",
                                   R"sql(
  CREATE TABLE finding_files (
    run INTEGER NOT NULL REFERENCES runs, finding TEXT NOT NULL, file TEXT NOT NULL,
    content BLOB NOT NULL, UNIQUE (run, finding, file));
)sql"}};
constexpr int64_t kFirstVersionWithFindings = 2;
/// SQLite takes no more than 1 GB in one value. A larger tensor is in the finding's folder only.
constexpr size_t kMostFileBytes = size_t{1} << 29U;

}  // namespace

Store::Store(const fs::path& path, Database::Access access) : database_(path, kFormat, access) {}

int64_t Store::begin_run(const RunRecord& run, const std::vector<std::string>& arguments) {
  database_.execute(
      "INSERT INTO runs (command, subject, arguments, planned, status, started) "
      "VALUES (?, ?, ?, ?, 'running', ?)",
      {run.command, run.subject, dump(arguments), run.planned, timestamp()});
  return database_.integer("SELECT last_insert_rowid()");
}

void Store::end_run(int64_t run, std::string_view status) {
  database_.execute("UPDATE runs SET status = ?, ended = ? WHERE id = ?",
                    {status, timestamp(), run});
}

std::vector<RunRecord> Store::runs() {
  std::vector<RunRecord> runs;
  database_.execute(
      "SELECT id, command, subject, status, planned, arguments, started FROM runs ORDER BY id DESC",
      {}, [&](const Database::Row& row) {
        runs.push_back({row.integer(0), row.text(1), row.text(2), row.text(3), row.integer(4),
                        Json::parse(row.text(5)), row.text(6)});
      });
  return runs;
}

int64_t Store::add_environment(const Json& environment) {
  const std::string text = dump(environment);
  database_.execute("INSERT OR IGNORE INTO environments (json) VALUES (?)", {text});
  return database_.integer("SELECT id FROM environments WHERE json = ?", {text});
}

Json Store::environment(int64_t id) {
  Json environment;
  database_.execute("SELECT json FROM environments WHERE id = ?", {id},
                    [&](const Database::Row& row) { environment = Json::parse(row.text(0)); });
  return environment;
}

void Store::add_result(int64_t run, const StoredResult& stored) {
  const Result& result = stored.result;
  // Of two answers to one question, as from a failure that comes and goes, the worse is kept.
  bool worse = true;
  database_.execute(
      "SELECT verdict FROM results WHERE run = ? AND key = ?", {run, stored.key},
      [&](const Database::Row& row) { worse = result.verdict < parse_verdict(row.text(0)); });
  if (!worse) return;
  database_.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    {run, stored.key, stored.position, result.case_id, result.backend,
                     name(result.verdict), stored.environment, dump(to_json(result))});
}

void Store::remove_result(int64_t run, const std::string& key) {
  database_.execute("DELETE FROM results WHERE run = ? AND key = ?", {run, key});
}

void Store::for_results(int64_t run, const std::function<void(StoredResult)>& each) {
  database_.execute(
      "SELECT key, position, environment, json FROM results WHERE run = ? ORDER BY position, rowid",
      {run}, [&](const Database::Row& row) {
        each({row.text(0), row.integer(1), row.integer(2),
              result_from_json(Json::parse(row.text(3)))});
      });
}

void Store::put_finding(int64_t run, const StoredFinding& stored) {
  database_.transaction([&] {
    remove_finding(run, stored.finding.id);
    for (const auto& [file, content] : stored.files) {
      if (content.size() > kMostFileBytes) continue;
      database_.execute("INSERT INTO finding_files VALUES (?, ?, ?, CAST(? AS BLOB))",
                        {run, stored.finding.id, file, content});
    }
  });
}

void Store::remove_finding(int64_t run, const std::string& name) {
  database_.execute("DELETE FROM finding_files WHERE run = ? AND finding = ?", {run, name});
}

std::vector<StoredFinding> Store::findings(int64_t run) {
  if (database_.version() < kFirstVersionWithFindings) return {};
  std::map<std::string, StoredFinding::Files> files;
  database_.execute(
      "SELECT finding, file, content FROM finding_files WHERE run = ?", {run},
      [&](const Database::Row& row) { files[row.text(0)][row.text(1)] = row.text(2); });
  std::vector<StoredFinding> findings;
  for (auto& [name, contents] : files) findings.emplace_back(name, std::move(contents));
  return findings;
}

}  // namespace opcliff
