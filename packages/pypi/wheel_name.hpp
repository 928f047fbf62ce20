#pragma once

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
    std::vector<std::string> tags; ///< each `python-abi-platform`, with dotted sets expanded

    /// Throws Error.
    static WheelName parse(std::string_view filename);
    static std::optional<WheelName> try_parse(std::string_view filename);
};

/// The version in the file name of a source archive of `project`, which is a normalised name.
std::optional<Version> sdist_version(std::string_view filename, std::string_view project);

/// The last three parts of a wheel's name, such as `py3-none-any`; empty for any other file.
std::string_view wheel_tags(std::string_view filename);

/// The tags that an interpreter accepts (PEP 425).
class TagPriority {
public:
    explicit TagPriority(const std::vector<std::string>& best_first);

    /// The place of the wheel's best tag, where 0 is best; nothing if the wheel does not fit.
    std::optional<std::size_t> rank(const WheelName& wheel) const;
    /// Whether a file with these `wheel_tags` may fit, without reading the rest of its name.
    bool accepts(std::string_view tags) const;
    /// Equal for two that accept the same tags in the same order.
    const std::string& id() const { return id_; }

private:
    std::optional<std::size_t> best_rank(const std::vector<std::string>& tags) const;

    std::unordered_map<std::string, std::size_t> ranks_;
    std::string id_;
};

} // namespace lockstep::pypi
