#include "install/build/diagnosis.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/name.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

/// What stands between the last `before` and the next `after` on its line; else "".
std::string last_between(std::string_view log, std::string_view before, std::string_view after) {
    const std::size_t start = log.rfind(before);
    if (start == std::string_view::npos) {
        return "";
    }
    std::string_view line = log.substr(start + before.size());
    line = line.substr(0, line.find('\n'));
    const std::size_t end = line.find(after);
    return end == std::string_view::npos ? "" : printable(line.substr(0, end));
}

std::string project_of_module(const std::string& module) {
    static const std::map<std::string, std::string> projects{
        {"PIL", "pillow"},           {"cv2", "opencv-python"},
        {"distutils", "setuptools"}, {"mesonpy", "meson-python"},
        {"skbuild", "scikit-build"}, {"pkg_resources", "setuptools<82"},
        {"sklearn", "scikit-learn"}, {"yaml", "pyyaml"}};
    const std::string* known = find_in(projects, module);
    return known != nullptr ? *known : pypi::normalize_name(module);
}

Diagnostic missing_import(const std::string& module, const LockedTarget& target,
                          const LockedPackage& package) {
    const std::string project = project_of_module(module);
    const auto names_it = [&project](const auto& entry) { return entry.name == project; };
    const auto provides_it = [&project](const auto& entry) { return entry.installs(project); };
    const bool is_locked = project == "torch" ||
                           std::ranges::any_of(target.spec.requests.pypi, names_it) ||
                           std::ranges::any_of(target.packages, names_it) ||
                           std::ranges::any_of(target.packages, provides_it);
    return {fmt::format("its build imports `{}`, but does not ask for it", module),
            is_locked ? build_table_hint(target, package,
                                         fmt::format("build against the locked `{}`", project),
                                         fmt::format("locked = [\"{}\"]", project))
                      : build_table_hint(target, package, "give it to the build",
                                         fmt::format("pypi = [\"{}\"]", project))};
}

/// Whether the log says in any tool's words that one of these programs is absent.
bool lacks_program(std::string_view log, std::initializer_list<std::string_view> programs) {
    return std::ranges::any_of(programs, [log](std::string_view name) {
        return contains_any(log, {fmt::format("No such file or directory: '{}'", name),
                                  fmt::format("-{}' failed: No such file", name),
                                  fmt::format("'{}' failed: No such file", name),
                                  fmt::format(" {}: not found", name),
                                  fmt::format(" {}: command not found", name)});
    });
}

std::string compiler_line(const TargetFacts& facts) {
    return fmt::format(R"(conda = ["gcc_{0}", "gxx_{0}", "sysroot_{0}={1}"])",
                       to_string(facts.platform),
                       facts.glibc.value_or(Level{}) < Level{2, 28} ? "2.17" : "2.28");
}

std::optional<Diagnostic> missing_tool(std::string_view log, const LockedTarget& target,
                                       const LockedPackage& package) {
    const auto tool = [&](const std::string& what, const std::string& line) {
        return Diagnostic{fmt::format("it needs {}, and found none", what),
                          build_table_hint(target, package, "lock one", line)};
    };
    if (lacks_program(log, {"cc", "gcc", "c++", "g++", "clang"}) ||
        contains_any(log, {"No CMAKE_C_COMPILER", "No CMAKE_CXX_COMPILER", "Unknown compiler(s)",
                           "_COMPILER not set", "no acceptable C compiler", "'which', 'g++'",
                           "'which', 'c++'"})) {
        return tool("a C or C++ compiler", compiler_line(target.spec.facts));
    }
    if (lacks_program(log, {"nvcc"}) ||
        contains_any(log, {"CUDA_HOME environment variable is not"})) {
        return tool("a CUDA compiler", R"(conda = ["cuda-nvcc", "cuda-libraries-dev"])");
    }
    if (lacks_program(log, {"mpicc", "mpicxx"}) ||
        contains_any(log, {"mpi.h: No such file", "'mpi.h' file not found"})) {
        return Diagnostic{"it needs MPI, and found none",
                          "run `lockstep add --conda mpich`, or load the cluster's MPI module"};
    }
    if (lacks_program(log, {"cargo", "rustc"}) || contains_any(log, {"can't find Rust compiler"})) {
        return tool("a Rust compiler", R"(conda = ["rust"])");
    }
    for (const char* program : {"cmake", "ninja", "make", "pkg-config", "swig", "gfortran"}) {
        if (lacks_program(log, {program})) {
            return tool(fmt::format("a `{}` program", program),
                        fmt::format("conda = [\"{}\"]", program));
        }
    }
    return std::nullopt;
}

