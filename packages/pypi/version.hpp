#pragma once

#include <compare>
#include <cstdint>
#include <memory>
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

    std::uint64_t epoch() const { return details().epoch; }
    std::vector<std::uint64_t> release() const;
    std::size_t release_size() const { return details_ ? details_->release.size() : size_; }
    /// One of the release's numbers; 0 beyond the last.
    std::uint64_t number(std::size_t place) const;
    const std::optional<PreRelease>& pre() const { return details().pre; }
    const std::optional<std::uint64_t>& post() const { return details().post; }
    const std::optional<std::uint64_t>& dev() const { return details().dev; }
    /// Normalised, without the `+`; empty if there is none.
    const std::string& local() const { return details().local; }
    bool is_prerelease() const { return details_ && (details_->pre || details_->dev); }
    Version without_local() const;

    /// The normal form.
    std::string str() const;
    std::weak_ordering operator<=>(const Version& other) const {
        return keys_decide(other) ? key_ <=> other.key_ : compare_details(other, Depth::local);
    }
    /// Orders the epochs and release numbers alone: `1.0rc1` ties with `1.0.post2`.
    std::weak_ordering compare_release(const Version& other) const {
        return keys_decide(other) ? key_ <=> other.key_ : compare_details(other, Depth::release);
    }
    /// Orders all but the local parts: `1.0+cpu` ties with `1.0`.
    std::weak_ordering compare_public(const Version& other) const {
        return keys_decide(other) ? key_ <=> other.key_ : compare_details(other, Depth::suffixes);
    }
    bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

private:
    class Parser;
    enum class Depth { release, suffixes, local };

    struct Details {
        std::uint64_t epoch = 0;
        std::vector<std::uint64_t> release;
        std::optional<PreRelease> pre;
        std::optional<std::uint64_t> post;
        std::optional<std::uint64_t> dev;
        std::string local;
    };

    explicit Version(Details all);
    /// Reads up to four small numbers with nothing else, which is what most versions are.
    static std::optional<Version> parse_plain(std::string_view text);

    const Details& details() const;
    bool keys_decide(const Version& other) const {
        return key_ != other.key_ || (!details_ && !other.details_);
    }
    std::weak_ordering compare_details(const Version& other, Depth depth) const;

    /// The first four numbers in 16 bits each, with all bits set from an epoch or a larger number
    /// on. So versions with different keys are in the order of their keys.
    std::uint64_t key_ = 0;
    std::size_t size_ = 1;
    std::shared_ptr<const Details> details_; ///< null if `key_` and `size_` say it all
};

} // namespace lockstep::pypi
