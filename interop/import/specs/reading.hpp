#pragma once

#include "base/document/toml_value.hpp"
#include "interop/import/specs/specs.hpp"

#include <set>

// What the readers behind specs.hpp share.

namespace lockstep::interop {

/// `parse()`, with any failure placed at a line.
template <typename Parse>
auto parsed_at(const Place& place, const Parse& parse) try {
    return parse();
} catch (const Error& failure) {
    throw input_error(place, failure.what(), failure.causes(), failure.hint());
}

/// The import of one file, with those that it includes.
struct SpecReading {
    const std::string& file;
    const ImportScope& scope;
    const Surroundings& surroundings;
    Import result{};
    std::set<std::string> extras{}; ///< those that are imported, normalised

    /// The absolute folder of `name`, a path as the user would type it.
    std::filesystem::path folder_of(const std::string& name) const;
    /// Whether a marker holds on a target, or nothing if that depends on the Python to be chosen.
    std::optional<bool> holds(const pypi::Marker& marker, const TargetSpec& target) const;

    // `in_full` is for the comment in the manifest.
    void note(const Place& place, const std::string& message, const std::string& hint = {});
    /// For a result that is right, but may surprise.
    void warn(const Place& place, const std::string& message, const std::string& hint = {},
              std::string in_full = {});
    /// Records a loss: `what` is not carried over, because of `reason`.
    void leave(const Place& place, const std::string& what, const std::string& reason,
               const std::string& hint = {}, std::string in_full = {});
};

/// Adds a MatchSpec to `into`. One for Python becomes the `python` setting. Throws Error.
void add_conda_request(SpecReading& reading, ImportedSettings& into, const std::string& text,
                       const Place& place);

void read_environment(SpecReading& reading, std::string_view text);
void read_conda_list(SpecReading& reading, std::string_view text);
void read_pyproject(SpecReading& reading, std::string_view text);
std::vector<Platform> environment_platforms(std::string_view text, const std::string& file);

} // namespace lockstep::interop
