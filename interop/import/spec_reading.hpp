#pragma once

#include "base/error.hpp"
#include "interop/import/specs.hpp"

// What the readers behind specs.hpp share.

namespace lockstep::interop {

/// A line of a file that is being imported.
struct SpecPlace {
    std::string file;
    unsigned line = 0;

    /// Passwords in the words are left out.
    Error error(const std::string& summary, std::vector<std::string> causes = {},
                const std::string& hint = {}) const;

    /// `parse()`, with any failure placed here.
    template <typename Parse>
    auto parsed(const Parse& parse) const {
        try {
            return parse();
        } catch (const Error& failure) {
            throw error(failure.what(), failure.causes(), failure.hint());
        }
    }
};

/// The import of one file, with those that it includes.
struct SpecReading {
    const std::string& file;
    const ImportScope& scope;
    const Surroundings& surroundings;
    Import result{};

    /// The absolute folder of `name`, a path as the user would type it.
    std::filesystem::path folder_of(const std::string& name) const;
    /// Whether a marker holds on a target, or nothing if that depends on the Python to be chosen.
    std::optional<bool> holds(const pypi::Marker& marker, const TargetSpec& target) const;

    void note(const SpecPlace& place, const std::string& message, const std::string& hint = {});
    /// Records that `what` is not carried over, because of `reason`.
    void leave(const SpecPlace& place, const std::string& what, const std::string& reason,
               const std::string& hint = {});
};

void read_environment(SpecReading& reading, std::string_view text);
void read_conda_list(SpecReading& reading, std::string_view text);
void read_pyproject(SpecReading& reading, std::string_view text);
std::vector<Platform> environment_platforms(std::string_view text, const std::string& file);

/// The marker that holds where both do.
pypi::Marker both_markers(const pypi::Marker& a, const pypi::Marker& b);

/// Adds an item unless the list has it.
void add_once(std::vector<std::string>& list, const std::string& item);

} // namespace lockstep::interop
