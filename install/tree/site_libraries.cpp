#include "install/tree/site_libraries.hpp"

#include "base/error.hpp"
#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "install/tree/library_path.hpp"
#include "lockfiles/spec/site.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// A package whose library is not simply named after it, or must be of one version.
struct KnownLibrary {
    std::string_view package;
    std::string_view condas; ///< what conda's builds load, as a glob; `{}` is the major version
    std::string_view others; ///< further globs, which serve only what is built on the site
};

constexpr std::array<KnownLibrary, 13> known_libraries{{
    {"mpich", "libmpi.so.12", "libmpich.so* libmpi_cray.so* libmpi_gnu*.so* libmpi.so"},
    {"mvapich", "libmpi.so.12", "libmpi.so"},
    {"impi_rt", "libmpi.so.12", ""},
    {"openmpi", "libmpi.so.40", "libmpi.so"},
    {"nccl", "libnccl.so.{}", "libnccl.so"},
    {"cudnn", "libcudnn.so.{}", "libcudnn.so"},
    {"libcudnn", "libcudnn.so.{}", "libcudnn.so"},
    {"cuda-cudart", "libcudart.so.{}*", ""},
    {"cudatoolkit", "libcudart.so.{}*", ""},
    {"libfabric1", "libfabric.so.1", ""},
    {"ucx", "libucp.so.0", ""},
    {"fftw", "libfftw3.so.3", ""},
    {"mkl", "libmkl_rt.so*", ""},
}};

bool is_loaded_by_conda(const LockedTarget& target, const std::string& name) {
    return std::ranges::any_of(target.packages, [&](const LockedPackage& package) {
        return package.is_conda() &&
               std::ranges::any_of(package.conda()->depends, [&](const LockedMatchSpec& need) {
                   return conda::leading_name(need.str()) == name;
               });
    });
}

const KnownLibrary* known_library(const ProvidedPackage& package) {
    return first_where(known_libraries,
                       [&](const KnownLibrary& each) { return each.package == package.name; });
}

/// Each item holds globs, of which one must match a library.
std::vector<std::string> wanted_libraries(const ProvidedPackage& package,
                                          const LockedTarget& target) {
    if (!package.libraries.empty()) {
        return package.libraries;
    }
    const KnownLibrary* known = known_library(package);
    if (known == nullptr) {
        return {
            fmt::format("{}{}.so*", package.name.starts_with("lib") ? "" : "lib", package.name)};
    }
    const std::string condas = replace_all(known->condas, "{}", split(package.version, '.')[0]);
    return {is_loaded_by_conda(target, package.name) ? condas
                                                     : fmt::format("{} {}", condas, known->others)};
}

bool is_system_library_folder(const fs::path& folder) {
    return any_glob_matches("/lib /lib64 /usr/lib /usr/lib64 /lib/*-linux-gnu /usr/lib/*-linux-gnu",
                            folder.native());
}

/// In the order of search. Many modules leave `LD_LIBRARY_PATH` alone, because the site's own
/// builds hold their search paths.
std::vector<fs::path> site_library_folders(const Variables& variables) {
    std::vector<fs::path> folders;
    for (const std::string_view name :
         {"LD_LIBRARY_PATH", "CRAY_LD_LIBRARY_PATH", "LIBRARY_PATH", "CMAKE_PREFIX_PATH", "PATH"}) {
        const std::string list = variable(variables, name);
        for (const std::string_view entry : split(list, ':')) {
            if (!entry.starts_with('/')) {
                continue;
            }
            const fs::path folder = (fs::path(entry) / "").lexically_normal().parent_path();
            const fs::path prefix = name == "PATH" ? folder.parent_path() : folder;
            if (name.ends_with("LIBRARY_PATH")) {
                add_once(folders, folder);
            } else if (prefix != "/" && prefix != "/usr" && !path_exists(prefix / "conda-meta")) {
                add_once(folders, prefix / "lib");
                add_once(folders, prefix / "lib64");
            }
        }
    }
    return folders;
}

