#include "support/memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "support/error.h"
#include "support/text.h"

namespace opcliff {

std::shared_ptr<Memory> Memory::allocate(size_t size) {
  if (size >= kLarge) return shared(size);
  auto memory = std::make_shared<Memory>();
  memory->heap_.resize(std::max<size_t>(size, 1));
  memory->data_ = memory->heap_.data();
  memory->size_ = size;
  return memory;
}

std::shared_ptr<Memory> Memory::shared(size_t size) {
  size = std::max<size_t>(size, 1);
  Fd file = nameless_file();
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) {
    throw_errno("allocate " + bytes_text(static_cast<int64_t>(size)) + " of shared memory");
  }
  return map(std::move(file), size);
}

std::shared_ptr<Memory> Memory::adopt(Fd file) {
  struct stat status{};
  if (::fstat(file.get(), &status) != 0) throw_errno("inspect shared memory");
  const auto size = static_cast<size_t>(status.st_size);
  if (size >= kLarge) return map(std::move(file), size);
  auto memory = allocate(size);
  if (::pread(file.get(), memory->data_, size, 0) != status.st_size) {
    throw_errno("read shared memory");
  }
  return memory;
}

std::shared_ptr<Memory> Memory::map(Fd file, size_t size) {
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) {
    throw_errno("map " + bytes_text(static_cast<int64_t>(size)) + " of shared memory");
  }
  auto memory = std::make_shared<Memory>();
  memory->file_ = std::move(file);
  memory->data_ = static_cast<std::byte*>(address);
  memory->size_ = size;
  return memory;
}

std::shared_ptr<Memory> Memory::tiled(std::shared_ptr<Memory> source, Tiling tiling) {
  const auto map_at = [&](void* where, size_t size, int flags, int fd, size_t offset) {
    void* address = ::mmap(where, size, PROT_READ, flags, fd, static_cast<off_t>(offset));
    if (address == MAP_FAILED) throw_errno("map " + bytes_text(static_cast<int64_t>(tiling.size)));
    return static_cast<std::byte*>(address);
  };
  auto memory = std::make_shared<Memory>();
  memory->data_ = map_at(nullptr, tiling.size, MAP_PRIVATE | MAP_ANON | MAP_NORESERVE, -1, 0);
  memory->size_ = tiling.size;
  memory->source_ = std::move(source);
  const auto lay = [&](size_t start, size_t size, size_t offset) {
    map_at(memory->data_ + start, std::min(size, tiling.size - start), MAP_SHARED | MAP_FIXED,
           memory->fd(), offset);
  };
  for (size_t start = 0; start < tiling.size; start += tiling.period) lay(start, tiling.period, 0);
  for (size_t i = 0; i < tiling.patch_starts.size(); ++i) {
    lay(tiling.patch_starts[i], tiling.patch, tiling.period + i * tiling.patch);
  }
  memory->tiling_ = std::move(tiling);
  return memory;
}

void Memory::write(size_t offset, std::span<const std::byte> bytes) {
  if (file_ && ::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
                   std::ssize(bytes))
    return;
  std::ranges::copy(bytes, data_ + offset);
}

Memory::~Memory() {
  if (file_ || source_) ::munmap(data_, size_);
}

}  // namespace opcliff
