#include "install/tree/library_path.hpp"

#include "base/io/bytes.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "install/tree/directory_index.hpp"

#include <cstring>
#include <elf.h>
#include <unordered_map>

namespace lockstep {
namespace {

constexpr std::string_view shared_folder = "lib";

bool is_library_name(std::string_view name) {
    const std::size_t ending = name.starts_with("lib") ? name.rfind(".so") : name.npos;
    return ending != name.npos && name.find_first_not_of(".0123456789", ending + 3) == name.npos;
}

/// The folder of each library, by name. Only `lib` and Python packages count: the rest holds
/// sysroots and plug-ins. So does no folder with a stub of the GPU's driver.
std::unordered_map<std::string_view, std::string_view>
libraries_by_name(const std::vector<IndexedFolder>& folders) {
    std::unordered_map<std::string_view, std::string_view> libraries;
    for (const auto& [path, names] : folders) {
        if ((path != shared_folder && path.find("/site-packages/") == path.npos) ||
            names.find(".so") == names.npos || names.find("libcuda.so") != names.npos ||
            path.ends_with("/stubs")) {
            continue;
        }
        for (const std::string_view name : split(names, '/')) {
            if (is_library_name(name)) {
                std::string_view& folder = libraries[name];
                folder = folder.empty() || folder == shared_folder ? path : folder;
            }
        }
    }
    return libraries;
}

template <typename Record>
std::vector<Record> elf_records(const File& file, std::uint64_t offset, std::uint64_t count) {
    constexpr std::uint64_t most = 512;
    const std::string bytes = read_part(file, offset, std::min(count, most) * sizeof(Record));
    std::vector<Record> records(bytes.size() / sizeof(Record));
    if (!records.empty()) {
        std::memcpy(records.data(), bytes.data(), records.size() * sizeof(Record));
    }
    return records;
}

/// Whether a file has DT_RPATH, as conda's builds do, or is a script for the linker and never
/// loaded. Unlike DT_RUNPATH, that path is searched before `LD_LIBRARY_PATH`.
bool resists_library_path(const fs::path& path) try {
    const File file = File::open_to_read(path);
    const std::string start = read_part(file, 0, 256);
    if (!start.starts_with(ELFMAG) || start.size() < sizeof(Elf64_Ehdr)) {
        return contains_any(start, {"GNU ld script", "INPUT(", "INPUT (", "GROUP ("});
    }
    Elf64_Ehdr header{};
    std::memcpy(&header, start.data(), sizeof header);
    for (const auto& segment : elf_records<Elf64_Phdr>(file, header.e_phoff, header.e_phnum)) {
        if (segment.p_type == PT_DYNAMIC) {
            const auto tags =
                transformed(elf_records<Elf64_Dyn>(file, segment.p_offset,
                                                   segment.p_filesz / sizeof(Elf64_Dyn)),
                            &Elf64_Dyn::d_tag);
            return contains(tags, DT_RPATH) && !contains(tags, DT_RUNPATH);
        }
    }
    return false;
} catch (const Error&) {
    return false;
}

} // namespace

std::string unshadowed_library_path(const fs::path& tree, const std::string& inherited) {
    if (inherited.empty()) {
        return inherited;
    }
    std::string index;
    std::unordered_map<std::string_view, std::string_view> libraries;
    try {
        index = read_file(tree / directory_index_name);
        libraries = libraries_by_name(decode_directory_index(index));
    } catch (const Error&) {
        return inherited; // Whether a tree is damaged is for `sync` and `verify` to say.
    }
    // With all of `lib` on the path, the machine's own programs would load conda's OpenSSL and the
    // like. So that is left to the cases in which conda's own search paths do not suffice.
    const bool python_resists = resists_library_path(tree / "bin/python");
    std::vector<std::string> first;
    for (const std::string_view entry : split(inherited, ':')) {
        const fs::path rivals = entry.empty() ? "." : entry;
        for (const std::string& name : names_in(rivals)) {
            const auto found = libraries.extract(name);
            if (found.empty()) {
                continue;
            }
            const fs::path own = tree / found.mapped();
            std::error_code absent;
            if (!contains(first, own.string()) && !fs::equivalent(own, rivals, absent) &&
                !(found.mapped() == shared_folder && python_resists &&
                  resists_library_path(own / name))) {
                first.push_back(own.string());
            }
        }
    }
    first.push_back(inherited);
    return join(first, ":");
}

} // namespace lockstep
