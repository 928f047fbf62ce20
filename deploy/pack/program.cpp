#include "deploy/pack/program.hpp"

#include "base/error.hpp"
#include "base/program.hpp"
#include "base/text.hpp"
#include "deploy/pack/pack.hpp"

#include <algorithm>
#include <array>
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <map>

namespace lockstep::deploy {
namespace {

/// These must be the host's own.
bool is_part_of_glibc(std::string_view name) {
    constexpr std::array<std::string_view, 9> starts{
        "libc.so.",      "libm.so.",    "libdl.so.", "librt.so.", "libpthread.so.",
        "libresolv.so.", "libutil.so.", "ld-linux",  "ld64.so."};
    return std::ranges::any_of(starts, [name](auto start) { return name.starts_with(start); });
}

/// `name` is null for the program itself.
const link_map& loaded_object(const char* name) {
    link_map* object = nullptr;
    void* handle = ::dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr || ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0) {
        throw Error(ErrorCode::unsupported, fmt::format("cannot find where `{}` was loaded from",
                                                        name != nullptr ? name : "lockstep"));
    }
    ::dlclose(handle);
    return *object;
}

std::vector<std::string> libraries_named_by(const link_map& object) {
    ElfW(Addr) strings = 0;
    for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
        strings = entry->d_tag == DT_STRTAB ? entry->d_un.d_ptr : strings;
    }
    // Not every loader relocates the dynamic section.
    strings += strings < object.l_addr ? object.l_addr : 0;
    std::vector<std::string> names;
    for (const ElfW(Dyn)* entry = object.l_ld; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_NEEDED) {
            // NOLINTNEXTLINE(performance-no-int-to-ptr)
            names.emplace_back(reinterpret_cast<const char*>(strings + entry->d_un.d_val));
        }
    }
    return names;
}

/// Follows what each object asks for, so that neither `LD_PRELOAD` nor `dlopen` adds anything.
void add_linked_libraries(const link_map& object, std::map<std::string, fs::path>& libraries) {
    for (const std::string& name : libraries_named_by(object)) {
        if (!is_part_of_glibc(name) && !libraries.contains(name)) {
            const link_map& library = loaded_object(name.c_str());
            libraries[name] = fs::path(library.l_name).lexically_normal();
            add_linked_libraries(library, libraries);
        }
    }
}

void add_licences(std::vector<ProgramFile>& files) {
    const fs::path root = program_path().parent_path().parent_path();
    const fs::path documents = root / "share/doc/lockstep";
    const auto add = [&](const fs::path& path) {
        if (leads_to_file(path)) {
            files.push_back({"lockstep/" + path.lexically_relative(root).string(), path, false});
        }
    };
    add(documents / "LICENSE");
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(documents / "licenses", absent)) {
        add(entry.path());
    }
}

} // namespace

PortableProgram::PortableProgram() {
    // This path leads to the running program even after an upgrade has replaced it.
    files_.push_back({std::string(packed_program), "/proc/self/exe"});
    std::map<std::string, fs::path> libraries;
    add_linked_libraries(loaded_object(nullptr), libraries);
    for (const auto& [name, path] : libraries) {
        files_.push_back({"lockstep/lib/lockstep/" + name, path});
        const fs::path prefix = path.parent_path().parent_path();
        if (path.parent_path().filename() == "lib" && path_exists(prefix / "conda-meta") &&
            std::ranges::count(tool_prefixes_, prefix.string()) == 0) {
            tool_prefixes_.push_back(prefix.string());
            tool_prefixes_.push_back(fs::canonical(prefix).string());
        }
    }
    for (const fs::path& path : libtorch_runner_files()) {
        files_.push_back({"lockstep/libexec/lockstep/" + path.filename().string(), path});
    }
    add_licences(files_);
    std::ranges::sort(files_, {}, &ProgramFile::name);
}

/// Libraries and OpenSSL's settings are looked for under the build's prefix, which on another
/// machine anybody might own. Its stand-in has the same length, so no offset moves.
std::string PortableProgram::contents(const ProgramFile& file) const {
    std::string bytes = read_file(file.path);
    for (const std::string& prefix : tool_prefixes_) {
        std::string nowhere = "/nonexistent";
        nowhere.resize(prefix.size(), '/');
        bytes = replace_all(bytes, prefix, nowhere);
    }
    return bytes;
}

std::vector<fs::path> own_program_paths() {
    std::vector<fs::path> paths = libtorch_runner_files();
    paths.push_back(program_path());
    for (const link_map* each = &loaded_object(nullptr); each != nullptr; each = each->l_next) {
        if (const fs::path library = each->l_name; library.is_absolute()) {
            paths.push_back(library.parent_path());
        }
    }
    return paths;
}

} // namespace lockstep::deploy
