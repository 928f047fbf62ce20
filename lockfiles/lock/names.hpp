#pragma once

#include "base/formatter.hpp"
#include "packages/conda/version.hpp"
#include "packages/ecosystem.hpp"
#include "packages/pypi/version.hpp"

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

namespace lockstep {

/// Text in a normal form, which reads as a string but is made only by its subclass's rules.
class NormalText {
public:
    const std::string& str() const { return text_; }
    operator const std::string&() const { return text_; } // NOLINT(*-explicit-*)
    operator std::string_view() const { return text_; }   // NOLINT(*-explicit-*)

    auto operator<=>(const NormalText&) const = default;
    bool operator==(const NormalText&) const = default;
    bool operator==(std::string_view text) const { return text_ == text; }

protected:
    NormalText() = default;
    explicit NormalText(std::string text) : text_(std::move(text)) {}

private:
    std::string text_;
};

/// A conda name in lowercase, or a project's name as PEP 503 normalises it.
class PackageName : public NormalText {
public:
    PackageName() = default;
    PackageName(Ecosystem ecosystem, std::string_view name);
    static PackageName of_conda(std::string_view name) { return {Ecosystem::conda, name}; }
    static PackageName of_project(std::string_view name) { return {Ecosystem::pypi, name}; }
};

/// The name under which Sources finds an index, a channel or a find-links location. If that is an
/// address, it has no login.
class SourceName : public NormalText {
public:
    SourceName() = default;
    explicit SourceName(std::string_view name);
};

inline const std::string& format_as(const PackageName& name) {
    return name.str();
}
inline const std::string& format_as(const SourceName& name) {
    return name.str();
}

/// A package's version by the rules of its ecosystem, with the spelling that it came in. A lock
/// holds only readable ones. What other installers left may be unreadable, or not known at all,
/// which is the default.
class PackageVersion {
public:
    PackageVersion() = default;
    PackageVersion(const pypi::Version& version);  // NOLINT(*-explicit-*)
    PackageVersion(const conda::Version& version); // NOLINT(*-explicit-*)
    /// Takes any text, readable or not.
    PackageVersion(Ecosystem ecosystem, std::string text);

    const std::string& str() const { return text_; }
    bool is_known() const { return !text_.empty(); }
    bool is_readable() const { return parsed_.index() != 0; }
    /// The version under PEP 440. A conda version has one if its text can be read so.
    std::optional<pypi::Version> pep440() const;
    /// Null unless this is the readable version of a conda package.
    const conda::Version* conda() const { return std::get_if<conda::Version>(&parsed_); }

    /// By conda's rules for two conda versions, else by the first that reads both of PEP 440,
    /// conda's rules and plain text.
    std::weak_ordering compare(const PackageVersion& other) const;
    /// Whether both are spelt alike.
    bool operator==(const PackageVersion& other) const { return text_ == other.text_; }

private:
    std::string text_;
    std::variant<std::monostate, pypi::Version, conda::Version> parsed_;
};

} // namespace lockstep

template <>
struct fmt::formatter<lockstep::PackageVersion>
    : lockstep::MemberFormatter<lockstep::PackageVersion, &lockstep::PackageVersion::str> {};
