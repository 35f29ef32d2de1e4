#include "store/database.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include "support/text.h"

namespace opcliff {

int64_t Database::Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

std::string Database::Row::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(fs::path path, const Format& format, Access access,
                   bool (*is_ours)(const fs::path&))
    : path_(std::move(path)), connection_(nullptr, sqlite3_close) {
  open(access);
  if (access == Access::read) {
    if (checked_version(format) == 0)
      throw Error(fmt::format("{} is an empty database", path_.string()));
    return;
  }
  migrate(format);
  choose_journal(is_ours(path_));
}

void Database::choose_journal(bool local) {
  // With a write-ahead log, a commit needs no flush to survive the death of this process. But its
  // index is shared memory, which other hosts do not see.
  // Two runs that switch a file at once can collide, and then one of them has done it.
  sqlite3_exec(connection_.get(),
               local ? "PRAGMA journal_mode = WAL" : "PRAGMA journal_mode = DELETE", nullptr,
               nullptr, nullptr);
  script(local ? "PRAGMA synchronous = NORMAL" : "PRAGMA synchronous = FULL");
}

void Database::open(Access access) {
  std::string name = fs::absolute(path_);
  if (std::error_code ignored; fs::is_other(path_, ignored))
    throw Error(fmt::format("cannot use {}: a database must be a file, not a pipe or a device",
                            path_.string()));
  int flags = SQLITE_OPEN_READWRITE;
  if (access == Access::write) {
    if (path_.has_parent_path()) make_folder(path_.parent_path());
    flags |= SQLITE_OPEN_CREATE;
  } else if (!fs::exists(name + "-wal") &&
             ::access(fs::path(name).parent_path().c_str(), W_OK) != 0) {
    // Even a reader makes the log's files, unless it is told that nobody writes.
    name =
        "file:" + replace_all(replace_all(replace_all(name, "%", "%25"), "?", "%3f"), "#", "%23") +
        "?immutable=1";
    flags = SQLITE_OPEN_READONLY | SQLITE_OPEN_URI;
  }
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(name.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  if (code != SQLITE_OK) fail(code);
  sqlite3_busy_timeout(connection, 60'000);
  // Apple's build leaves the log's files behind unless it is told not to.
  int keep_log = 0;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &keep_log);
}

int64_t Database::checked_version(const Format& format) {
  const int64_t id = integer("PRAGMA application_id");
  if (id != format.application_id &&
      (id != 0 || integer("SELECT count(*) FROM sqlite_master") > 0)) {
    throw Error(fmt::format("{} is a database, but not an opcliff {}; name another file",
                            path_.string(), format.what));
  }
  if (version() > std::ssize(format.migrations)) {
    throw Error(fmt::format("{} is a {} of version {}, and this opcliff reads up to {}; upgrade it",
                            path_.string(), format.what, version(), format.migrations.size()));
  }
  return version();
}

void Database::migrate(const Format& format) {
  const int64_t latest = std::ssize(format.migrations);
  if (version() != 0 && checked_version(format) == latest) return;
  transaction([&] {
    for (int64_t step = checked_version(format); step < latest; ++step)
      script(format.migrations.begin()[step]);
    script(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                       format.application_id, latest));
  });
}

void Database::script(const std::string& sql) {
  const int code = sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) fail(code);
}

void Database::execute(const char* sql, std::initializer_list<Value> values,
                       const std::function<void(const Row&)>& each) {
  auto& slot = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (!slot) {
    sqlite3_stmt* prepared = nullptr;
    const int code = sqlite3_prepare_v2(connection_.get(), sql, -1, &prepared, nullptr);
    if (code != SQLITE_OK) fail(code);
    slot.reset(prepared);
  }
  sqlite3_stmt* statement = slot.get();
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> reset(statement, sqlite3_reset);
  int place = 0;
  for (const Value& value : values) {
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      sqlite3_bind_text64(statement, ++place, text->empty() ? "" : text->data(), text->size(),
                          SQLITE_STATIC, SQLITE_UTF8);
    } else {
      sqlite3_bind_int64(statement, ++place, std::get<int64_t>(value));
    }
  }
  int code = sqlite3_step(statement);
  for (; code == SQLITE_ROW; code = sqlite3_step(statement)) {
    if (each) each(Row(statement));
  }
  if (code != SQLITE_DONE) fail(code);
}

int64_t Database::integer(const char* sql, std::initializer_list<Value> values) {
  int64_t value = 0;
  execute(sql, values, [&](const Row& row) { value = row.integer(0); });
  return value;
}

void Database::transaction(const std::function<void()>& work) {
  script("BEGIN IMMEDIATE");
  try {
    work();
    script("COMMIT");
  } catch (...) {
    sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Database::fail(int code) const {
  const std::string message =
      fmt::format("cannot use {}: {}", path_.string(), sqlite3_errstr(code));
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB) throw CorruptDatabase(message);
  throw Error(message);
}

}  // namespace opcliff
