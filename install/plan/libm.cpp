#include "install/plan/libm.hpp"

#include "base/error.hpp"
#include "install/store/folder.hpp"
#include "lockfiles/lock/strict.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <elf.h>
#include <fmt/format.h>

namespace lockstep {
namespace {

// The tags of packed relocations, which older headers lack.
constexpr Elf64_Sxword packed_size_tag = 35;
constexpr Elf64_Sxword packed_tag = 36;
constexpr Elf64_Sxword packed_entry_tag = 37;

constexpr std::uint64_t address_size = sizeof(Elf64_Addr);
/// More than the loader's record of the CPU takes on any architecture.
constexpr std::uint64_t cpu_record_size = 2048;

Error unfit_library(const std::string& cause) {
    return {ErrorCode::invalid_source,
            "it is not the math library that lockstep knows",
            {cause},
            "take it from conda-forge, with `lockstep lock --upgrade-package libm`"};
}

/// The bytes of a 64-bit little-endian shared library. Every access is checked.
class SharedLibrary {
public:
    explicit SharedLibrary(std::string bytes) : bytes_(std::move(bytes)) {
        if (!bytes_.starts_with("\177ELF\2\1")) {
            throw unfit_library("it is no 64-bit ELF file");
        }
        header_ = read_at<Elf64_Ehdr>(0);
        for (std::uint64_t i = 0; i < header_.e_phnum; ++i) {
            segments_.push_back(read_at<Elf64_Phdr>(header_.e_phoff + i * sizeof(Elf64_Phdr)));
            dynamic_ = segments_.back().p_type == PT_DYNAMIC ? segments_.back().p_vaddr : dynamic_;
        }
        do {
            tags_.push_back(read<Elf64_Dyn>(dynamic_ + tags_.size() * sizeof(Elf64_Dyn)));
        } while (tags_.back().d_tag != DT_NULL);
    }

    template <typename Value>
    Value read(std::uint64_t address) const {
        return read_at<Value>(offset_of(address, sizeof(Value)));
    }

    template <typename Value>
    void write(std::uint64_t address, const Value& value) {
        std::memcpy(&bytes_[offset_of(address, sizeof value)], &value, sizeof value);
    }

    void clear(std::uint64_t address, std::uint64_t size) {
        std::memset(&bytes_[offset_of(address, size)], 0, size);
    }

    /// An entry of the dynamic section; 0 if there is none.
    std::uint64_t tag(Elf64_Sxword wanted) const {
        const auto found = std::ranges::find(tags_, wanted, &Elf64_Dyn::d_tag);
        return found != tags_.end() ? found->d_un.d_val : 0;
    }

    void set_tag(Elf64_Sxword wanted, std::uint64_t value) {
        for (Elf64_Dyn& entry : tags_) {
            entry.d_un.d_val = entry.d_tag == wanted ? value : entry.d_un.d_val;
        }
    }

    void drop_tag(Elf64_Sxword unwanted) {
        const std::size_t count = tags_.size();
        std::erase_if(tags_, [&](const Elf64_Dyn& entry) { return entry.d_tag == unwanted; });
        tags_.resize(count);
    }

    /// A name in the dynamic string table.
    std::string_view name(std::uint64_t index) const {
        return &bytes_[offset_of(tag(DT_STRTAB) + index, 1)];
    }

    /// The relocation that gives an `address` the place of `target` in the loaded library.
    Elf64_Rela relative(std::uint64_t address, std::uint64_t target) const {
        const Elf64_Xword type = header_.e_machine == EM_X86_64    ? R_X86_64_RELATIVE
                                 : header_.e_machine == EM_AARCH64 ? R_AARCH64_RELATIVE
                                                                   : R_PPC64_RELATIVE;
        return {address, type, static_cast<Elf64_Sxword>(target)};
    }

    std::string finish() && {
        for (std::size_t i = 0; i < tags_.size(); ++i) {
            write(dynamic_ + i * sizeof(Elf64_Dyn), tags_[i]);
        }
        return std::move(bytes_);
    }

private:
    bool holds(std::uint64_t offset, std::uint64_t size) const {
        return offset <= bytes_.size() && size <= bytes_.size() - offset;
    }

    template <typename Value>
    Value read_at(std::uint64_t offset) const {
        Value value{};
        if (!holds(offset, sizeof value)) {
            throw unfit_library("it is cut short");
        }
        std::memcpy(&value, &bytes_[offset], sizeof value);
        return value;
    }

    std::uint64_t offset_of(std::uint64_t address, std::uint64_t size) const {
        for (const Elf64_Phdr& segment : segments_) {
            const std::uint64_t inside = address - segment.p_vaddr;
            if (segment.p_type == PT_LOAD && inside < segment.p_filesz &&
                size <= segment.p_filesz - inside && holds(segment.p_offset + inside, size)) {
                return segment.p_offset + inside;
            }
        }
        throw unfit_library("one of its tables lies outside the file");
    }

