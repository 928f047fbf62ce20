#include "install/tree/system_python.hpp"

#include "base/error.hpp"
#include "base/os/process.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/specifier.hpp"
#include "platforms/acceptance.hpp"
#include "platforms/probe/modules.hpp"

#include <fmt/format.h>
#include <set>
#include <sys/stat.h>
#include <unistd.h>

namespace lockstep {
namespace {

/// Imports nothing that start-up has not: `json` and `platform` would double its time.
constexpr const char* examination = R"(
import os, sys
flags = getattr(sys, "abiflags", "")
executable = os.path.realpath(sys.executable)
if sys.prefix != sys.base_prefix:
    executable = os.path.realpath(getattr(sys, "_base_executable", executable))
    if executable.startswith(os.path.join(os.path.realpath(sys.prefix), "")):
        name = "python%d.%d" % sys.version_info[:2] + flags
        executable = os.path.realpath(os.path.join(sys.base_prefix, "bin", name))
system = os.uname()
facts = [executable, sys.version.split()[0].rstrip("+"), sys.implementation.name, flags,
         system.release, system.version]
escaped = ["".join("%%%02x" % byte for byte in os.fsencode(fact)) for fact in facts]
print("\nlockstep-facts:" + ",".join(escaped), flush=True)
os._exit(0)
)";

/// What `examination` prints on its line, in this order.
struct Examined {
    std::string executable;
    std::string version;
    std::string implementation;
    std::string abi_flags;
    std::string platform_release;
    std::string platform_version;
};

Error unfit(const std::string& why) {
    return {ErrorCode::unsupported, why};
}

/// `3.12` or `3.13t`.
std::string series_of(const pypi::Version& version, bool free_threaded) {
    const auto& release = version.release();
    return fmt::format("{}.{}{}", release[0], release.size() > 1 ? release[1] : 0,
                       free_threaded ? "t" : "");
}

std::string locked_series(const LockedTarget& target) {
    return series_of(target.python.value(), target.spec.python.ends_with('t'));
}

Examined examine(const std::string& program, const Variables& variables) {
    if (!find_program(program, variables)) {
        throw unfit("does not exist");
    }
    std::string why;
    std::string foreign;
    try {
        const ProcessResult result = run_process(
            {.arguments = {program, "-I", "-B", "-c", examination}, .variables = variables});
        // A wrapper and a site's start-up hooks may print too.
        constexpr std::string_view mark = "lockstep-facts:";
        for (const std::string_view line : split(result.out, '\n')) {
            const auto facts = split(trim(line), ',');
            if (line.starts_with(mark) && facts.size() == 6) {
                return {percent_decode(facts[0].substr(mark.size())),
                        percent_decode(facts[1]),
                        percent_decode(facts[2]),
                        percent_decode(facts[3]),
                        percent_decode(facts[4]),
                        percent_decode(facts[5])};
            }
        }
        why = foreign = split(trim(result.err), '\n').back();
    } catch (const Error& error) {
        why = join(error.causes(), ": ");
        foreign = error.foreign_words();
    }
    throw unfit(fmt::format("does not run as Python 3{}{}", why.empty() ? "" : ": ", why))
        .quoting(foreign);
}

void check_markers(const LockedTarget& target, const pypi::Version& version,
                   const Examined& found) {
    pypi::MarkerEnvironment environment = marker_environment(target.spec.facts, version);
    environment.platform_release = found.platform_release;
    environment.platform_version = found.platform_version;
    for (const MarkerOutcome& locked : target.markers) {
        if (pypi::Marker::parse(locked.marker).evaluate(environment, locked.extra) !=
            locked.holds) {
            throw unfit(
                fmt::format("is Python {}, on which `{}` is {}; the lock, made for {}, has it {}",
                            version.str(), locked.marker, !locked.holds,
                            target.python.value().str(), locked.holds));
        }
    }
}

void check_packages(const LockedTarget& target, const pypi::Version& version) {
    for (const LockedPackage& package : target.packages) {
        if (!package.requires_python.str().empty() &&
            !package.requires_python.parse().contains(version)) {
            throw unfit(fmt::format("is Python {}, but {} {} needs Python `{}`", version.str(),
                                    package.name, package.version, package.requires_python));
        }
    }
}

} // namespace

SystemPython choose_system_python(const LockedTarget& target,
                                  const std::vector<std::string>& candidates,
                                  const Variables& variables) {
    const std::string wanted = locked_series(target);
    const Variables loaded =
        try_with_modules(target.spec.site.modules, variables).value_or(variables);
    std::vector<std::string> faults;
    std::string foreign;
    std::string hint =
        fmt::format("load a module with Python {}, or give its path with `--python`; or let "
                    "lockstep bring Python, with `interpreter = \"conda\"` in the manifest",
                    wanted);
    for (const std::string& candidate : candidates) {
        try {
            const Examined found = examine(candidate, loaded);
            SystemPython python{.executable = found.executable,
                                .version = found.version,
                                .free_threaded = found.abi_flags.find('t') != std::string::npos};
            const auto version = pypi::Version::parse(python.version);
            const bool is_cpython = found.implementation == "cpython";
            const std::string suffix = python.free_threaded ? "t" : "";
            if (!is_cpython || series_of(version, python.free_threaded) != wanted) {
                throw unfit(fmt::format("is {} {}{}", is_cpython ? "Python" : found.implementation,
                                        python.version, suffix));
            }
            hint = fmt::format(
                "to lock for that Python, set `python = \"{}{}\"` in the manifest and run "
                "`lockstep lock`",
                python.version, suffix);
            check_markers(target, version, found);
            check_packages(target, version);
            return python;
        } catch (const Error& error) {
            faults.push_back(fmt::format("`{}` {}", candidate, error.what()));
            foreign += error.foreign_words() + '\n';
        }
    }
    if (faults.empty()) {
        faults.emplace_back("there is no Python on `PATH`");
    }
    throw Error(ErrorCode::unsupported,
                fmt::format("found no Python {} that target `{}` can be installed on", wanted,
                            target.spec.name),
                faults, hint)
        .quoting(foreign);
}

std::vector<std::string> pythons_on_path(const LockedTarget& target, const Variables& variables) {
    const std::string versioned = "python" + locked_series(target);
    const std::string path =
        variable(try_with_modules(target.spec.site.modules, variables).value_or(variables), "PATH");
    std::vector<std::string> programs;
    std::set<fs::path> seen;
    for (const std::string_view folder : split(path, ':')) {
        for (const char* name : {versioned.c_str(), "python3", "python"}) {
            const fs::path program = fs::path(folder) / name;
            std::error_code unreadable;
            if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0 &&
                seen.insert(fs::canonical(program, unreadable)).second) {
                programs.push_back(program.string());
            }
        }
    }
    return programs;
}

std::string interpreter_stamp(const fs::path& executable) {
    struct stat status{};
    return ::stat(executable.c_str(), &status) == 0
               ? fmt::format("{} {}", status.st_size, status.st_mtime)
               : "";
}

} // namespace lockstep