std::optional<Diagnostic> missing_file(std::string_view log, const LockedTarget& target,
                                       const LockedPackage& package) {
    std::string header = last_between(log, "fatal error: ", ": No such file");
    header = header.empty() ? last_between(log, "fatal error: '", "' file not found") : header;
    if (header == "mpi.h") {
        return std::nullopt;
    }
    if (header == "Python.h") {
        return Diagnostic{
            "the system's Python has no headers",
            "have its development package installed, or use `interpreter = \"conda\"`"};
    }
    const std::string library = last_between(replace_all(log, "\n", ":\n"), "cannot find -l", ":");
    if (header.empty() && library.empty()) {
        return std::nullopt;
    }
    return Diagnostic{header.empty() ? fmt::format("the library `lib{}` is missing", library)
                                     : fmt::format("the header `{}` is missing", header),
                      build_table_hint(target, package,
                                       "build against a conda package of the project's that has it",
                                       R"(locked = ["THAT-PACKAGE"])")};
}

} // namespace

std::string build_heading(const LockedTarget& target, const LockedPackage& package,
                          std::string_view below) {
    return target.spec.manifest.heading(fmt::format("build.{}{}", package.name, below));
}

std::string build_table_hint(const LockedTarget& target, const LockedPackage& package,
                             const std::string& purpose, const std::string& line) {
    return fmt::format("to {}, add this to {} and run `lockstep lock`:\n{}\n{}", purpose,
                       target.spec.manifest.name, build_heading(target, package), line);
}

BuildFailure diagnose_build(std::string_view log, int status, const LockedTarget& target,
                            const LockedPackage& package) {
    constexpr int killed = 128 + 9;
    if (status == killed ||
        contains_any(log, {"Killed signal terminated program", "internal compiler error: Killed",
                           "virtual memory exhausted", "out of memory allocating", "\nMemoryError",
                           "terminated with signal 9", "unable to execute command: Killed"})) {
        return {Diagnostic{"it was killed, most likely for using too much memory",
                           build_table_hint(target, package, "run fewer jobs at once",
                                            R"(memory-per-job = "6 GB")")}};
    }
    if (contains_any(log, {"No space left on device", "Disk quota exceeded"})) {
        return {Diagnostic{
            "the disk or the quota is full",
            "builds run in the cache; free some with `lockstep cache prune`, or move it with "
            "`LOCKSTEP_CACHE_DIR`"}};
    }
    if (contains_any(log,
                     {"was unable to detect version", "versioningit.errors",
                      "Unable to detect version control", "Cannot find the version from SCM"})) {
        return {Diagnostic{
                    "it takes its version from git tags, and its source has none",
                    build_table_hint(target, package, "state the version",
                                     R"(variables = { SETUPTOOLS_SCM_PRETEND_VERSION = "1.0" })")},
                true};
    }
    // A compiler's failure ends a build, while a build may get over a failed import.
    std::optional<Diagnostic> found = missing_file(log, target, package);
    found = found ? found : missing_tool(log, target, package);
    if (const std::string module = last_between(log, "No module named '", "'");
        !found && !module.empty()) {
        found = missing_import(module.substr(0, module.find('.')), target, package);
    }
    return {found, contains_any(log, {"not a git repository", "Not a git repository"})};
}

} // namespace lockstep
