#pragma once

#include "interop/import/specs/reading.hpp"

namespace lockstep::interop {

/// Turns what pip takes as a package into PEP 508, where an address or a path needs a name.
class DirectRequests {
public:
    /// `start` is where pip would run, and so where it looks for a relative path.
    DirectRequests(SpecReading& reading, std::filesystem::path start)
        : reading_(reading), start_(std::move(start)) {}

    /// Reads one request. Gives nothing, and records a loss, if it cannot be carried over. Throws
    /// Error.
    std::optional<pypi::Requirement> read(const std::string& text, bool editable,
                                          const Place& place) const;

    /// A relative path as seen from the imported file's folder, for the first of pip's folder and
    /// that of `place` to have it. Any other location stays as it is.
    std::string located(const std::string& location, const Place& place) const;

    /// The `python` setting that the pyproject.toml of a requested folder demands, or "".
    std::string python_at(const pypi::Requirement& request) const;

private:
    std::optional<std::filesystem::path> on_disk(const std::string& location) const;
    std::string declared_name(const std::filesystem::path& folder) const;
    std::string name_at(const std::string& location, const std::string& written,
                        const Place& place) const;

    SpecReading& reading_;
    std::filesystem::path start_;
};

} // namespace lockstep::interop
