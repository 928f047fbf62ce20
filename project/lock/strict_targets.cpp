#include "project/lock/strict_targets.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/lists.hpp"
#include "lockfiles/lock/strict.hpp"
#include "resolver/candidates/strict_blas.hpp"
#include "resolver/interface/source_reader.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace {

// The libm is glibc's, from the package that conda-forge's compilers link against. This build is
// compiled for the very instructions that strict numerics pins. Every project gets the same one, so
// neither an upgrade nor `exclude-newer` moves it.
constexpr const char* libm_version = "2.39";
constexpr std::uint64_t libm_build_number = 5;
/// The first C library that has all that this libm calls.
constexpr Level libm_oldest_glibc{2, 26};

constexpr const char* without_libm =
    "has no locked libm, so strict results can differ between versions of glibc";
constexpr const char* adding_libm = "run `lockstep lock --upgrade-package libm`";

/// Empty for a platform that has no such package.
std::string libm_member(Platform platform) {
    const char* machine = platform == Platform::linux_64        ? "x86_64"
                          : platform == Platform::linux_aarch64 ? "aarch64"
                          : platform == Platform::linux_ppc64le ? "powerpc64le"
                                                                : nullptr;
    return machine == nullptr ? ""
                              : fmt::format("{}-conda-linux-gnu/sysroot/lib64/libm.so.6", machine);
}

std::string libm_package(Platform platform) {
    return fmt::format("sysroot_{}", to_string(platform));
}

/// Only Python loads it.
bool has_use_for_libm(const LockedTarget& target) {
    return is_strict(target.spec) && target.python &&
           !libm_member(target.spec.facts.platform).empty();
}

bool is_too_old_for_libm(const TargetFacts& facts) {
    return facts.glibc && *facts.glibc < libm_oldest_glibc;
}

std::string hint_for_old_glibc() {
    return fmt::format("the libm needs glibc {0}; if the machines have that, set `glibc = \"{0}\"` "
                       "or later, and {1}",
                       libm_oldest_glibc.str(), adding_libm);
}

std::string hint_for_libm(const TargetFacts& facts) {
    return is_too_old_for_libm(facts)
               ? hint_for_old_glibc()
               : fmt::format("to add it, {}; that may change the last digits once", adding_libm);
}

LockedPackage libm_entry(const conda::Record& record, const std::string& source,
                         CondaChannel& channel, Platform platform) {
    const LockedFile listed{record.filename, record.sha256, record.size.value_or(0),
                            record.upload_time()};
    LockedConda build{.file = with_identity(listed, channel.identity(record)),
                      .subdir = record.subdir,
                      .build = record.build,
                      .build_number = record.build_number,
                      .depends = spelt_as<conda::MatchSpec>(sort_unique(record.depends)),
                      .noarch = record.noarch,
                      .only_member = libm_member(platform)};
    return {.name = PackageName::of_conda(record.name),
            .version = record.version,
            .source = SourceName(source),
            .details = std::move(build)};
}

std::optional<LockedPackage> find_libm(const TargetSpec& spec, Sources& sources) try {
    for (const std::string& source : spec.sources.channels) {
        CondaChannel& channel = sources.channel(source);
        const auto records = channel.records("noarch", libm_package(spec.facts.platform));
        const conda::Record* found = first_where(records, [](const conda::Record& record) {
            return record.version.str() == libm_version && record.build_number == libm_build_number;
        });
        if (found != nullptr) {
            return libm_entry(*found, source, channel, spec.facts.platform);
        }
    }
    return std::nullopt;
} catch (const Error& error) {
    check_interrupt();
    const Error wider =
        error.within(fmt::format("cannot lock the libm of strict target `{}`", spec.name));
    throw spec.interpreter == Interpreter::system
        ? wider.with_further_hint("to do without a locked libm, set `channels = []`")
        : wider;
}

