#include "support/files.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <cstdlib>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

void write_all(const Fd& fd, std::string_view bytes, const fs::path& path) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) throw_errno("write " + path.string());
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

Fd open_for_writing(const fs::path& path, int flags, const fs::path& shown) {
  if (path.has_parent_path()) make_folder(path.parent_path());
  Fd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
  if (!fd) throw_errno("write " + shown.string());
  return fd;
}

}  // namespace

std::string read_file(const fs::path& path, int64_t limit) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw_errno("read " + path.string());
  std::string content;
  std::array<char, 1 << 16> chunk;
  while (true) {
    const ssize_t count = ::read(fd.get(), chunk.data(), chunk.size());
    if (count == 0) return content;
    if (count < 0 && errno != EINTR) throw_errno("read " + path.string());
    if (count > 0) content.append(chunk.data(), static_cast<size_t>(count));
    if (std::ssize(content) > limit) {
      throw Error(
          fmt::format("{} is larger than the limit of {}", path.string(), bytes_text(limit)));
    }
  }
}

std::string read_if_present(const fs::path& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return {};
  }
}

void write_file(const fs::path& path, std::string_view content) {
  const fs::path draft = fmt::format("{}.{}.part", path.string(), ::getpid());
  try {
    write_all(open_for_writing(draft, O_TRUNC, path), content, path);
    if (::rename(draft.c_str(), path.c_str()) != 0) throw_errno("write " + path.string());
  } catch (const Error&) {
    ::unlink(draft.c_str());
    throw;
  }
}

void make_folder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) {
    throw Error(fmt::format("cannot make the folder {}: {}", path.string(), failure.message()));
  }
}

LineFile::LineFile(fs::path path)
    : path_(std::move(path)), fd_(open_for_writing(path_, O_APPEND, path_)) {}

void LineFile::clear() {
  // A terminal or a pipe cannot be truncated, and need not be.
  if (::ftruncate(fd_.get(), 0) != 0 && errno != EINVAL) throw_errno("empty " + path_.string());
}

void LineFile::add(std::string_view line) { write_all(fd_, std::string(line) + '\n', path_); }

TempFolder::TempFolder() {
  const char* root = std::getenv("TMPDIR");
  const fs::path parent = fs::absolute(root != nullptr && *root != '\0' ? root : "/tmp");
  std::string name = parent / "opcliff-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw_errno("make a folder in " + parent.string());
  path_ = name;
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace opcliff
