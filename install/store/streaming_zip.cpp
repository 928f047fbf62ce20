#include "install/store/streaming_zip.hpp"

#include "base/error.hpp"

#include <map>
#include <tuple>

namespace lockstep {

std::optional<AnnouncedZipEntry> StreamingZip::next_entry() try {
    auto announced = peek_zip_entry(spool_, offset_);
    if (announced) {
        offset_ = announced->next_offset;
        given_.push_back(announced->entry);
    }
    return announced;
} catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_source) {
        throw;
    }
    return std::nullopt;
}

bool StreamingZip::is_confirmed() const try {
    if (!given_.empty()) {
        entries_left(read_zip_directory(spool_));
    }
    return true;
} catch (const Error&) {
    return false;
}

std::vector<ZipEntry> StreamingZip::entries_left(const std::vector<ZipEntry>& listed) const {
    const auto facts = [](const ZipEntry& entry) {
        return std::tie(entry.name, entry.compressed_size, entry.size, entry.crc32, entry.method);
    };
    std::map<std::uint64_t, const ZipEntry*> unconfirmed;
    for (const ZipEntry& entry : given_) {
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