std::optional<fs::path> library_in(const fs::path& folder, std::string_view globs) {
    std::optional<std::vector<std::string>> names;
    for (const std::string_view glob : split_words(globs)) {
        if (glob.find('*') == glob.npos) {
            if (leads_to_file(folder / glob)) {
                return folder / glob;
            }
            continue;
        }
        names = names ? names : names_in(folder);
        for (const std::string& name : *names) {
            if (glob_matches(glob, name) && leads_to_file(folder / name)) {
                return folder / name;
            }
        }
    }
    return std::nullopt;
}

/// The loader's cache holds each library's path as a C string.
std::optional<fs::path> system_library(std::string_view globs) {
    const std::string cache = read_file_if_present("/etc/ld.so.cache").value_or("");
    for (const std::string_view path : split(cache, '\0')) {
        if (path.starts_with('/') && any_glob_matches(globs, path.substr(path.rfind('/') + 1)) &&
            leads_to_file(path)) {
            return path;
        }
    }
    for (const char* folder : {"/usr/lib64", "/usr/lib"}) {
        if (auto path = library_in(folder, globs)) {
            return path;
        }
    }
    return std::nullopt;
}

std::optional<SiteFile> find_site_library(const ProvidedPackage& package, std::string_view globs,
                                          const Variables& variables) {
    for (const fs::path& folder : site_library_folders(variables)) {
        if (const auto path = library_in(folder, globs)) {
            return SiteFile{&package, *path, !is_system_library_folder(folder)};
        }
    }
    const auto path = system_library(globs);
    return path ? std::optional(SiteFile{&package, *path}) : std::nullopt;
}

Error missing_site_library(const ProvidedPackage& package, std::string_view globs,
                           const TargetSpec& spec, const Variables& variables) {
    std::vector<std::string> causes{fmt::format(
        "`{}` is neither among the system's libraries, nor on `LD_LIBRARY_PATH`, nor in a loaded "
        "module",
        replace_all(split_words(globs).at(0), "*", ""))};
    std::string hint = fmt::format("add the module that has it to the target's `modules` in {}",
                                   spec.manifest.name);
    const KnownLibrary* known = package.libraries.empty() ? known_library(package) : nullptr;
    const auto other =
        known != nullptr ? find_site_library(package, known->others, variables) : std::nullopt;
    if (other) {
        causes.push_back(fmt::format("there is `{}`, but conda's packages do not load that name",
                                     other->path.string()));
        hint += "; or take those packages from PyPI, and build them with `from-source = true`";
    } else if (package.libraries.empty()) {
        hint += fmt::format("; if its library has another name, write that in `provided`, as in "
                            "\"{} libNAME.so.1\"",
                            provided_title(package));
    }
    return {ErrorCode::not_found,
            fmt::format("this machine lacks {}, which target `{}` takes from the site",
                        provided_title(package), spec.name),
            causes, hint};
}

} // namespace

std::vector<SiteFile> find_site_files(const LockedTarget& target, const Variables& variables) {
    std::vector<SiteFile> files;
    for (const ProvidedPackage& package : target.spec.site.provided) {
        const bool may_be_program = package.libraries.empty() && known_library(package) == nullptr;
        for (const std::string& globs : wanted_libraries(package, target)) {
            if (auto library = find_site_library(package, globs, variables)) {
                files.push_back(std::move(*library));
            } else if (const auto program = find_program(package.name, variables);
                       program && may_be_program) {
                files.push_back({&package, *program});
            } else {
                throw missing_site_library(package, globs, target.spec, variables);
            }
        }
    }
    return files;
}

std::string library_path_with(const std::vector<SiteFile>& files, const fs::path& tree,
                              const std::string& path) {
    std::string wider = path;
    for (const SiteFile& file : files) {
        const std::string folder = file.path.parent_path().string();
        if (file.needs_library_path && !contains(split(wider, ':'), folder)) {
            wider += (wider.empty() ? "" : ":") + unshadowed_library_path(tree, folder);
        }
    }
    return wider;
}

} // namespace lockstep
