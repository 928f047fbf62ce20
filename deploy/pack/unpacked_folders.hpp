#pragma once

#include "base/os/file_lock.hpp"
#include "deploy/pack/reader.hpp"
#include "install/environment/prefix.hpp"

#include <map>
#include <mutex>

namespace lockstep::deploy {

/// The local folders of packs, unpacked beside a prefix, each named by its hash. From
/// the first use on, no other run changes them until this object goes.
class UnpackedFolders {
public:
    /// Unless `may_write`, what has to be unpacked goes into a temporary folder.
    UnpackedFolders(const Prefix& prefix, bool may_write, Reporter& reporter);

    /// The folder with the member's files. A copy that has changed since it was unpacked is
    /// set aside, but an `editable` one is the user's to edit, and only draws a warning.
    fs::path provide(const Pack& pack, const PackMember& member, bool editable);

    /// Where they lie. Folders of other names stay untouched there.
    const fs::path& home() const { return home_; }

    /// Removes those that neither this run nor a generation uses, unless they have been edited.
    void prune();

private:
    void take_turn();
    fs::path unpack(const Pack& pack, const PackMember& member, fs::path folder);

    Prefix prefix_;
    fs::path home_;
    bool may_write_;
    Reporter& reporter_;
    std::mutex mutex_;
    std::map<std::string, fs::path> provided_;
    std::optional<FileLock> turn_;
    std::optional<TemporaryDirectory> scratch_;
};

} // namespace lockstep::deploy
