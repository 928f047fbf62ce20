#pragma once

#include "base/viewed.hpp"
#include "packages/pypi/version.hpp"

#include <unordered_map>

namespace lockstep::pypi {

/// The parts of a wheel's file name (PEP 427).
struct WheelName {
    /// Ordered as the standard says: by number, then by the rest.
    struct BuildTag {
        std::uint64_t number = 0;
        std::string rest;
        auto operator<=>(const BuildTag&) const = default;
    };

    std::string name; ///< normalised
    Version version;  ///< read leniently
    std::optional<BuildTag> build;
    std::string tag_sets;          ///< as `wheel_tags` gives them
    std::vector<std::string> tags; ///< each `python-abi-platform`, with dotted sets expanded

    /// Throws Error.
    static WheelName parse(std::string_view filename);
    static std::optional<WheelName> try_parse(std::string_view filename);
};

/// A WheelName that points into its file name, and so is read without allocating.
struct WheelNameParts {
    std::string_view name; ///< as written
    Version version;
    std::string_view build; ///< empty if there is none
    std::string_view tags;  ///< as `wheel_tags` gives them

    static std::optional<WheelNameParts> try_parse(std::string_view filename);
};

/// Nothing unless the text starts with a number.
std::optional<WheelName::BuildTag> parse_build_tag(std::string_view text);

/// The ending that marks a source archive, such as `.tar.gz`; empty if the name has none.
std::string_view sdist_ending(std::string_view filename LOCKSTEP_VIEWED);
/// The version in the file name of a source archive of `project`, which is a normalised name.
std::optional<Version> sdist_version(std::string_view filename, std::string_view project);

/// The version in the name of any wheel, or of a source archive of `project`.
std::optional<Version> file_version(std::string_view filename, std::string_view project);

/// The last three parts of a wheel's name, such as `py3-none-any`; empty for a file that is no
/// wheel.
std::string_view wheel_tags(std::string_view filename LOCKSTEP_VIEWED);

/// The tags that an interpreter accepts (PEP 425).
class TagPriority {
public:
    explicit TagPriority(const std::vector<std::string>& best_first);

    /// The place of the best among a wheel's `wheel_tags`, where 0 is best; nothing if none fits.
    std::optional<std::size_t> rank(std::string_view tags) const;
    /// Equal for two that accept the same tags in the same order.
    const std::string& id() const { return id_; }

private:
    std::unordered_map<std::string, std::size_t> ranks_;
    std::string id_;
};

} // namespace lockstep::pypi
