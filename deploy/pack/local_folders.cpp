#include "base/error.hpp"
#include "install/source/source_tree.hpp"

namespace lockstep {

/// Gives way to the definition in install/source.
[[gnu::weak]] void archive_local_folder(const fs::path& folder,
                                        const std::function<void(std::string_view)>& /*sink*/) {
    throw Error(ErrorCode::unsupported, "cannot pack the local folder `" + folder.string() + "`");
}

[[gnu::weak]] fs::path source_folder(const LockedPackage& package,
                                     const PackageSupply& /*supply*/) {
    throw Error(ErrorCode::unsupported, "cannot fetch the source of `" + package.name + "`");
}

} // namespace lockstep
