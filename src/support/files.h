#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "support/fd.h"

namespace opcliff {

namespace fs = std::filesystem;

/// The whole file. Throws Error if it cannot be read or is longer than `limit` bytes.
std::string read_file(const fs::path& path, int64_t limit = INT64_MAX);

/// The whole file, or nothing if it cannot be read. For /proc and the like.
std::string read_if_present(const fs::path& path);

/// Where the path leads, through every link. The file need not exist.
fs::path resolved_path(const fs::path& path);
/// Whether two paths name one file, by any kind of link. The file need not exist.
bool is_same_file(const fs::path& a, const fs::path& b);

/// Changes a file's content and nothing else: its mode and owner stay, and so does a link, pipe or
/// device. A failure leaves the old content wherever it can. Makes the file's folder.
void write_file(const fs::path& path, std::string_view content);
/// The same, with the content of the file `original`.
void write_copy(const fs::path& path, const fs::path& original);

/// Passes all the bytes to `write`, which works like write(2), in pieces of at most 1 GiB: macOS
/// refuses 2 GiB at once. False on a failure, with `errno` set.
bool write_in_pieces(std::string_view bytes, const std::function<int64_t(std::string_view)>& write);

/// Whether the file is on one of this machine's own disks, or in its memory.
bool is_local(const fs::path& path);

/// Makes the folder and its parents. Throws Error.
void make_folder(const fs::path& path);

/// A file that grows by whole lines, each handed to the system at once.
class LineFile {
 public:
  /// Opens or makes the file, and leaves its content until `clear` is called.
  explicit LineFile(fs::path path);
  void clear();
  void add(std::string_view line);

 private:
  fs::path path_;
  Fd fd_;
  /// The file is standard output or standard error. `clear` leaves it, as the shell's `>` or `>>`
  /// has already chosen whether to empty it.
  bool is_own_stream_;
};

/// Removes a half-written file or folder, unless it has been moved into place.
struct Draft {
  fs::path path;
  ~Draft() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
};

/// A new private folder under the system's temporary folder, removed with this object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const fs::path& path() const { return path_; }

 private:
  fs::path path_;
};

}  // namespace opcliff