    std::string bytes_;
    Elf64_Ehdr header_{};
    std::vector<Elf64_Phdr> segments_;
    std::uint64_t dynamic_ = 0;
    std::vector<Elf64_Dyn> tags_;
};

/// An even word is an address, and an odd one a bit for each of the 63 addresses that follow.
std::vector<Elf64_Rela> unpacked_relocations(const SharedLibrary& library) {
    std::vector<Elf64_Rela> relocations;
    const auto add = [&](std::uint64_t address) {
        relocations.push_back(library.relative(address, library.read<Elf64_Addr>(address)));
    };
    std::uint64_t next = 0;
    for (std::uint64_t at = 0; at < library.tag(packed_size_tag); at += address_size) {
        const auto word = library.read<Elf64_Addr>(library.tag(packed_tag) + at);
        if (word % 2 == 0) {
            add(word);
            next = word + address_size;
            continue;
        }
        for (unsigned bit = 1; bit < 64; ++bit, next += address_size) {
            if (((word >> bit) & 1U) != 0) {
                add(next);
            }
        }
    }
    return relocations;
}

/// The new table and the zeros take the place of the System V hash table, which no loader reads
/// where there is GNU's.
void rewrite_relocations(SharedLibrary& library) {
    const std::uint64_t room = library.tag(DT_HASH);
    if (room == 0 || library.tag(DT_GNU_HASH) == 0 || library.tag(DT_RELA) == 0) {
        throw unfit_library("it lacks a table that glibc's has");
    }
    const auto [buckets, chains] = library.read<std::array<Elf64_Word, 2>>(room);
    const std::uint64_t room_size = (std::uint64_t{2} + buckets + chains) * sizeof(Elf64_Word);

    std::vector<Elf64_Rela> table = unpacked_relocations(library);
    for (std::uint64_t at = 0; at < library.tag(DT_RELASZ); at += sizeof(Elf64_Rela)) {
        const auto entry = library.read<Elf64_Rela>(library.tag(DT_RELA) + at);
        const auto symbol = library.read<Elf64_Sym>(library.tag(DT_SYMTAB) +
                                                    ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym));
        table.push_back(library.name(symbol.st_name) == "_rtld_global_ro"
                            ? library.relative(entry.r_offset, room + entry.r_addend)
                            : entry);
    }
    const std::uint64_t table_size = table.size() * sizeof(Elf64_Rela);
    if (cpu_record_size + table_size > room_size) {
        throw unfit_library("it has too many relocations");
    }
    library.clear(room, room_size);
    for (std::size_t i = 0; i < table.size(); ++i) {
        library.write(room + cpu_record_size + i * sizeof(Elf64_Rela), table[i]);
    }
    library.set_tag(DT_RELA, room + cpu_record_size);
    library.set_tag(DT_RELASZ, table_size);
    // DT_RELACOUNT would promise that the table starts with so many relative entries.
    for (const Elf64_Sxword tag : std::array<Elf64_Sxword, 5>{DT_HASH, DT_RELACOUNT, packed_tag,
                                                              packed_size_tag, packed_entry_tag}) {
        library.drop_tag(tag);
    }
}

/// Asks for the next version of the list twice, in place of the one that stands for DT_RELR.
void drop_need_for_packing(SharedLibrary& library) {
    std::uint64_t file_at = library.tag(DT_VERNEED);
    for (bool has_more = file_at != 0; has_more;) {
        const auto file = library.read<Elf64_Verneed>(file_at);
        std::uint64_t at = file_at + file.vn_aux;
        for (unsigned i = 0; i < file.vn_cnt; ++i) {
            auto need = library.read<Elf64_Vernaux>(at);
            if (library.name(need.vna_name) == "GLIBC_ABI_DT_RELR") {
                const auto other = library.read<Elf64_Vernaux>(
                    need.vna_next != 0 ? at + need.vna_next : file_at + file.vn_aux);
                need.vna_name = other.vna_name;
                need.vna_hash = other.vna_hash;
                library.write(at, need);
            }
            at += need.vna_next;
        }
        file_at += file.vn_next;
        has_more = file.vn_next != 0;
    }
}

std::string portable_libm(const StoredPackage& package) try {
    const std::string& member = package.locked->conda()->only_member;
    const StoredFile* file = package.contents->find(member);
    if (file == nullptr || file->kind != StoredFile::Kind::file) {
        throw unfit_library(fmt::format("it has no file `{}`", member));
    }
    std::string bytes;
    Folder(package.folder).read(member, [&bytes](std::string_view piece) { bytes += piece; });
    if (Sha256::of(bytes) != file->sha256) {
        throw Error(ErrorCode::hash_mismatch, "its libm has been changed in the cache", {},
                    "run `lockstep cache check`, then try again");
    }
    SharedLibrary library(std::move(bytes));
    rewrite_relocations(library);
    drop_need_for_packing(library);
    library.drop_tag(DT_SONAME);
    return std::move(library).finish();
} catch (const Error& error) {
    throw error.within(fmt::format("cannot install `{}`", package.locked->file()->name));
}

} // namespace

std::vector<PlannedFile> take_libm(std::vector<StoredPackage>& packages) {
    const auto libm = std::ranges::find_if(packages, [](const StoredPackage& package) {
        return package.locked->is_conda() && !package.locked->conda()->only_member.empty();
    });
    if (libm == packages.end()) {
        return {};
    }
    std::vector<PlannedFile> files{
        {.path = libm_path, .executable = true, .text = portable_libm(*libm)}};
    packages.erase(libm);
    return files;
}

} // namespace lockstep
