#include "lockfiles/lock/names.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "packages/pypi/name.hpp"

namespace lockstep {

PackageName::PackageName(Ecosystem ecosystem, std::string_view name)
    : NormalText(ecosystem == Ecosystem::conda ? to_lower(name) : pypi::normalize_name(name)) {}

SourceName::SourceName(std::string_view name) : NormalText(without_credentials(name)) {}

PackageVersion::PackageVersion(const pypi::Version& version)
    : text_(version.str()), parsed_(version) {}

PackageVersion::PackageVersion(const conda::Version& version)
    : text_(version.str()), parsed_(version) {}

PackageVersion::PackageVersion(Ecosystem ecosystem, std::string text) : text_(std::move(text)) {
    if (ecosystem == Ecosystem::pypi) {
        if (auto version = pypi::Version::try_parse_lenient(text_)) {
            parsed_ = std::move(*version);
        }
    } else if (auto version = conda::Version::try_parse(text_)) {
        parsed_ = std::move(*version);
    }
}

std::optional<pypi::Version> PackageVersion::pep440() const {
    const auto* own = std::get_if<pypi::Version>(&parsed_);
    return own != nullptr ? *own : pypi::Version::try_parse_lenient(text_);
}

std::weak_ordering PackageVersion::compare(const PackageVersion& other) const {
    if (conda() != nullptr && other.conda() != nullptr) {
        return *conda() <=> *other.conda();
    }
    if (const auto left = pep440(), right = other.pep440(); left && right) {
        return *left <=> *right;
    }
    const auto left = conda::Version::try_parse(text_);
    const auto right = conda::Version::try_parse(other.text_);
    return left && right ? *left <=> *right : std::weak_ordering(text_ <=> other.text_);
}

} // namespace lockstep
