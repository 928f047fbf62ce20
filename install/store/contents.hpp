#pragma once

#include "base/io/sha256.hpp"
#include "install/store/entry_point.hpp"
#include "install/store/member_path.hpp"

namespace lockstep {

/// The time of everything that has none of its own: 1980-01-02, which a zip file can record in
/// any time zone.
constexpr std::int64_t fixed_time = 315'619'200;

/// A time within 17 years of `fixed_time` that follows from a file's bytes. Python trusts bytecode
/// whose source has the same path, size and time, so a source that may replace another needs this.
inline std::int64_t time_of_contents(const Sha256& sha256) {
    const Sha256::Bytes& bytes = sha256.bytes();
    return fixed_time + ((bytes[0] % 32) << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3]);
}

/// One member of an unpacked package. Only files exist in the store; the rest is only listed, so
/// no write to the store can pass through a symlink.
struct StoredFile {
    enum class Kind : std::uint8_t { file, symlink, folder };
    /// How the file gets into a tree.
    enum class Use : std::uint8_t {
        link,
        copy,          ///< the package asks that it is never shared
        text_prefix,   ///< holds `detail` where the prefix belongs
        binary_prefix, ///< likewise, in C strings
        python_script, ///< a wheel's script that starts with `#!python`
    };

    std::string path;
    Kind kind = Kind::file;
    Use use = Use::link;
    bool executable = false;
    std::uint64_t size = 0;
    std::int64_t modified = fixed_time;
    Sha256 sha256;
    std::string detail; ///< a symlink's target, or the placeholder for the prefix

    bool operator==(const StoredFile&) const = default;
};

/// All that planning needs to know of a package, worked out once when it is unpacked.
struct PackageContents {
    std::string archive;           ///< the file name, for messages
    std::vector<StoredFile> files; ///< sorted by path
    std::vector<EntryPoint> entry_points;
    std::string dist_info; ///< a wheel's `.dist-info` folder
    bool noarch_python = false;
    std::string license;
    std::uint64_t timestamp_ms = 0;

    /// Null if there is no such member.
    const StoredFile* find(std::string_view path) const { return find_path(files, path); }
    bool operator==(const PackageContents&) const = default;
};

using SharedContents = std::shared_ptr<const PackageContents>;

std::string encode_contents(const PackageContents& contents);
/// Throws Error for damaged bytes.
PackageContents decode_contents(std::string_view bytes);

} // namespace lockstep
