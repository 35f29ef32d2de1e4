#include "support/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <functional>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {
namespace {

void write_all(const Fd& fd, std::string_view bytes, const fs::path& path) {
  const auto write = [&](std::string_view piece) {
    return ::write(fd.get(), piece.data(), piece.size());
  };
  if (!write_in_pieces(bytes, write)) throw_errno("write " + path.string());
}

using TakeBytes = std::function<void(std::string_view)>;
/// Gives a file's whole content, piece by piece. It may be called twice.
using Content = std::function<void(const TakeBytes&)>;

void read_pieces(const fs::path& path, const TakeBytes& take) {
  const Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw_errno("read " + path.string());
  std::array<char, 1 << 16> chunk;
  while (true) {
    const ssize_t count = ::read(fd.get(), chunk.data(), chunk.size());
    if (count == 0) return;
    if (count < 0 && errno != EINTR) throw_errno("read " + path.string());
    if (count > 0) take({chunk.data(), static_cast<size_t>(count)});
  }
}

/// A copy of standard output or standard error, if the path names the file that it goes to.
/// Opening that file again would write over what is printed, or over what `>>` is to keep.
Fd own_stream_at(const fs::path& path) {
  struct stat named{};
  if (::stat(path.c_str(), &named) != 0) return {};
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat own{};
    if (::fstat(stream, &own) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino)
      return Fd(::fcntl(stream, F_DUPFD_CLOEXEC, 0));
  }
  return {};
}

Fd open_for_writing(const fs::path& path, int flags, const fs::path& shown, mode_t mode = 0666) {
  if (path.has_parent_path()) make_folder(path.parent_path());
  Fd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, mode));
  if (!fd) throw_errno("write " + shown.string());
  return fd;
}

void write_content(const Fd& fd, const Content& content, const fs::path& shown) {
  content([&](std::string_view bytes) { write_all(fd, bytes, shown); });
  // A network file system reports a full disk only when a descriptor of the file is closed.
  if (::close(::dup(fd.get())) != 0 && errno != EINTR) throw_errno("write " + shown.string());
}

/// Writes a temporary file beside `path`, and renames it over `path`. Returns false, having changed
/// nothing, if that would lose something of `old`: a hard link, or an owner that we cannot set.
bool replace_by_draft(const fs::path& path, const struct stat* old, const Content& content) {
  static std::atomic<int> drafts = 0;
  const fs::path target = resolved_path(path);
  if (old != nullptr && ::access(target.parent_path().c_str(), W_OK) != 0) return false;
  const Draft draft{target.parent_path() /
                    fmt::format(".opcliff.{}.{}.part", ::getpid(), drafts++)};
  const Fd fd = open_for_writing(draft.path, O_TRUNC, path, old != nullptr ? 0600 : 0666);
  // Write the draft even if it may not be used: that shows that the disk has room, before the
  // caller truncates the old file.
  write_content(fd, content, path);
  if (old != nullptr && (old->st_nlink != 1 || ::fchown(fd.get(), old->st_uid, old->st_gid) != 0 ||
                         ::fchmod(fd.get(), old->st_mode & 07777U) != 0)) {
    return false;
  }
  if (::rename(draft.path.c_str(), target.c_str()) == 0) return true;
  // A file that is mounted by itself, as into a container, cannot be renamed over.
  if (errno != EBUSY) throw_errno("write " + path.string());
  return false;
}

void put_content(const fs::path& path, const Content& content) {
  if (const Fd stream = own_stream_at(path)) return write_content(stream, content, path);
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  // Check the permission here, since a rename would replace even a read-only file.
  if (exists && ::access(path.c_str(), W_OK) != 0) throw_errno("write " + path.string());
  const bool special = exists && !S_ISREG(old.st_mode);
  if (special || !replace_by_draft(path, exists ? &old : nullptr, content))
    write_content(open_for_writing(path, O_TRUNC, path), content, path);
}

}  // namespace

fs::path resolved_path(const fs::path& path) {
  constexpr int kMostLinks = 40;
  std::error_code failure;
  fs::path target = fs::absolute(path);
  // weakly_canonical stops at a link whose target does not exist yet.
  for (int links = 0; fs::is_symlink(target, failure); ++links) {
    if (links == kMostLinks) throw Error(path.string() + " is a link that leads back to itself");
    target = target.parent_path() / fs::read_symlink(target);
  }
  const fs::path canonical = fs::weakly_canonical(target, failure);
  return failure ? target : canonical;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored) || resolved_path(a) == resolved_path(b);
}

bool write_in_pieces(std::string_view bytes,
                     const std::function<int64_t(std::string_view)>& write) {
  while (!bytes.empty()) {
    const int64_t written = write(bytes.substr(0, size_t{1} << 30U));
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::string read_file(const fs::path& path, int64_t limit) {
  std::string content;
  read_pieces(path, [&](std::string_view bytes) {
    content += bytes;
    if (std::ssize(content) > limit) {
      throw Error(
          fmt::format("{} is larger than the limit of {}", path.string(), bytes_text(limit)));
    }
  });
  return content;
}

std::string read_if_present(const fs::path& path) {
  try {
    return read_file(path);
  } catch (const Error&) {
    return {};
  }
}

void write_file(const fs::path& path, std::string_view content) {
  put_content(path, [&](const TakeBytes& take) { take(content); });
}

void write_copy(const fs::path& path, const fs::path& original) {
  put_content(path, [&](const TakeBytes& take) { read_pieces(original, take); });
}

void make_folder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  if (failure) {
    throw Error(fmt::format("cannot make the folder {}: {}", path.string(), failure.message()));
  }
}

LineFile::LineFile(fs::path path)
    : path_(std::move(path)), fd_(own_stream_at(path_)), is_own_stream_(fd_) {
  if (!fd_) fd_ = open_for_writing(path_, O_APPEND, path_);
}

void LineFile::clear() {
  if (is_own_stream_) return;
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
