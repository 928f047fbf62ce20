#include "install/build/project_tools.hpp"

#include "base/io/listing.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/conda_needs.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace lockstep {
namespace {

/// Globs for conda names. The members of one row work together only at matching versions.
constexpr std::array<std::string_view, 3> tool_families{
    "gcc gxx gfortran gcc_*linux-* gxx_*linux-* gfortran_*linux-* clang clangxx clang*_linux-*",
    "mpich mpich-* openmpi openmpi-* mvapich* impi*",
    "cuda-nvcc cuda-nvcc-impl cuda-nvcc_linux-* nvcc_linux-* cudatoolkit-dev"};

/// The libraries here have a program, such as `gdal-config`, through which builds find them.
constexpr std::string_view single_tools = "cmake make ninja pkg-config pkgconf rust go swig hipcc "
                                          "hdf5 libnetcdf libgdal libgdal-core geos gsl libpq";

bool has_name_among(const LockedPackage& package, std::string_view globs) {
    return any_glob_matches(globs, package.name.str());
}

bool is_well_known_tool(const LockedPackage& package) {
    return has_name_among(package, single_tools) ||
           std::ranges::any_of(tool_families,
                               [&](auto family) { return has_name_among(package, family); });
}

/// The families of which the build has chosen other members than the section's.
std::vector<std::string_view> replaced_families(const LockedTarget& target,
                                                const std::vector<LockedPackage>& own) {
    std::vector<std::string_view> replaced;
    for (const LockedPackage& tool : own) {
        const auto is_same = [&tool](const LockedPackage& other) {
            return other.name == tool.name && other.version == tool.version;
        };
        for (const std::string_view family : tool_families) {
            if (has_name_among(tool, family) && std::ranges::none_of(target.packages, is_same)) {
                add_once(replaced, family);
            }
        }
    }
    return replaced;
}

void put_first(Variables& variables, const char* name, const fs::path& folder) {
    std::string& list = variables[name];
    list = folder.string() + (list.empty() ? "" : ":") + list;
}

struct CompiledLanguage {
    const char* variable;
    const char* program; ///< its compiler's usual name
    const char* wrappers_suffix;
};

constexpr std::array<CompiledLanguage, 3> compiled_languages{
    {{"CC", "cc", "_CC"}, {"CXX", "c++", "_CXX"}, {"FC", "gfortran", "_FC"}}};

void choose_compiler(const CompiledLanguage& language, const std::vector<std::string>& programs,
                     Variables& variables) {
    const std::string chosen = variable(variables, language.variable);
    const std::string name = fs::path(chosen).filename().string();
    if (contains(programs, name)) {
        variables[language.variable] = name;
    } else if (!chosen.empty() && contains(programs, language.program)) {
        variables[language.variable] = language.program;
    }
    // conda's `mpicc` and `h5cc` call conda's compiler by name, whether or not it is installed.
    const std::string condas = std::string("-conda-linux-gnu-") + language.program;
    if (std::ranges::any_of(programs, [&](const auto& each) { return each.ends_with(condas); })) {
        return;
    }
    const bool is_plain = !name.empty() && !name.starts_with("mpi") && !name.starts_with("h5");
    for (const auto& [wrapper, owner] :
         {std::pair("mpicc", "MPICH"), {"mpicc", "OMPI"}, {"h5cc", "HDF5"}}) {
        if (contains(programs, wrapper)) {
            variables[std::string(owner) + language.wrappers_suffix] =
                is_plain ? variables[language.variable] : language.program;
        }
    }
}

} // namespace

std::vector<const LockedPackage*> project_tools(const LockedTarget& target,
                                                const std::vector<LockedPackage>& own) {
    const std::vector<std::string_view> replaced = replaced_families(target, own);
    std::map<std::string, const LockedPackage*> unvisited;
    std::vector<std::string> waiting =
        transformed(target.spec.requests.conda, &conda::MatchSpec::name);
    for (const LockedPackage& package : target.packages) {
        const auto is_rival = [&](auto family) { return has_name_among(package, family); };
        if (package.is_conda() && package.name != "python" &&
            std::ranges::none_of(replaced, is_rival)) {
            unvisited[package.name.str()] = &package;
            if (is_well_known_tool(package)) {
                waiting.push_back(package.name.str());
            }
        }
    }
    for (const LockedPackage& tool : own) {
        unvisited.erase(tool.name.str());
    }
    std::set<const LockedPackage*> lent;
    while (!waiting.empty()) {
        const auto found = unvisited.extract(waiting.back());
        waiting.pop_back();
        if (found.empty()) {
            continue;
        }
        const LockedPackage& package = *found.mapped();
        const auto needs = transformed(depends_in(target, *package.conda()),
                                       [](const auto& spec) { return spec.parse().name; });
        const bool is_pythons = contains(needs, "python") || contains(needs, "python_abi") ||
                                package.conda()->noarch == conda::Noarch::python;
        if (!is_pythons || is_well_known_tool(package)) {
            lent.insert(&package);
            append_all(waiting, needs);
        }
    }
    return {lent.begin(), lent.end()};
}

bool is_compiler_package(const LockedPackage& package) {
    return package.is_conda() &&
           has_name_among(package, "gcc_linux-* gcc_impl_linux-* clang clang_linux-* "
                                   "clang_impl_linux-*");
}

void prefer_locked_tools(const fs::path& prefix, bool has_locked_compiler, Variables& variables) {
    const std::vector<std::string> programs = names_in(prefix / "bin");
    for (const CompiledLanguage& language : compiled_languages) {
        choose_compiler(language, programs, variables);
    }
    // The `nvcc` of `nvcc_linux-64` only calls the one that `CUDA_HOME` leads to.
    const bool is_relay =
        std::ranges::any_of(names_in(prefix / "conda-meta"),
                            [](const auto& name) { return name.starts_with("nvcc_linux-"); });
    if (contains(programs, "nvcc") && !is_relay) {
        variables["CUDA_HOME"] = variables["CUDA_PATH"] = prefix;
    }
    if (contains(programs, "hipcc")) {
        variables["ROCM_PATH"] = prefix;
    }
    put_first(variables, "PKG_CONFIG_PATH", prefix / "lib/pkgconfig");
    if (!has_locked_compiler) {
        put_first(variables, "CMAKE_PREFIX_PATH", prefix);
        put_first(variables, "CPATH", prefix / "include");
        put_first(variables, "LIBRARY_PATH", prefix / "lib");
    }
}

} // namespace lockstep
