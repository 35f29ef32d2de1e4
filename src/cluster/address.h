#pragma once

#include <string>
#include <string_view>

// Which addresses a cluster may have. Whoever can reach a Dask scheduler or worker can run code on
// it, so TLS is required beyond loopback unless the user declines it.
namespace opcliff {

/// How to reach a Dask scheduler.
struct ClusterAddress {
  /// Such as "tls://host:8786"; or "local", which starts one on loopback.
  std::string address;
  std::string ca_file, certificate, key;
  /// Allows plain TCP beyond loopback.
  bool insecure = false;
};

/// Whether an address such as "tcp://[::1]:8786" is encrypted, or on loopback. No name is looked
/// up, and an address that cannot be read is not safe.
bool is_safe_address(std::string_view address);

/// "local", or the scheduler's address with its scheme. Throws Error if the address must not be
/// used, or a file that TLS needs is missing.
std::string checked_address(const ClusterAddress& where);

}  // namespace opcliff
