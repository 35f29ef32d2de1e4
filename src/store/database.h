#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <variant>

#include "support/error.h"
#include "support/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace opcliff {

/// The file is not a database, or is damaged.
class CorruptDatabase : public Error {
 public:
  using Error::Error;
};

/// An SQLite file. Values always go in as bound parameters. Every failure is an Error that names
/// the file.
class Database {
 public:
  using Value = std::variant<int64_t, std::string_view>;

  /// The current row of a query.
  class Row {
   public:
    explicit Row(sqlite3_stmt* statement) : statement_(statement) {}
    int64_t integer(int column) const;
    std::string text(int column) const;

   private:
    sqlite3_stmt* statement_;
  };

  /// What marks a file as holding one of opcliff's formats.
  struct Format {
    const char* what;
    int32_t application_id;
    /// Entry i takes a file from version i to version i + 1. Entries are only ever added.
    std::initializer_list<const char*> migrations;
  };

  enum class Access : uint8_t { read, write };

  /// Opens the file; to write, making it and migrating it as needed. Leaves alone, and refuses, a
  /// database of another program or of a later version. `is_ours` says whether only this host can
  /// reach a file.
  Database(fs::path path, const Format& format, Access access = Access::write,
           bool (*is_ours)(const fs::path&) = is_local);

  int64_t version() { return integer("PRAGMA user_version"); }

  void execute(const char* sql, std::initializer_list<Value> values = {},
               const std::function<void(const Row&)>& each = nullptr);
  /// The first column of the first row, or 0.
  int64_t integer(const char* sql, std::initializer_list<Value> values = {});
  /// All of `work`, or none of it.
  void transaction(const std::function<void()>& work);

 private:
  void script(const std::string& sql);
  void open(Access access);
  void choose_journal(bool local);
  int64_t checked_version(const Format& format);
  void migrate(const Format& format);
  [[noreturn]] void fail(int code) const;

  fs::path path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace opcliff
