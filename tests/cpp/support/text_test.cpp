#include "support/text.h"

#include <gmock/gmock.h>

#include "support/error.h"
#include "support/files.h"

namespace opcliff {
namespace {

using testing::ElementsAre;

TEST(Text, SuggestsOnlyNearWords) {
  EXPECT_EQ(did_you_mean("inti", {"init", "shape"}), "; did you mean \"init\"?");
  EXPECT_EQ(did_you_mean("banana", {"init", "shape"}), "");
}

TEST(Text, SplitsListsOutsideBrackets) {
  EXPECT_THAT(split_list("a, b[x=1,y=2];c;"), ElementsAre("a", "b[x=1,y=2]", "c"));
}

TEST(Text, MatchesGlobs) {
  EXPECT_TRUE(glob_match("aten::sum*", "aten::sum.dim_IntList"));
  EXPECT_TRUE(glob_match("*a*b", "xaxbab"));
  EXPECT_FALSE(glob_match("*a*b", "xaxba"));
}

TEST(Text, KeepsControlCharactersAndHalfCharactersOffTheTerminal) {
  EXPECT_EQ(one_line("a\x1b[2J\n\tb", 20), "a [2J b");
  EXPECT_EQ(one_line("ééééé", 8), "éé...");
}

TEST(Text, QuotesForTheShell) {
  EXPECT_EQ(shell_quote("file:a.py::f"), "file:a.py::f");
  EXPECT_EQ(shell_quote("it's $(x)"), "'it'\\''s $(x)'");
}

TEST(Text, ReadsSizesAndDurations) {
  EXPECT_EQ(parse_bytes("8G"), int64_t{8} << 30U);
  EXPECT_EQ(parse_bytes("1.5 MiB"), 3 << 19);
  EXPECT_EQ(parse_seconds("10m"), 600);
  for (const char* bad : {"", "G", "-1G", "8X", "nan"})
    EXPECT_THROW(parse_bytes(bad), Error) << bad;
  EXPECT_THROW(parse_seconds("soon"), Error);
}

TEST(Files, OpeningALineFileLosesNothing) {
  const TempFolder folder;
  const fs::path path = folder.path() / "new" / "lines";
  write_file(path, "old\n");
  LineFile file(path);
  file.add("more");
  EXPECT_EQ(read_file(path), "old\nmore\n");
  file.clear();
  file.add("anew");
  EXPECT_EQ(read_file(path), "anew\n");
  EXPECT_THROW(read_file(path, 2), Error);
}

}  // namespace
}  // namespace opcliff
