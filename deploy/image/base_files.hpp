#pragma once

#include "base/archive/tar.hpp"
#include "base/io/files.hpp"
#include "platforms/target_facts.hpp"

#include <functional>
#include <map>

namespace lockstep::deploy {

/// Calls `visit` for each member of a tar file, plain or compressed. Names come normalised.
void visit_tar_file(const fs::path& path,
                    const std::function<void(const TarEntry&, TarReader&)>& visit);

/// Writes a root file system as one plain layer, without what Apptainer adds to a sandbox.
void archive_root_folder(const fs::path& root, const fs::path& layer);

/// The version that a `libc.so.6` prints when it is run.
std::optional<Level> glibc_version_in(std::string_view library);

/// What an environment depends on in the file system that a base image's layers make.
class BaseSurvey {
public:
    /// `prefix` is relative to the root.
    explicit BaseSurvey(std::string prefix) : prefix_(std::move(prefix)) {}

    /// Applies the next layer, with its whiteouts.
    void add_layer(const fs::path& layer);

    struct Libc {
        std::string architecture; ///< OCI's name
        std::optional<Level> version;
    };
    std::vector<Libc> libcs() const;
    bool has_shell() const;
    /// The entry of the prefix or of a folder above it, or null.
    const TarEntry* find(const std::string& path) const;
    /// A file that lies in the prefix, or "".
    std::string occupant() const;

private:
    struct Seen {
        TarEntry entry;
        std::size_t layer = 0;
        std::optional<Libc> libc{};
    };

    void hide(const std::string& folder, std::string_view marker);

    std::string prefix_;
    std::size_t layers_ = 0;
    std::map<std::string, Seen> seen_;
};

} // namespace lockstep::deploy
