#include "backends/cpu/loader.h"

#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "ir/errors.h"
#include "ir/type.h"

namespace gkfuse {
namespace {

/// The C library may lie more than 2 GiB away, so calls go through one of these. Its address doubles as a GOT entry.
struct Stub {
  std::array<uint8_t, 8> jump_through_address = {0xff, 0x25, 2, 0, 0, 0};
  std::byte* address = nullptr;
};

template <typename Record>
std::vector<Record> records(std::string_view elf, size_t offset, size_t bytes) {
  ensure(offset <= elf.size() && bytes <= elf.size() - offset, "an object's tables lie inside it");
  std::vector<Record> table(bytes / sizeof(Record));
  elf.copy(reinterpret_cast<char*>(table.data()), table.size() * sizeof(Record), offset);
  return table;
}

template <typename Record>
std::vector<Record> records(std::string_view elf, const Elf64_Shdr& section) {
  return records<Record>(elf, section.sh_offset, section.sh_size);
}

std::byte* import_symbol(const char* name) {
  void* address = dlsym(RTLD_DEFAULT, name);
  if (address == nullptr) throw std::logic_error(fmt::format("a kernel calls '{}', which the C library lacks", name));
  return static_cast<std::byte*>(address);
}

void relocate(std::byte* place, const Elf64_Rela& relocation, Stub& stub, bool is_imported) {
  const auto write = [&](auto value) { std::memcpy(place, &value, sizeof(value)); };
  const auto write_relative = [&](void* target) {
    write(static_cast<int32_t>(static_cast<std::byte*>(target) + relocation.r_addend - place));
  };
  switch (ELF64_R_TYPE(relocation.r_info)) {
    case R_X86_64_64:
      return write(stub.address + relocation.r_addend);
    case R_X86_64_PC32:
    case R_X86_64_PLT32:
      return write_relative(is_imported ? static_cast<void*>(&stub) : stub.address);
    case R_X86_64_GOTPCREL:
    case R_X86_64_GOTPCRELX:
    case R_X86_64_REX_GOTPCRELX:
      return write_relative(&stub.address);
    default:
      throw std::logic_error(fmt::format("a kernel has the unknown relocation {}", ELF64_R_TYPE(relocation.r_info)));
  }
}

}  // namespace

LoadedObject::LoadedObject(std::string_view elf) {
  const Elf64_Ehdr header = records<Elf64_Ehdr>(elf, 0, sizeof(Elf64_Ehdr))[0];
  const auto sections = records<Elf64_Shdr>(elf, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto symbol_table = std::ranges::find(sections, SHT_SYMTAB, &Elf64_Shdr::sh_type);
  ensure(header.e_machine == EM_X86_64 && symbol_table != sections.end(), "a kernel is an x86-64 object with symbols");
  const auto symbols = records<Elf64_Sym>(elf, *symbol_table);
  const auto names = records<char>(elf, sections.at(symbol_table->sh_link));

  // A stub for each symbol, then the sections.
  auto size = static_cast<int64_t>(symbols.size() * sizeof(Stub));
  std::map<size_t, int64_t> offsets;
  for (size_t i = 0; i < sections.size(); ++i) {
    if ((sections[i].sh_flags & SHF_ALLOC) == 0) continue;
    ensure((sections[i].sh_flags & SHF_WRITE) == 0, "a kernel has no state of its own");
    offsets[i] = round_up(size, std::max<int64_t>(static_cast<int64_t>(sections[i].sh_addralign), 1));
    size = offsets[i] + static_cast<int64_t>(sections[i].sh_size);
  }
  void* mapping = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  image_ = {static_cast<std::byte*>(mapping), [size](std::byte* image) { munmap(image, size); }};
  for (const auto& [i, offset] : offsets)
    std::ranges::copy(records<std::byte>(elf, sections[i]), image_.get() + offset);

  auto* stubs = new (mapping) Stub[symbols.size()];
  for (size_t i = 1; i < symbols.size(); ++i) {
    const Elf64_Sym& symbol = symbols[i];
    const char* name = &names.at(symbol.st_name);
    if (symbol.st_shndx == SHN_UNDEF) stubs[i].address = import_symbol(name);
    if (offsets.contains(symbol.st_shndx)) stubs[i].address = image_.get() + offsets[symbol.st_shndx] + symbol.st_value;
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) functions_[name] = stubs[i].address;
  }
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_RELA || !offsets.contains(section.sh_info)) continue;
    for (const Elf64_Rela& relocation : records<Elf64_Rela>(elf, section)) {
      const size_t symbol = ELF64_R_SYM(relocation.r_info);
      relocate(image_.get() + offsets[section.sh_info] + relocation.r_offset, relocation, stubs[symbol],
               symbols.at(symbol).st_shndx == SHN_UNDEF);
    }
  }
  if (mprotect(mapping, size, PROT_READ | PROT_EXEC) != 0)
    throw Unsupported("this system does not let gkfuse run the code that it generates");
}

}  // namespace gkfuse
