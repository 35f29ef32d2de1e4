#include "worker/errors.h"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace opcliff {
namespace {

Json raised(const char* kind, const char* text = "") { return {{"kind", kind}, {"text", text}}; }

TEST(ErrorKind, AFailedAllocationOutranksARefusalButNotOurOwnExceptions) {
  for (const char* text :
       {"RuntimeError: std::bad_alloc", "DefaultCPUAllocator: can't allocate memory",
        "OSError: [Errno 12] Cannot allocate memory", "CUDA out of memory. Tried to allocate",
        "Failed to allocate memory for requested buffer", "Invalid buffer size: 16.00 GiB",
        "Invalid buffer size: 0 bytes\nwhich led to Invalid buffer size: 512 MB"}) {
    EXPECT_EQ(error_kind(raised("error", text)), "memory") << text;
    EXPECT_EQ(error_kind(raised("unsupported", text)), "memory") << text;
    for (const char* kind : {"unavailable", "malformed", "limit", "model", "device", "died"})
      EXPECT_EQ(error_kind(raised(kind, text)), kind) << text;
  }
}

TEST(ErrorKind, OtherTalkOfMemoryIsAnError) {
  for (const char* text : {"", "an illegal memory access", "Invalid buffer size: 0 bytes",
                           "Invalid buffer size:  GiB", "Invalid buffer size: 16"}) {
    EXPECT_EQ(error_kind(raised("error", text)), "error") << text;
  }
}

TEST(Shortcuts, OnlyAFailureThatTheyMayHaveCausedIsRepeatedWithoutThem) {
  const auto retries = [](const Json& error, bool inside) {
    return should_retry_without_shortcuts({{"error", error}, {"raised_in_shortcut", inside}});
  };
  EXPECT_TRUE(retries(raised("error"), false));
  EXPECT_TRUE(retries(raised("unsupported"), true));
  EXPECT_FALSE(retries(raised("unsupported"), false));
  EXPECT_FALSE(retries(raised("error", "out of memory"), true));
  for (const char* kind : {"memory", "limit", "device", "unavailable"})
    EXPECT_FALSE(retries(raised(kind), true)) << kind;
}

TEST(OwnErrors, AreThoseThatCameWithoutShortcutsToo) {
  OwnErrors errors;
  errors.note("a", "KeyError: x node_1\nin a pack", "KeyError: x /a/b\nwithout shortcuts");
  errors.note("a", "TypeError: a broken shortcut", "KeyError: x");
  EXPECT_TRUE(errors.has("a", "KeyError: x\nalone"));
  EXPECT_FALSE(errors.has("b", "KeyError: x"));
  EXPECT_FALSE(errors.has("a", "TypeError: a broken shortcut"));
}

}  // namespace
}  // namespace opcliff
