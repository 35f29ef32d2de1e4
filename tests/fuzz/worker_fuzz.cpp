// A backend can overwrite any part of its worker, so whatever that sends must give an exception at
// worst. Each input is tried as raw bytes on the socket, as a message, and as a crash report.

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "graph/wire.h"
#include "worker/worker.h"

namespace opcliff {
namespace {

void read_as_reply(const std::string& text) {
  const Json body = Json::parse(text);
  if (body.contains("step")) step_from_wire(body["step"]);
  std::vector<Fd> files;
  files.push_back(nameless_file());
  if (::ftruncate(files[0].get(), 256) != 0) return;
  for (const Tensor& tensor : tensors_in(body, files)) {
    for (int64_t i = 0; i < tensor.numel(); ++i) tensor.at(i);
  }
}

void read_as_stream(const std::string& bytes) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return;
  Channel channel{Fd(ends[0])};
  if (const Fd theirs(ends[1]); ::write(theirs.get(), bytes.data(), bytes.size()) < 0) return;
  while (channel.fd() >= 0) channel.pump();
}

}  // namespace
}  // namespace opcliff

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string text(reinterpret_cast<const char*>(data), size);
  opcliff::read_as_stream(text);
  opcliff::parse_backtrace(text);
  try {
    opcliff::read_as_reply(text);
  } catch (const std::exception&) {
    return 0;
  }
  return 0;
}
