#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "support/fd.h"

namespace opcliff {

/// How a small file is mapped to make `size` bytes. Its first `period` bytes are mapped repeatedly.
/// The rest of it is patches of `patch` bytes, each mapped over those at one of `patch_starts`. All
/// but `size` are multiples of the page size.
struct Tiling {
  size_t size = 0, period = 0, patch = 0;
  std::vector<size_t> patch_starts;
};

/// Bytes on the heap, or in a nameless file that another process can map.
class Memory {
 public:
  /// From this size on, bytes are shared with workers in place rather than copied to them.
  static constexpr size_t kLarge = size_t{1} << 20U;

  /// Zeroed, and shared if it is large.
  static std::shared_ptr<Memory> allocate(size_t size);
  /// Zeroed and shared. Nothing is left behind, however the process ends.
  static std::shared_ptr<Memory> shared(size_t size);
  /// The content of a file that another process made. A small one is copied, and closed.
  static std::shared_ptr<Memory> adopt(Fd file);

  /// A read-only mapping of the shared `source`, laid out by `tiling`. It uses no further memory.
  static std::shared_ptr<Memory> tiled(std::shared_ptr<Memory> source, Tiling tiling);

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  ~Memory();

  /// Copies bytes in. For new shared memory this is about twice as fast as a copy to `data`, which
  /// faults on every page.
  void write(size_t offset, std::span<const std::byte> bytes);

  std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  /// The file to send to another process, or -1 for the heap.
  int fd() const { return source_ ? source_->fd() : file_.get(); }
  /// Null unless the bytes are `tiled`.
  const Tiling* tiling() const { return source_ ? &tiling_ : nullptr; }

 private:
  static std::shared_ptr<Memory> map(Fd file, size_t size);

  std::vector<std::byte> heap_;
  Fd file_;
  std::shared_ptr<Memory> source_;
  Tiling tiling_;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

/// An empty file in memory, with no name. One definition for each platform.
Fd nameless_file();

}  // namespace opcliff
