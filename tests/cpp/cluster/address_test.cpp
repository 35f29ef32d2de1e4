// These check text alone, and connect to nothing.

#include "cluster/address.h"

#include <gmock/gmock.h>

#include "support/error.h"
#include "support/files.h"

namespace opcliff {
namespace {

void expect_refusal(const ClusterAddress& where, const char* words) {
  EXPECT_THAT([&] { checked_address(where); },
              testing::ThrowsMessage<Error>(testing::HasSubstr(words)))
      << where.address;
}

TEST(ClusterAddress, BeyondLoopbackTlsIsRequiredUnlessItIsDeclined) {
  for (const char* address : {"local", "tcp://127.0.0.1:1", "127.8.0.1:1", "LocalHost:1",
                              "tcp://[::1]:1", "tls://host.invalid:1", "wss://host.invalid:1/a"}) {
    EXPECT_THAT(checked_address({address}), testing::EndsWith(address));
  }
  for (const char* address : {"host.invalid:1", "tcp://0.0.0.0:1", "tcp://[::]:1", "0127.0.0.1:1",
                              "ws://127.0.0.1.invalid:1", "localhost.invalid:1"}) {
    expect_refusal({address}, "--no-tls");
    EXPECT_THAT(checked_address({.address = address, .insecure = true}),
                testing::EndsWith(address));
  }
}

TEST(ClusterAddress, OneThatCannotBeReadIsNotSafe) {
  for (const char* address : {"", "tcp://localhost", "tcp://localhost:", "tcp://localhost:0",
                              "tcp://localhost:65537", "tcp://localhost:1x", "tls://:1",
                              "tcp://::1:1", "tcp://[::1]", "tcp://localhost:1@host.invalid:1"}) {
    EXPECT_FALSE(is_safe_address(address)) << address;
    expect_refusal({.address = address, .insecure = true}, "tls://HOST:8786");
  }
}

TEST(ClusterAddress, ACertificateIsUsedOrRefused) {
  const TempFolder folder;
  const std::string pem = folder.path() / "keys.pem";
  expect_refusal({"host.invalid:1", pem, pem}, "there is no file");
  write_file(pem, "");
  EXPECT_EQ(checked_address({"host.invalid:1", pem, pem}), "tls://host.invalid:1");
  expect_refusal({"tcp://localhost:1", pem, pem}, "write tls://localhost:1");
  expect_refusal({"host.invalid:1", pem}, "TLS needs both");
}

}  // namespace
}  // namespace opcliff
