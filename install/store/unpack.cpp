#include "install/store/unpack.hpp"

#include "base/error.hpp"

#include <map>
#include <tuple>

namespace lockstep {

std::vector<ZipEntry> entries_left(const std::vector<ZipEntry>& listed,
                                   const std::vector<ZipEntry>& done) {
    const auto facts = [](const ZipEntry& entry) {
        return std::tie(entry.name, entry.compressed_size, entry.size, entry.crc32, entry.method);
    };
    std::map<std::uint64_t, const ZipEntry*> unconfirmed;
    for (const ZipEntry& entry : done) {
        unconfirmed.emplace(entry.header_offset, &entry);
    }
    std::vector<ZipEntry> left;
    for (const ZipEntry& entry : listed) {
        const auto found = unconfirmed.find(entry.header_offset);
        if (found != unconfirmed.end() && facts(*found->second) == facts(entry)) {
            unconfirmed.erase(found);
        } else {
            left.push_back(entry);
        }
    }
    if (!unconfirmed.empty()) {
        throw Error(ErrorCode::invalid_source, "the central directory does not confirm `" +
                                                   unconfirmed.begin()->second->name + "`");
    }
    return left;
}

} // namespace lockstep
