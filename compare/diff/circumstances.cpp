#include "compare/diff/circumstances.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "lockfiles/lock/conda_needs.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"
#include "resolver/candidates/project_candidates.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::diff {
namespace {

using Reach = Obstacle::Reach;

/// The glibc that a manylinux tag asks for (PEPs 513, 571, 599 and 600).
std::optional<Level> glibc_of(std::string_view tag) {
    const auto words = split(tag, '_');
    if (words[0] == "manylinux" && words.size() > 3) {
        const auto minor = parse_unsigned(words[2]);
        return minor ? std::optional(Level{2, static_cast<unsigned>(*minor)}) : std::nullopt;
    }
    const unsigned minor = words[0] == "manylinux2014"   ? 17
                           : words[0] == "manylinux2010" ? 12
                           : words[0] == "manylinux1"    ? 5
                                                         : 0;
    return minor == 0 ? std::nullopt : std::optional(Level{2, minor});
}

/// The side's machine with any version of its system that is unknown, and any glibc.
TargetFacts generous(TargetFacts facts) {
    if (is_linux(facts.platform)) {
        facts.glibc = Level{2, 60};
    } else if (facts.platform != Platform::win_64 && !facts.macos) {
        facts.macos = Level{40, 0};
    }
    return facts;
}

/// Other tools install packages whose requirements nobody can read; those prove nothing.
template <typename Parsed>
std::optional<Parsed> if_readable(const Spelt<Parsed>& spelt) try {
    return spelt.parse();
} catch (const Error&) {
    return std::nullopt;
}

Factor factor_of_virtual(const std::string& name) {
    return name == "__glibc" || name == "__linux" ? Factor::glibc
           : name == "__cuda"                     ? Factor::cuda
           : name == "__cuda_arch"                ? Factor::gpu
                                                  : Factor::platform;
}

} // namespace

Artifact Artifact::of(const LockedPackage& package) {
    return {package.name,
            package.version,
            package.project() != nullptr ? std::optional(*package.project()) : std::nullopt,
            package.source,
            package.url.has_value(),
            file_of(package),
            package.requires_python,
            package.is_conda() ? std::optional(locked_record(package)) : std::nullopt};
}

std::string Need::text() const {
    return requirement ? requirement->str_without_marker() : spec.value().str();
}

Circumstances::Circumstances(const Snapshot& side) : side_(side) {
    const TargetSpec& spec = side.target.spec;
    if (side.knows_platform) {
        python_ = side.target.python;
        platform_tags_ = accepted_platforms(generous(spec.facts));
    }
    if (side.target.python) {
        python_tags_ = accepted_interpreters(
            {Level::parse(side.target.python->str()), spec.python.ends_with('t')});
    }
    add_needs();
    for (const Need& need : needs_) {
        const std::string& name =
            need.requirement ? need.requirement->name : need.spec.value().name;
        needs_by_name_[{need.requirement ? Ecosystem::pypi : Ecosystem::conda, name}].push_back(
            &need);
    }
}

void Circumstances::add_needs() {
    const TargetSpec& spec = side_.target.spec;
    std::set<std::string> overridden;
    for (const auto* list :
         {&spec.requests.pypi, &spec.policy.constraints, &spec.policy.overrides}) {
        for (const pypi::Requirement& request : *list) {
            if (!python_ || request.marker.evaluate(marker_environment(spec.facts, *python_))) {
                needs_.push_back(
                    {.requirement = request, .is_constraint = list != &spec.requests.pypi});
                overridden.insert(list == &spec.policy.overrides ? request.name : "");
            }
        }
    }
    for (const conda::MatchSpec& request : spec.requests.conda) {
        if (condition_holds(request, side_.target)) {
            needs_.push_back({.spec = request});
        }
    }
    for (const LockedPackage& package : side_.target.packages) {
        for (const LockedRequirement& text : package.requirements) {
            if (auto requirement = if_readable(text)) {
                if (overridden.contains(requirement->name)) {
                    requirement->specifiers = {};
                }
                needs_.push_back({.by = &package, .requirement = std::move(requirement)});
            }
        }
        const auto depends = depends_in(side_.target, conda_of(package));
        for (const auto* list : {&depends, &conda_of(package).constrains}) {
            for (const LockedMatchSpec& text : *list) {
                if (auto match = if_readable(text);
                    match && condition_holds(*match, side_.target)) {
                    needs_.push_back({&package, {}, std::move(match), list != &depends});
                }
            }
        }
    }
}

std::vector<const Need*> Circumstances::needs(const LockedPackage& package) const {
    return needs(package.ecosystem(), package.name, package.project());
}

std::vector<const Need*> Circumstances::needs(Ecosystem ecosystem, const PackageName& name,
                                              const PackageName* project) const {
    std::vector<const Need*> found;
    const auto add = [&](Ecosystem among, const PackageName& key) {
        if (const auto* named = find_in(needs_by_name_, {among, key})) {
            append_all(found, *named);
        }
    };
    if (project != nullptr) {
        add(Ecosystem::pypi, *project);
    }
    if (ecosystem == Ecosystem::conda) {
        add(ecosystem, name);
    }
    std::erase_if(found, [&](const Need* need) {
        return need->by != nullptr && need->by->name == name && need->by->ecosystem() == ecosystem;
    });
    std::ranges::sort(found);
    return found;
}

Obstacle Circumstances::other_platform() const {
    const TargetFacts& facts = side_.target.spec.facts;
    return {Factor::platform,
            fmt::format("is not built for {}{}", to_string(facts.platform),
                        facts.macos ? " with macOS " + facts.macos->str() : ""),
            Reach::file};
}

