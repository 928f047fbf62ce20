#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::pypi {

/// A PEP 440 version. `1.0` equals `1.0.0`. The default is `0`.
class Version {
public:
    struct PreRelease {
        enum class Phase { alpha, beta, candidate };
        Phase phase = Phase::alpha;
        std::uint64_t number = 0;
        auto operator<=>(const PreRelease&) const = default;
    };

    Version() = default;
    /// Throws Error for anything that PEP 440 does not allow.
    static Version parse(std::string_view text);
    static std::optional<Version> try_parse(std::string_view text);
    /// For file names and metadata. Also reads further `+` signs as separators of the local part,
    /// as in Graphcore's `2.6.3+gc3.4.0+253429`.
    static std::optional<Version> try_parse_lenient(std::string_view text);

    std::uint64_t epoch() const { return epoch_; }
    const std::vector<std::uint64_t>& release() const;
    const std::optional<PreRelease>& pre() const { return pre_; }
    const std::optional<std::uint64_t>& post() const { return post_; }
    const std::optional<std::uint64_t>& dev() const { return dev_; }
    /// Normalised, without the `+`; empty if there is none.
    const std::string& local() const { return local_; }
    bool is_prerelease() const { return pre_ || dev_; }
    Version without_local() const;

    /// The normal form.
    std::string str() const;
    std::weak_ordering operator<=>(const Version& other) const;
    /// Orders the epochs and release numbers alone: `1.0rc1` ties with `1.0.post2`.
    std::weak_ordering compare_release(const Version& other) const;
    /// Orders all but the local parts: `1.0+cpu` ties with `1.0`.
    std::weak_ordering compare_public(const Version& other) const;
    bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

private:
    class Parser;
    explicit Version(std::vector<std::uint64_t> release);

    std::uint64_t epoch_ = 0;
    std::vector<std::uint64_t> release_; ///< empty stands for `0`, so that a default costs nothing
    std::optional<PreRelease> pre_;
    std::optional<std::uint64_t> post_;
    std::optional<std::uint64_t> dev_;
    std::string local_;
};

} // namespace lockstep::pypi
