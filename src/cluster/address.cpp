#include "cluster/address.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace opcliff {
namespace {

/// The parts of SCHEME://HOST:PORT, in lower case. An IPv6 host keeps its brackets.
struct Endpoint {
  std::string scheme, host;
  uint16_t port = 0;

  bool is_encrypted() const { return scheme == "tls" || scheme == "wss"; }
};

/// Nothing if a part is missing, or there is a user name. A path after the port is ignored.
std::optional<Endpoint> parse_endpoint(std::string address) {
  std::ranges::transform(address, address.begin(), [](unsigned char c) { return std::tolower(c); });
  const size_t mark = address.find("://");
  if (mark == std::string::npos || address.find('\0') != std::string::npos) return std::nullopt;
  std::string rest = address.substr(mark + 3);
  rest.resize(std::min(rest.find_first_of("/?#"), rest.size()));
  const size_t colon = rest.rfind(':');
  if (colon == 0 || colon == std::string::npos || contains(rest, "@")) return std::nullopt;
  Endpoint endpoint{address.substr(0, mark), rest.substr(0, colon)};
  const bool bracketed = endpoint.host.starts_with('[') && endpoint.host.ends_with(']');
  if (!bracketed && endpoint.host.find_first_of(":[]") != std::string::npos) return std::nullopt;
  const char* end = rest.data() + rest.size();
  if (std::from_chars(rest.data() + colon + 1, end, endpoint.port).ptr != end || endpoint.port == 0)
    return std::nullopt;
  return endpoint;
}

bool is_loopback_host(const std::string& host) {
  if (host.starts_with('[')) {
    in6_addr six{};
    return ::inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &six) == 1 &&
           IN6_IS_ADDR_LOOPBACK(&six);
  }
  in_addr four{};
  return host == "localhost" ||
         (host.starts_with("127.") && ::inet_pton(AF_INET, host.c_str(), &four) == 1);
}

/// Throws Error if only some of the files that TLS needs are there.
bool has_certificate(const ClusterAddress& where) {
  for (const std::string& path : {where.ca_file, where.certificate, where.key}) {
    if (std::error_code ignored; !path.empty() && !fs::is_regular_file(path, ignored))
      throw Error("there is no file " + path);
  }
  if (where.ca_file.empty() && where.certificate.empty() && where.key.empty()) return false;
  if (where.ca_file.empty() || where.certificate.empty())
    throw Error("TLS needs both --tls-ca-file and --tls-cert");
  return true;
}

}  // namespace

bool is_safe_address(std::string_view address) {
  const auto endpoint = parse_endpoint(std::string(address));
  return endpoint && (endpoint->is_encrypted() || is_loopback_host(endpoint->host));
}

std::string checked_address(const ClusterAddress& where) {
  std::string address = where.address;
  if (address == "local") return address;
  const bool certified = has_certificate(where);
  if (!contains(address, "://")) address.insert(0, certified ? "tls://" : "tcp://");
  const auto endpoint = parse_endpoint(address);
  if (!endpoint) {
    throw Error(fmt::format(
        "--cluster takes local, or an address such as tls://HOST:8786; not \"{}\"", address));
  }
  if (certified && !endpoint->is_encrypted()) {
    throw Error(fmt::format("{} would not use the certificate; write tls://{}:{}", address,
                            endpoint->host, endpoint->port));
  }
  if (!where.insecure && !is_safe_address(address)) {
    throw Error(
        address +
        " is beyond loopback, and whoever can reach a cluster can run code on it. Use "
        "tls:// with --tls-ca-file, --tls-cert and --tls-key; or decline TLS with --no-tls");
  }
  return address;
}

}  // namespace opcliff
