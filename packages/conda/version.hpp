#pragma once

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lockstep::conda {

/// A version in conda's ordering (CEP 33). `1.0` equals `1.0.0`. Cheap to copy. The default is `0`.
class Version {
public:
    struct Parts;

    Version();
    /// Throws Error.
    static Version parse(std::string_view text);
    static std::optional<Version> try_parse(std::string_view text);

    /// As it was written.
    const std::string& str() const;
    /// The epoch and the segments, without the local part, as conda prints its own parse:
    /// `[[0], [1], [2, 'rc', 1]]` for `1.2rc1`.
    std::string components() const;
    /// What `prefix.*` matches.
    bool starts_with(const Version& prefix) const;
    std::weak_ordering operator<=>(const Version& other) const;
    bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

private:
    explicit Version(std::shared_ptr<const Parts> parts);

    std::shared_ptr<const Parts> parts_;
};

} // namespace lockstep::conda
