#include "store/cache.h"

#include <nlohmann/json.hpp>

#include "graph/libraries.h"
#include "graph/regions.h"
#include "support/hash.h"

namespace opcliff {
namespace {

const Database::Format kCacheFormat = {
    "cache",
    0x6f706361,
    {"CREATE TABLE entries (key TEXT PRIMARY KEY, json TEXT NOT NULL, digest TEXT NOT NULL)"}};

}  // namespace

bool is_cacheable(const Case& c) {
  bool pinned = c.imports.empty();
  const auto check = [&](const Arg& arg) {
    const auto* object = arg.get<Construct>();
    pinned = pinned && (object == nullptr || object->path.starts_with("torch.nn."));
  };
  for (const Step* step : all_steps(c.steps)) {
    if (is_custom(*step) || is_of_quantisation(step->op)) return false;
    if (step->module) {
      const Arg module = *step->module;
      walk(module, check);
    }
    walk(*step, check);
  }
  return pinned;
}

Cache::Cache(fs::path path, Warn warn) : path_(std::move(path)), warn_(std::move(warn)) {
  attempt([&] { database_.emplace(path_, kCacheFormat); });
}

void Cache::attempt(const std::function<void()>& work) {
  try {
    try {
      work();
    } catch (const CorruptDatabase& damage) {
      warn_(std::string(damage.what()) + "; starting a new cache");
      database_.reset();
      for (const char* part : {"", "-wal", "-shm"}) ::unlink((path_.string() + part).c_str());
      database_.emplace(path_, kCacheFormat);
    }
  } catch (const Error& error) {
    warn_(std::string(error.what()) + "; going on without the cache");
    database_.reset();
  }
}

Json Cache::get(const std::string& key) {
  Json value;
  if (!database_) return value;
  attempt([&] {
    database_->execute("SELECT json, digest FROM entries WHERE key = ?", {key},
                       [&](const Database::Row& row) {
                         if (digest(key + row.text(0)) == row.text(1))
                           value = Json::parse(row.text(0));
                       });
  });
  return value;
}

void Cache::put(const std::string& key, const Json& value) {
  if (!database_) return;
  const std::string text = dump(value);
  attempt([&] {
    database_->execute("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                       {key, text, digest(key + text)});
  });
}

}  // namespace opcliff