Obstacle Circumstances::other_python() const {
    return {Factor::python,
            fmt::format("is not built for Python {}{}, which `{}` has",
                        Level::parse(side_.target.python.value().str()).str(),
                        side_.target.spec.python.ends_with('t') ? "t" : "", side_.label),
            Reach::file};
}

void Circumstances::check_wheel(const Artifact& artifact, std::vector<Obstacle>& found) const {
    const auto& python = side_.target.python;
    const auto range = if_readable(artifact.requires_python);
    const bool is_too_old = python && range && !range->contains(*python);
    if (is_too_old) {
        found.push_back(
            {Factor::python, fmt::format("needs Python {} and `{}` has {}",
                                         artifact.requires_python, side_.label, python->str())});
    }
    const auto wheel = pypi::WheelName::try_parse(artifact.file.name);
    if (!wheel) {
        if (!artifact.is_direct && !pypi::sdist_ending(artifact.file.name).empty() &&
            resolver::bars_sdists(side_.target.spec, artifact.name)) {
            found.push_back({Factor::request,
                             fmt::format("would have to be built, which the `only-binary` of `{}` "
                                         "rules out",
                                         side_.label),
                             Reach::likely_release});
        }
        return;
    }
    bool fits_python = python_tags_.empty() || is_too_old;
    std::optional<Level> least_glibc;
    for (const std::string& tag : wheel->tags) {
        const std::size_t dash = tag.rfind('-');
        fits_python = fits_python || python_tags_.contains(tag.substr(0, dash));
        if (const std::string platform = tag.substr(dash + 1); platform_tags_.contains(platform)) {
            const Level glibc = glibc_of(platform).value_or(Level{});
            least_glibc = std::min(least_glibc.value_or(glibc), glibc);
        }
    }
    if (!fits_python) {
        found.push_back(other_python());
    }
    const auto& glibc = side_.target.spec.facts.glibc;
    if (side_.knows_platform && !least_glibc) {
        found.push_back(other_platform());
    } else if (glibc && least_glibc && *least_glibc > *glibc) {
        found.push_back({Factor::glibc,
                         fmt::format("needs glibc {} and `{}` has {}", least_glibc->str(),
                                     side_.label, glibc->str()),
                         Reach::likely_release});
    }
}

void Circumstances::check_conda(const conda::Record& record, std::vector<Obstacle>& found) const {
    const TargetFacts& facts = side_.target.spec.facts;
    if (side_.knows_platform && !record.subdir.empty() && record.subdir != "noarch" &&
        record.subdir != to_string(facts.platform)) {
        found.push_back(other_platform());
        return;
    }
    const auto virtuals = virtual_packages(facts);
    for (const std::string& text : record.depends) {
        const auto spec = if_readable(LockedMatchSpec(text));
        if (!spec || !condition_holds(*spec, side_.target)) {
            continue;
        }
        if (spec->name.starts_with("__") && side_.has_settings()) {
            const conda::Record* fact =
                first_where(virtuals, [&](const auto& one) { return one.name == spec->name; });
            if (fact == nullptr || !spec->matches(*fact)) {
                found.push_back({factor_of_virtual(spec->name),
                                 fmt::format("needs `{}` and `{}` has {}", text, side_.label,
                                             fact == nullptr ? "none" : fact->version.str()),
                                 Reach::likely_release});
            }
        } else if (spec->name == "python" || spec->name == "python_abi") {
            const LockedPackage* own = package_named(side_.target, Ecosystem::conda, spec->name);
            if (own != nullptr && side_.target.python && !spec->matches(locked_record(*own))) {
                found.push_back(other_python());
            }
        }
    }
}

void Circumstances::check_needs(const Artifact& artifact, std::vector<Obstacle>& found) const {
    const auto version = artifact.version.pep440();
    for (const Need* need : needs(artifact.ecosystem(), artifact.name,
                                  artifact.project ? &*artifact.project : nullptr)) {
        if (need->requirement
                ? !version || need->requirement->specifiers.contains(*version)
                : !need->spec || !artifact.record || need->spec->matches(*artifact.record)) {
            continue;
        }
        const std::string who = need->by == nullptr
                                    ? "`" + side_.label + "` asks for"
                                    : fmt::format("{} {} needs", need->by->name, need->by->version);
        found.push_back({need->by == nullptr ? Factor::request : Factor::dependency,
                         fmt::format("is ruled out by `{}`, which {}", need->text(), who),
                         Reach::release, need});
    }
}

std::vector<Obstacle> Circumstances::obstacles(const Artifact& artifact) const {
    std::vector<Obstacle> found;
    if (artifact.record) {
        check_conda(*artifact.record, found);
    } else {
        check_wheel(artifact, found);
    }
    const TargetSpec& spec = side_.target.spec;
    const auto& uploaded = artifact.file.upload_time;
    const auto& exempt = spec.policy.exclude_newer_exempt;
    if (spec.policy.exclude_newer && uploaded && *uploaded > *spec.policy.exclude_newer &&
        !artifact.is_direct && !contains(exempt, artifact.source)) {
        found.push_back(
            {Factor::date, fmt::format("was uploaded on {}, after {}{}", uploaded->date(),
                                       spec.policy.exclude_newer->date(),
                                       side_.origin == Snapshot::Origin::lock
                                           ? ", the `exclude-newer` of `" + side_.label + "`"
                                           : "")});
    }
    check_needs(artifact, found);
    return found;
}

} // namespace lockstep::diff
