#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/fd.h"

namespace opcliff {

struct Message {
  std::string text;
  std::vector<Fd> files;
};

/// Messages over a Unix socket: a 32-bit little-endian length, then that much text. Descriptors
/// travel with a message's first byte. Nothing here blocks.
class Channel {
 public:
  static constexpr size_t kMostFiles = 200;

  explicit Channel(Fd socket);

  /// Queues a message. The descriptors must stay open until `sending` is false.
  void send(std::string_view text, std::vector<int> files);
  bool sending() const { return sent_ < outgoing_.size(); }

  /// Moves bytes both ways, and returns a message once one is whole.
  std::optional<Message> pump();

  /// The socket to wait on, or -1 once the other side has closed it or sent nonsense.
  int fd() const { return socket_.get(); }

 private:
  void write_some();
  bool read_some(size_t wanted);

  Fd socket_;
  std::string outgoing_;
  std::vector<int> outgoing_files_;
  size_t sent_ = 0;
  Message incoming_;
};

/// Marks a descriptor close-on-exec, and moves it clear of the low numbers that children get.
Fd make_private(Fd fd);
void make_nonblocking(const Fd& fd);

}  // namespace opcliff
