#pragma once

#include "interop/import/spec_reading.hpp"

namespace lockstep::interop {

/// Turns what pip takes as a package into PEP 508, where an address or a path needs a name.
class DirectRequests {
public:
    /// `start` is where pip would run, and so where it looks for a relative path.
    DirectRequests(SpecReading& reading, std::filesystem::path start)
        : reading_(reading), start_(std::move(start)) {}

    /// Nothing, with a remark, if it cannot be carried over. Throws a located Error.
    std::optional<pypi::Requirement> read(const std::string& text, bool editable,
                                          const SpecPlace& place) const;

    /// A relative path as seen from the imported file's folder, for the first of pip's folder and
    /// that of `place` to have it. Any other location stays as it is.
    std::string located(const std::string& location, const SpecPlace& place) const;

private:
    std::optional<std::filesystem::path> on_disk(const std::string& location) const;
    std::string declared_name(const std::filesystem::path& folder) const;
    std::string name_at(const std::string& location, const std::string& written,
                        const SpecPlace& place) const;

    SpecReading& reading_;
    std::filesystem::path start_;
};

/// Whether a location is a path that starts at some folder: no URL, `/`, `~` or variable.
bool is_relative_location(std::string_view location);
/// Whether it is a path or a `file:` URL.
bool is_local_location(std::string_view location);
/// A location as it can follow `@`, which a space cannot.
std::string as_request_location(const std::string& location);
/// The path that a location stands for if it is a relative `file:` URL. Else the location.
std::string without_relative_scheme(const std::string& location);
/// `.`, `./a` or `../a`: the way from `folder` to `path`, both absolute.
std::string location_from(const std::filesystem::path& folder, const std::filesystem::path& path);

} // namespace lockstep::interop