bool still_fits(const LockedPackage& libm, const TargetSpec& spec) {
    return libm.name == libm_package(spec.facts.platform) &&
           std::ranges::any_of(spec.sources.channels, [&libm](const std::string& channel) {
               return libm.source == SourceName(channel);
           });
}

} // namespace

void tell_of_slow_blas(Solution& solution, const ResolveRequest& request) {
    const LockedPackage* torch = installer_of(solution.target.packages, "torch");
    if (torch != nullptr && request.previous != nullptr && !is_strict(request.previous->spec) &&
        installer_of(request.previous->packages, "torch") != nullptr &&
        (torch->is_conda() ? resolver::holds_mkl(solution.target)
                           : request.spec.policy.torch_backend == "auto" &&
                                 request.spec.interpreter == Interpreter::conda) &&
        resolver::does_better_without_mkl({.spec = request.spec})) {
        solution.tell("the locked torch has MKL, which strict numerics slows to about half; "
                      "`lockstep lock --upgrade` prefers a build with OpenBLAS");
    }
}

void reject_changed_libm(const LockedTarget& now, const LockedTarget* before,
                         const ResolveRequest& asked) {
    if (before == nullptr || !before->libm || !now.libm || asked.upgrades(libm_name)) {
        return;
    }
    const LockedFile& old_file = *before->libm->file();
    const LockedFile& file = *now.libm->file();
    if (before->libm->source == now.libm->source && old_file.name == file.name &&
        old_file.sha256 != file.sha256) {
        throw Error(
            ErrorCode::hash_mismatch,
            fmt::format("the libm of target `{}` has changed since it was locked", now.spec.name),
            {fmt::format("the SHA-256 of `{}` on `{}` was {} and is now {}", file.name,
                         now.libm->source, old_file.hash().hex(), file.hash().hex())},
            fmt::format("if you trust what is there now, {}", adding_libm));
    }
}

void lock_libm(Solution& solution, const ResolveRequest& request, Sources& sources) {
    LockedTarget& target = solution.target;
    const TargetSpec& spec = request.spec;
    if (!has_use_for_libm(target)) {
        return;
    }
    const LockedTarget* before = request.upgrades(libm_name) ? nullptr : request.previous;
    const std::string lacking = fmt::format("the target {}", without_libm);
    if (is_too_old_for_libm(spec.facts) ||
        (before != nullptr && has_use_for_libm(*before) && !before->libm)) {
        solution.warn(lacking, hint_for_libm(spec.facts));
        return;
    }
    const bool keeps = before != nullptr && before->libm && still_fits(*before->libm, spec);
    target.libm = keeps ? before->libm : find_libm(spec, sources);
    if (!target.libm) {
        solution.warn(lacking, fmt::format("it comes from build {} of `{} {}`, which no channel "
                                           "has; add `conda-forge` to `channels`, and {}",
                                           libm_build_number, libm_package(spec.facts.platform),
                                           libm_version, adding_libm));
    }
}

bool upgrades_libm(const ResolveRequest& asked, const LockedTarget& locked) {
    return asked.upgrades(libm_name) && has_use_for_libm(locked);
}

void warn_of_missing_libm(const LockedTarget& locked, Reporter& reporter) {
    if (has_use_for_libm(locked) && !locked.libm) {
        reporter.warning(fmt::format("target `{}` {}", locked.spec.name, without_libm),
                         hint_for_libm(locked.spec.facts));
    }
}

void warn_of_idle_settings(const std::vector<TargetSpec>& targets, Reporter& reporter) {
    const TargetSpec* idle = first_where(targets, [](const TargetSpec& spec) {
        return spec.environment.threads != 1 || !spec.environment.deterministic;
    });
    if (idle != nullptr && std::ranges::none_of(targets, is_strict)) {
        reporter.warning(
            fmt::format("`{}` has no effect on your programs, because no target is strict",
                        idle->environment.threads != 1 ? "threads" : "deterministic"),
            "set `numerics = \"strict\"` beside it");
    }
}

} // namespace lockstep
