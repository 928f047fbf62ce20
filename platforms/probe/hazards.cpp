#include "platforms/probe/hazards.hpp"

#include "base/io/listing.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <fmt/format.h>
#include <set>

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Locked = std::optional<std::vector<std::string>>;

struct Library {
    std::string_view file;     ///< a glob for the name that programs load it by
    std::string_view packages; ///< globs for the wheels and conda packages that hold it
};

constexpr std::array<Library, 17> libraries{{
    {"libc10.so", "torch pytorch* libtorch"},
    {"libtorch*.so", "torch pytorch* libtorch"},
    {"libcublas*.so.*", "nvidia-cublas* libcublas cudatoolkit"},
    {"libcudart.so.*", "nvidia-cuda-runtime* cuda-cudart cudatoolkit"},
    {"libcudnn.so.*", "nvidia-cudnn* cudnn libcudnn"},
    {"libcufft.so.*", "nvidia-cufft* libcufft cudatoolkit"},
    {"libcufile.so.*", "nvidia-cufile* libcufile"},
    {"libcupti.so.*", "nvidia-cuda-cupti* cuda-cupti"},
    {"libcurand.so.*", "nvidia-curand* libcurand cudatoolkit"},
    {"libcusolver.so.*", "nvidia-cusolver* libcusolver cudatoolkit"},
    {"libcusparse.so.*", "nvidia-cusparse nvidia-cusparse-* libcusparse cudatoolkit"},
    {"libcusparseLt.so.*", "nvidia-cusparselt* cusparselt"},
    {"libmkl_core.so.*", "mkl"},
    {"libnccl.so.*", "nvidia-nccl* nccl"},
    {"libnvJitLink.so.*", "nvidia-nvjitlink* libnvjitlink"},
    {"libnvrtc.so.*", "nvidia-cuda-nvrtc* cuda-nvrtc cudatoolkit"},
    {"libnvshmem_host.so.*", "nvidia-nvshmem* libnvshmem*"},
}};

bool is_locked(const Library& library, const Locked& locked) {
    const auto globs = split_words(library.packages);
    return !locked || std::find_first_of(globs.begin(), globs.end(), locked->begin(), locked->end(),
                                         glob_matches) != globs.end();
}

/// The names, up to `.so`, of the libraries in a folder that packages bring too.
std::vector<std::string> rivals_in(const fs::path& folder, const Locked& locked) {
    std::set<std::string> names;
    for (const std::string& file : names_in(folder)) {
        if (std::ranges::any_of(libraries, [&](const Library& library) {
                return glob_matches(library.file, file) && is_locked(library, locked);
            })) {
            names.insert(file.substr(0, file.find(".so")));
        }
    }
    return {names.begin(), names.end()};
}

void check_library_path(std::vector<Diagnostic>& hazards, const std::string& path,
                        const Locked& locked) {
    const std::string hint = "unload the module that adds it (see `module list`), or run "
                             "`unset LD_LIBRARY_PATH`";
    std::set<std::string_view> seen;
    for (const std::string_view entry : split(path, ':')) {
        if (entry.empty() || entry.find("/.lockstep/") != entry.npos ||
            !seen.insert(entry).second) {
            continue;
        }
        if (entry.find("/stubs") != entry.npos && path_exists(fs::path(entry) / "libcuda.so.1")) {
            hazards.push_back({fmt::format("`LD_LIBRARY_PATH` holds `{}`, whose dummy libcuda "
                                           "hides the GPU driver",
                                           entry),
                               hint});
        } else if (const auto rivals = rivals_in(entry, locked); !rivals.empty()) {
            hazards.push_back(
                {fmt::format("`LD_LIBRARY_PATH` holds `{}`, whose {} can shadow {}", entry,
                             list_in_words(rivals),
                             locked ? "the locked libraries" : "torch's own libraries"),
                 hint});
        }
    }
}

void check_python_variables(std::vector<Diagnostic>& hazards, const Variables& variables) {
    for (const std::string_view name : {"PYTHONPATH", "PYTHONHOME"}) {
        if (const std::string value = variable(variables, name); !value.empty()) {
            hazards.push_back(
                {fmt::format("`{}` is set to `{}`, which Python prefers to locked packages", name,
                             value),
                 fmt::format("start programs with `lockstep run`, which ignores it, or run "
                             "`unset {}`",
                             name)});
        }
    }
}

/// Some sites call PyTorch's module `torch` too; its version then starts with one low digit.
void check_modules(std::vector<Diagnostic>& hazards, const Variables& variables) {
    const std::string loaded = variable(variables, "LOADEDMODULES");
    for (const std::string_view module : split(loaded, ':')) {
        const auto parts = split(module, '/');
        const std::string name = to_lower(parts.front());
        const std::string_view version = parts.size() > 1 ? parts[1] : "";
        const bool is_lua_version =
            version.starts_with('7') || (version.starts_with("201") && version.size() >= 4);
        if (name == "torch7" ||
            (name == "torch" && (is_lua_version || find_program("th", variables)))) {
            hazards.push_back(
                {fmt::format("the loaded module `{}` is Lua Torch 7, not PyTorch", module),
                 fmt::format("run `module unload {}`; lockstep installs PyTorch itself", module)});
        }
    }
}

} // namespace

std::vector<Diagnostic> find_hazards(const Variables& variables, const Locked& locked) {
    std::vector<Diagnostic> hazards;
    check_library_path(hazards, variable(variables, "LD_LIBRARY_PATH"), locked);
    check_python_variables(hazards, variables);
    check_modules(hazards, variables);
    return hazards;
}

} // namespace lockstep
