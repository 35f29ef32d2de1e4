#include "support/files.h"

#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <array>

#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace opcliff {
namespace {

class WriteFile : public testing::Test {
 protected:
  fs::path at(const char* name) const { return folder_.path() / name; }
  ptrdiff_t files() const { return std::distance(fs::directory_iterator(folder_.path()), {}); }

 private:
  TempFolder folder_;
};

TEST_F(WriteFile, KeepsTheMode) {
  write_file(at("file"), "old");
  for (const auto mode : {fs::perms(0600), fs::perms(0775)}) {
    fs::permissions(at("file"), mode);
    write_file(at("file"), "new");
    EXPECT_EQ(fs::status(at("file")).permissions(), mode);
  }
  EXPECT_EQ(files(), 1);
}

TEST_F(WriteFile, WritesThroughLinksEvenToAFileThatIsNotThereYet) {
  fs::create_symlink("second", at("first"));
  fs::create_symlink("file", at("second"));
  EXPECT_TRUE(is_same_file(at("first"), at("file")));
  for (const char* content : {"made", "replaced"}) {
    write_file(at("first"), content);
    EXPECT_EQ(read_file(at("file")), content);
    EXPECT_TRUE(fs::is_symlink(at("first")) && fs::is_symlink(at("second")));
  }
  fs::create_symlink("loop", at("loop"));
  EXPECT_THROW(write_file(at("loop"), ""), Error);
}

TEST_F(WriteFile, KeepsBothNamesOfAHardLink) {
  write_file(at("one"), "a longer text");
  fs::create_hard_link(at("one"), at("other"));
  write_file(at("source"), "new");
  write_copy(at("one"), at("source"));
  EXPECT_EQ(read_file(at("other")), "new");
  EXPECT_TRUE(is_same_file(at("one"), at("other")));
  EXPECT_EQ(files(), 3);
}

TEST_F(WriteFile, WritesIntoAPipe) {
  ASSERT_EQ(::mkfifo(at("pipe").c_str(), 0600), 0);
  const Fd reader(::open(at("pipe").c_str(), O_RDONLY | O_NONBLOCK));
  write_file(at("pipe"), "through");
  std::array<char, 16> got{};
  EXPECT_EQ(::read(reader.get(), got.data(), got.size()), 7);
  EXPECT_TRUE(fs::is_fifo(at("pipe")));
}

TEST(Writing, NoPieceIsTooLargeForMacOs) {
  const size_t size = size_t{5} << 30U;
  void* pages = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  size_t total = 0;
  // A stand-in for Apple's kernel.
  EXPECT_TRUE(write_in_pieces({static_cast<const char*>(pages), size}, [&](std::string_view piece) {
    errno = EINVAL;
    total += piece.size();
    return piece.size() > INT_MAX ? -1 : std::ssize(piece);
  }));
  EXPECT_EQ(total, size);
  ::munmap(pages, size);
}

TEST(Names, ControlCharactersNeverReachATerminal) {
  EXPECT_EQ(escape_controls("a\nb\x1b[2J \xc2\x9b caf\xe9 café"),
            R"(a\nb\x1b[2J \xc2\x9b caf\xe9 café)");
  EXPECT_EQ(escape_controls("a\nb\r", "\n"), "a\nb\\x0d");
  EXPECT_EQ(one_line("a\xc2\x9b\u2028z", 80), "a z");
  EXPECT_EQ(shell_quote("it's\n\\"), R"($'it\'s\n\\')");
}

TEST(Names, OneThatIsNotUtf8IsRefusedRatherThanChanged) {
  const Json request = {{"files", Json::array({"fine", "caf\xe9/b.py"})}};
  EXPECT_THAT([&] { dump_exactly(request); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(R"("caf\xe9/b.py" is not UTF-8)")));
}

}  // namespace
}  // namespace opcliff
