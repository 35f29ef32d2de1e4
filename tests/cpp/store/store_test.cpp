#include "store/store.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include "store/cache.h"

namespace opcliff {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Store, GivesBackAResultWhole) {
  const TempFolder folder;
  Result result{
      {Verdict::wrong, Stage::compare, "why"}, "x'); DROP TABLE results; --", "b", {"aten::abs"}};
  result.units = INFINITY;
  result.mismatch = {.got = std::nan(""), .expected = 1.0, .shape = {3}, .bad = 1, .error = NAN};
  result.baseline = Outcome{.verdict = Verdict::pass, .milliseconds = {1.5}};
  result.rate = {2, 9};
  {
    Store store(folder.path() / "store");
    const int64_t run = store.begin_run({0, "run", "suite"}, {"run"});
    store.add_result(run, {"key", 0, store.add_environment({{"os", "any"}}), result});
  }
  Store store(folder.path() / "store");
  EXPECT_EQ(store.runs().at(0).status, "running");
  std::vector<StoredResult> found;
  store.for_results(store.runs()[0].id,
                    [&](StoredResult stored) { found.push_back(std::move(stored)); });
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(to_json(found[0].result), to_json(result));
  EXPECT_EQ(store.environment(found[0].environment).at("os"), "any");
}

TEST(Database, HasNoSharedLogOnANetworkFileSystem) {
  const TempFolder folder;
  const fs::path file = folder.path() / "store";
  const Database::Format format{"test", 1, {"CREATE TABLE t (x)"}};
  const auto has_log_with = [&](bool (*is_ours)(const fs::path&)) {
    Database database(file, format, Database::Access::write, is_ours);
    database.execute("INSERT INTO t VALUES (1)");
    return fs::exists(file.string() + "-shm");
  };
  EXPECT_TRUE(has_log_with([](const fs::path&) { return true; }));
  EXPECT_FALSE(has_log_with([](const fs::path&) { return false; }));
  EXPECT_EQ(Database(file, format).integer("SELECT count(*) FROM t"), 2);
  EXPECT_FALSE(is_local(folder.path() / "missing"));
}

TEST(Store, KeepsTheWorseOfTwoAnswersToOneQuestion) {
  const TempFolder folder;
  Store store(folder.path() / "store");
  const int64_t run = store.begin_run({0, "hunt"}, {});
  for (const Verdict verdict : {Verdict::pass, Verdict::crash, Verdict::pass})
    store.add_result(run, {"key", 0, store.add_environment({}), {{verdict}}});
  std::vector<Verdict> kept;
  store.for_results(run, [&](const StoredResult& each) { kept.push_back(each.result.verdict); });
  EXPECT_EQ(kept, std::vector{Verdict::crash});
}

TEST(Store, RefusesWhatIsNotAStoreAndLeavesItAlone) {
  const TempFolder folder;
  const fs::path notes = folder.path() / "notes";
  const fs::path other = folder.path() / "other";
  const fs::path later = folder.path() / "later";
  write_file(notes, std::string(300, 'x'));
  Database(other, {"other", 1, {"CREATE TABLE t (x)"}}).execute("INSERT INTO t VALUES (1)");
  Database(later, {"store", 0x6f70636c, {""}}).execute("PRAGMA user_version = 99");
  for (const auto& [path, cause] :
       {std::pair(notes, "not a database"), std::pair(other, "not an opcliff store"),
        std::pair(later, "version 99")}) {
    const std::string before = read_file(path);
    EXPECT_THAT([file = path] { Store store(file); }, ThrowsMessage<Error>(HasSubstr(cause)));
    EXPECT_EQ(read_file(path), before);
  }
}

TEST(Database, MigratesAnOlderFileAndKeepsItsRows) {
  const TempFolder folder;
  const char* first = "CREATE TABLE t (x)";
  Database(folder.path() / "d", {"test", 1, {first}}).execute("INSERT INTO t VALUES (4)");
  Database newer(folder.path() / "d", {"test", 1, {first, "ALTER TABLE t ADD y DEFAULT 3"}});
  EXPECT_EQ(newer.integer("SELECT x + y FROM t"), 7);
}

TEST(Cache, StartsAnewWhenDamaged) {
  const TempFolder folder;
  write_file(folder.path() / "cache", std::string(300, 'x'));
  std::string warning;
  Cache cache(folder.path() / "cache", [&](const std::string& text) { warning = text; });
  EXPECT_THAT(warning, HasSubstr("new cache"));
  EXPECT_TRUE(cache.get("key").is_null());
  cache.put("key", 5);
  EXPECT_EQ(cache.get("key"), 5);
}

TEST(Cache, LeavesOutWhatCanChangeUnseen) {
  const auto with = [](Step step) { return Case{"c", {}, {std::move(step)}, {{"y"}}}; };
  EXPECT_TRUE(is_cacheable(with({"y", "aten::abs"})));
  EXPECT_FALSE(is_cacheable(with({"y", "acme::abs"})));
  EXPECT_TRUE(is_cacheable(with({"y", "", {}, {}, Construct{"torch.nn.ReLU"}})));
  const Construct nested{"torch.nn.Sequential", {Construct{"file:m.py::M"}}};
  EXPECT_FALSE(is_cacheable(with({"y", "", {}, {}, nested})));
  EXPECT_FALSE(is_cacheable(Verdict::crash) || is_cacheable(Verdict::hang));
}

}  // namespace
}  // namespace opcliff
