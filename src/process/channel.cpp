#include "process/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "support/error.h"

namespace opcliff {
namespace {

constexpr size_t kHeader = sizeof(uint32_t);
constexpr uint32_t kLongestMessage = 1U << 28U;

struct alignas(cmsghdr) Control {
  std::array<char, 64 + sizeof(int) * Channel::kMostFiles> bytes{};
};

}  // namespace

Fd make_private(Fd fd) {
  Fd moved(::fcntl(fd.get(), F_DUPFD_CLOEXEC, 10));
  if (!moved) throw_errno("open a channel to a worker");
  return moved;
}

void make_nonblocking(const Fd& fd) { ::fcntl(fd.get(), F_SETFL, O_NONBLOCK); }

Channel::Channel(Fd socket) : socket_(std::move(socket)) { make_nonblocking(socket_); }

void Channel::send(std::string_view text, std::vector<int> files) {
  const auto size = static_cast<uint32_t>(text.size());
  outgoing_.assign(reinterpret_cast<const char*>(&size), kHeader).append(text);
  outgoing_files_ = std::move(files);
  sent_ = 0;
  write_some();
}

void Channel::write_some() {
  while (socket_ && sending()) {
    iovec part{outgoing_.data() + sent_, outgoing_.size() - sent_};
    msghdr header{};
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    Control control;
    if (sent_ == 0 && !outgoing_files_.empty()) {
      const auto size = static_cast<socklen_t>(outgoing_files_.size() * sizeof(int));
      header.msg_control = control.bytes.data();
      header.msg_controllen = CMSG_SPACE(size);
      cmsghdr* rights = CMSG_FIRSTHDR(&header);
      rights->cmsg_level = SOL_SOCKET;
      rights->cmsg_type = SCM_RIGHTS;
      rights->cmsg_len = CMSG_LEN(size);
      std::memcpy(CMSG_DATA(rights), outgoing_files_.data(), size);
      part.iov_len = kHeader;
    }
    const ssize_t count = ::sendmsg(socket_.get(), &header, MSG_NOSIGNAL);
    if (count < 0) {
      // macOS says ENOBUFS where it is short of buffers for the moment.
      if (errno != EAGAIN && errno != EINTR && errno != ENOBUFS) socket_.reset();
      return;
    }
    sent_ += static_cast<size_t>(count);
  }
}

/// Reads until `wanted` bytes of the current message are here. False if they are not yet.
bool Channel::read_some(size_t wanted) {
  std::array<char, 1 << 16> chunk;
  while (socket_ && incoming_.text.size() < wanted) {
    iovec part{chunk.data(), std::min(chunk.size(), wanted - incoming_.text.size())};
    Control control;
    msghdr header{};
    header.msg_iov = &part;
    header.msg_iovlen = 1;
    header.msg_control = control.bytes.data();
    header.msg_controllen = control.bytes.size();
    const ssize_t count = ::recvmsg(socket_.get(), &header, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
    if (count <= 0) {
      socket_.reset();
      return false;
    }
    incoming_.text.append(chunk.data(), static_cast<size_t>(count));
    const cmsghdr* rights = CMSG_FIRSTHDR(&header);
    if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) continue;
    for (size_t at = 0; at < rights->cmsg_len - CMSG_LEN(0); at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof(fd));
      incoming_.files.push_back(make_private(Fd(fd)));
    }
  }
  return incoming_.text.size() >= wanted;
}

std::optional<Message> Channel::pump() {
  write_some();
  if (!read_some(kHeader)) return std::nullopt;
  uint32_t size = 0;
  std::memcpy(&size, incoming_.text.data(), kHeader);
  if (size > kLongestMessage) socket_.reset();
  if (!read_some(kHeader + size)) return std::nullopt;
  incoming_.text.erase(0, kHeader);
  return std::exchange(incoming_, {});
}

}  // namespace opcliff
