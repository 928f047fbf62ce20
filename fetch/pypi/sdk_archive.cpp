#include "fetch/pypi/sdk_archive.hpp"

#include "base/archive/tar.hpp"
#include "base/text.hpp"
#include "fetch/pypi/pages.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>
#include <array>

namespace lockstep::fetch {

bool names_tarball(const Url& url) {
    const std::string_view text = url.reveal();
    constexpr std::array endings{".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".tar.zst"};
    return std::ranges::any_of(endings, [&](const char* ending) {
        return text.ends_with(ending) || text.substr(0, text.find('?')).ends_with(ending);
    });
}

std::vector<pypi::IndexFile> keep_sdk_wheels(ByteStream& tarball, RemoteFiles& files) {
    std::vector<pypi::IndexFile> wheels;
    TarReader reader(tarball, [](const char* reason) {
        return Error(ErrorCode::invalid_input, "it is not a whole tar archive",
                     {printable(to_lower(reason))});
    });
    std::uint64_t unpacked = 0;
    while (const auto entry = reader.next()) {
        unpacked += std::min(entry->size, limits::file) + 512;
        check_limit(unpacked, limits::file, "the unpacked archive");
        auto parts = split(entry->name, '/');
        std::erase(parts, ".");
        if (entry->kind == TarEntry::Kind::file && entry->name.ends_with(".whl") &&
            parts.size() <= 2 && pypi::is_plain_filename(parts.back())) {
            const auto identity = files.keep(reader);
            wheels.push_back({.filename = std::string(parts.back()),
                              .sha256 = identity.sha256,
                              .size = identity.size});
        }
    }
    put_in_order(wheels);
    return wheels;
}

} // namespace lockstep::fetch
