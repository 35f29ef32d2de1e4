#include <elf.h>

#include <fstream>

#include "process/system.h"

namespace opcliff {
namespace {

template <class T>
std::vector<T> read_elf_array(std::ifstream& file, uint64_t offset, uint64_t count) {
  constexpr uint64_t kMostBytes = uint64_t{1} << 29U;
  std::vector<T> items(count <= kMostBytes / sizeof(T) ? count : 0);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(items.data()),
            static_cast<std::streamsize>(items.size() * sizeof(T)));
  if (!file) items.clear();
  return items;
}

}  // namespace

std::string private_symbol(const fs::path& module, uint64_t offset) {
  std::ifstream file(module, std::ios::binary);
  const auto headers = read_elf_array<Elf64_Ehdr>(file, 0, 1);
  if (headers.empty() ||
      std::string_view(ELFMAG) !=
          std::string_view(reinterpret_cast<const char*>(&headers[0]), SELFMAG)) {
    return {};
  }
  const Elf64_Ehdr& header = headers[0];
  for (const auto& segment : read_elf_array<Elf64_Phdr>(file, header.e_phoff, header.e_phnum)) {
    if (segment.p_type == PT_LOAD && segment.p_offset == 0) offset += segment.p_vaddr;
  }
  const auto sections = read_elf_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections.size()) continue;
    const uint64_t count = section.sh_size / sizeof(Elf64_Sym);
    for (const Elf64_Sym& symbol : read_elf_array<Elf64_Sym>(file, section.sh_offset, count)) {
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || offset - symbol.st_value >= symbol.st_size) {
        continue;
      }
      std::string name;
      file.seekg(static_cast<std::streamoff>(sections[section.sh_link].sh_offset + symbol.st_name));
      std::getline(file, name, '\0');
      return name;
    }
  }
  return {};
}

}  // namespace opcliff
