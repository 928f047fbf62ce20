#include "platforms/acceptance.hpp"

#include "base/lists.hpp"

#include <array>
#include <fmt/format.h>

namespace lockstep {
namespace {

using Tags = std::vector<std::string>;

struct PlatformWords {
    const char* machine;
    const char* system;
    const char* sys_platform;
    const char* archspec;
};

const PlatformWords& words_of(Platform platform) {
    static constexpr std::array<PlatformWords, 6> words{{
        {"x86_64", "Linux", "linux", "x86_64"},
        {"aarch64", "Linux", "linux", "aarch64"},
        {"ppc64le", "Linux", "linux", "ppc64le"},
        {"x86_64", "Darwin", "darwin", "x86_64"},
        {"arm64", "Darwin", "darwin", "m1"},
        {"AMD64", "Windows", "win32", "x86_64"},
    }};
    return words.at(static_cast<std::size_t>(platform));
}

/// PEP 600, with the names of PEPs 513, 571 and 599 each after its equal.
Tags linux_tags(Platform platform, Level glibc) {
    const char* machine = words_of(platform).machine;
    const unsigned oldest = platform == Platform::linux_64 ? 5 : 17;
    Tags tags;
    for (unsigned minor = glibc.minor; minor >= oldest; --minor) {
        tags.push_back(fmt::format("manylinux_2_{}_{}", minor, machine));
        if (minor == 17 || minor == 12 || minor == 5) {
            const int edition = minor == 17 ? 2014 : minor == 12 ? 2010 : 1;
            tags.push_back(fmt::format("manylinux{}_{}", edition, machine));
        }
    }
    tags.push_back(fmt::format("linux_{}", machine));
    return tags;
}

Tags macos_tags(Platform platform, Level macos) {
    const bool is_arm = platform == Platform::osx_arm64;
    const Tags formats = is_arm
                             ? Tags{"arm64", "universal2"}
                             : Tags{"x86_64", "intel", "fat64", "fat32", "universal2", "universal"};
    Tags tags;
    const auto add = [&tags](unsigned major, unsigned minor, const Tags& endings) {
        for (const std::string& ending : endings) {
            tags.push_back(fmt::format("macosx_{}_{}_{}", major, minor, ending));
        }
    };
    for (unsigned major = macos.major; major >= 11; --major) {
        add(major, 0, formats);
    }
    // Arm began with macOS 11, so an older tag can only be that of a universal build.
    for (unsigned minor = macos.major >= 11 ? 16 : macos.minor; minor >= 4; --minor) {
        add(10, minor, is_arm ? Tags{"universal2"} : formats);
    }
    return tags;
}

Tags platform_tags(const TargetFacts& facts) {
    if (facts.platform == Platform::win_64) {
        return {"win_amd64"};
    }
    return is_linux(facts.platform) ? linux_tags(facts.platform, facts.glibc.value_or(Level{}))
                                    : macos_tags(facts.platform, facts.macos.value_or(Level{}));
}

/// Each `interpreter-abi` that goes with a platform, best first.
Tags interpreter_tags(const PythonAbi& python) {
    const auto [major, minor] = python.version;
    const std::string cpython = fmt::format("cp{}{}", major, minor);
    const char* flags = python.free_threaded ? "t" : python.version < Level{3, 8} ? "m" : "";
    const char* stable_abi = python.free_threaded ? "abi3t" : "abi3"; // PEPs 384 and 803
    Tags tags{fmt::format("{0}-{0}{1}", cpython, flags)};
    if (python.version >= Level{3, 2}) {
        tags.push_back(fmt::format("{}-{}", cpython, stable_abi));
    }
    tags.push_back(cpython + "-none");
    for (unsigned older = minor; major == 3 && older-- > 2;) {
        tags.push_back(fmt::format("cp3{}-{}", older, stable_abi));
    }
    tags.push_back(fmt::format("py{}{}-none", major, minor));
    tags.push_back(fmt::format("py{}-none", major));
    for (unsigned older = minor; older-- > 0;) {
        tags.push_back(fmt::format("py{}{}-none", major, older));
    }
    return tags;
}

/// The oldest kernel of the cluster systems that have this glibc: Enterprise Linux 7, 8 and 9.
std::string kernel_for(Level glibc) {
    return glibc < Level{2, 28} ? "3.10" : glibc < Level{2, 34} ? "4.18" : "5.14";
}

} // namespace

std::vector<std::string> accepted_tags(const TargetFacts& facts, const PythonAbi& python) {
    const Tags platforms = platform_tags(facts);
    Tags tags;
    Tags pure;
    for (const std::string& interpreter : interpreter_tags(python)) {
        for (const std::string& platform : platforms) {
            tags.push_back(fmt::format("{}-{}", interpreter, platform));
        }
        if (interpreter.ends_with("-none")) {
            pure.push_back(interpreter + "-any");
        }
    }
    append_all(tags, pure);
    return tags;
}

std::set<std::string> accepted_platforms(const TargetFacts& facts) {
    Tags tags = platform_tags(facts);
    tags.emplace_back("any");
    return {tags.begin(), tags.end()};
}

std::set<std::string> accepted_interpreters(const PythonAbi& python) {
    const Tags tags = interpreter_tags(python);
    return {tags.begin(), tags.end()};
}

pypi::MarkerEnvironment marker_environment(const TargetFacts& facts, const pypi::Version& python) {
    const PlatformWords& words = words_of(facts.platform);
    std::vector<std::uint64_t> release = python.release();
    const bool is_complete = release.size() >= 3;
    release.resize(3);
    const std::string series = fmt::format("{}.{}", release[0], release[1]);
    const std::string full = is_complete ? python.str() : fmt::format("{}.{}", series, release[2]);
    return {.implementation_name = "cpython",
            .implementation_version = full,
            .os_name = facts.platform == Platform::win_64 ? "nt" : "posix",
            .platform_machine = words.machine,
            .platform_python_implementation = "CPython",
            .platform_system = words.system,
            .python_full_version = full,
            .python_version = series,
            .sys_platform = words.sys_platform};
}

std::vector<conda::Record> virtual_packages(const TargetFacts& facts) {
    std::vector<conda::Record> records;
    const auto add = [&](const char* name, const std::string& version, const std::string& build) {
        records.push_back({.name = name,
                           .version = conda::Version::parse(version),
                           .build = build,
                           .subdir = to_string(facts.platform)});
    };
    add("__archspec", "1", facts.cpu.empty() ? words_of(facts.platform).archspec : facts.cpu);
    if (facts.cuda) {
        add("__cuda", facts.cuda->str(), "0");
    }
    if (facts.cuda && !facts.gpu.empty()) {
        add("__cuda_arch", facts.gpu.front().str(), "0");
    }
    if (facts.glibc) {
        add("__glibc", facts.glibc->str(), "0");
        add("__linux", kernel_for(*facts.glibc), "0");
    }
    if (facts.macos) {
        add("__osx", facts.macos->str(), "0");
    }
    if (facts.platform == Platform::win_64) {
        add("__win", "10.0", "0");
    } else {
        add("__unix", "0", "0");
    }
    return records;
}

} // namespace lockstep
