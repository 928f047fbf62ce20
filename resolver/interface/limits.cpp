#include "resolver/interface/limits.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/name.hpp"

#include <fmt/format.h>

namespace lockstep {
namespace {

std::optional<pypi::SpecifierSet> pip_versions_in(std::string_view text) try {
    const auto requirement = pypi::Requirement::parse(text);
    return requirement.url.empty() && requirement.marker.empty() && !requirement.specifiers.empty()
               ? std::optional(requirement.specifiers)
               : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

std::optional<conda::MatchSpec> conda_versions_in(std::string_view text) try {
    auto spec = conda::MatchSpec::parse(text);
    const conda::MatchSpec plain{.name = spec.name, .version = spec.version, .build = spec.build};
    return plain.str() == spec.str() ? std::optional(std::move(spec)) : std::nullopt;
} catch (const Error&) {
    return std::nullopt;
}

bool is_requested_version(const VersionRequest& request, const PackageOffer& offer) {
    const auto version = offer.version.pep440();
    if (request.specifiers && (offer.ecosystem == Ecosystem::pypi || !request.spec)) {
        return version && request.specifiers->contains(*version);
    }
    if (!request.spec) {
        return true;
    }
    const auto as_conda = conda::Version::try_parse(offer.ecosystem == Ecosystem::pypi && version
                                                        ? version->without_local().str()
                                                        : offer.version.str());
    return as_conda &&
           request.spec->matches(
               {.name = request.spec->name, .version = *as_conda, .build = offer.build});
}

} // namespace

PackageOffer PackageOffer::of(const LockedPackage& package) {
    return {.ecosystem = package.ecosystem(),
            .name = package.name,
            .projects = package.projects(),
            .version = package.version,
            .build = package.is_conda() ? package.conda()->build : "",
            .is_source = package.is_source()};
}

Subject PackageOffer::subject() const {
    return projects.empty() ? Subject{Ecosystem::conda, name}
                            : Subject{Ecosystem::pypi, projects.front()};
}

VersionRequest VersionRequest::parse(std::string_view text) {
    VersionRequest request{.text = std::string(trim(text))};
    request.name = leading_word(request.text, "-_.");
    if (request.name.size() < request.text.size()) {
        request.specifiers = pip_versions_in(request.text);
        request.spec = conda_versions_in(request.text);
    }
    if (request.name.empty() || (request.name != request.text && !request.has_versions())) {
        throw Error(ErrorCode::usage, fmt::format("cannot upgrade `{}`", request.text),
                    {"`--upgrade-package` takes a name, alone or with the versions to move it to"},
                    "write one such as `numpy`, `numpy==2.1.3` or `'numpy<2'`");
    }
    return request;
}

VersionLimit VersionRequest::limit() const {
    return {fmt::format("ruled out by `--upgrade-package {}`", text),
            [wanted = pypi::normalize_name(name)](const PackageOffer& offer) {
                return pypi::is_spelling_of(offer.name, wanted) || contains(offer.projects, wanted);
            },
            [request = *this](const PackageOffer& offer) {
                return is_requested_version(request, offer);
            }};
}

} // namespace lockstep
