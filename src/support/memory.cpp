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

Memory::~Memory() {
  if (file_) ::munmap(data_, size_);
}

}  // namespace opcliff
