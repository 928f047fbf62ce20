#include "fetch/pypi/sdk_archive.hpp"

#include "base/text.hpp"
#include "fetch/pypi/pages.hpp"
#include "packages/pypi/page_fields.hpp"

#include <algorithm>
#include <array>

#include <archive.h>
#include <archive_entry.h>

namespace lockstep::fetch {

namespace {

/// As a stream it gives the contents of the present member.
class TarReader final : public ByteStream {
public:
    explicit TarReader(ByteStream& source) : source_(source) {
        archive_read_support_format_tar(archive_.get());
        archive_read_support_filter_gzip(archive_.get());
        archive_read_support_filter_bzip2(archive_.get());
        archive_read_support_filter_xz(archive_.get());
        archive_read_support_filter_zstd(archive_.get());
        check(archive_read_open(archive_.get(), this, nullptr, supply, nullptr));
    }

    /// The path of the next regular file.
    std::optional<std::string> next_file() {
        archive_entry* entry = nullptr;
        while (check(archive_read_next_header(archive_.get(), &entry)) != ARCHIVE_EOF) {
            const auto size = std::clamp<la_int64_t>(archive_entry_size(entry), 0, limits::file);
            check_limit(unpacked_ += static_cast<std::uint64_t>(size) + 512, limits::file,
                        "the unpacked archive");
            const char* path = archive_entry_pathname(entry);
            if (path && archive_entry_filetype(entry) == AE_IFREG &&
                !archive_entry_hardlink(entry)) {
                return path;
            }
        }
        return std::nullopt;
    }

    std::string_view read() override {
        const auto count = archive_read_data(archive_.get(), buffer_.data(), buffer_.size());
        check(count < 0 ? ARCHIVE_FATAL : ARCHIVE_OK);
        return {buffer_.data(), static_cast<std::size_t>(count)};
    }

private:
    static la_ssize_t supply(archive*, void* context, const void** bytes) noexcept {
        auto& self = *static_cast<TarReader*>(context);
        try {
            const auto piece = self.source_.read();
            *bytes = piece.data();
            return static_cast<la_ssize_t>(piece.size());
        } catch (...) {
            self.source_failure_ = std::current_exception();
            return ARCHIVE_FATAL;
        }
    }

    int check(int result) const {
        if (source_failure_) {
            std::rethrow_exception(source_failure_);
        }
        if (result < ARCHIVE_WARN || result == ARCHIVE_RETRY) {
            const char* reason = archive_error_string(archive_.get());
            throw Error(ErrorCode::invalid_input, "it is not a whole tar archive",
                        {printable(to_lower(reason ? reason : "it is damaged"))});
        }
        return result;
    }

    ByteStream& source_;
    std::exception_ptr source_failure_;
    std::string buffer_ = std::string(256 << 10, '\0');
    std::uint64_t unpacked_ = 0;
    std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

} // namespace

bool names_tarball(std::string_view url) {
    constexpr std::array endings{".tar.gz", ".tgz", ".tar", ".tar.bz2", ".tar.xz", ".tar.zst"};
    return std::ranges::any_of(endings, [&](const char* ending) {
        return url.ends_with(ending) || url.substr(0, url.find('?')).ends_with(ending);
    });
}

std::vector<pypi::IndexFile> keep_sdk_wheels(ByteStream& tarball, KeptFiles& kept) {
    std::vector<pypi::IndexFile> wheels;
    TarReader reader(tarball);
    while (const auto path = reader.next_file()) {
        auto parts = split(*path, '/');
        std::erase(parts, ".");
        if (path->ends_with(".whl") && parts.size() <= 2 && pypi::is_plain_filename(parts.back())) {
            const auto identity = kept.keep(reader);
            wheels.push_back({.filename = std::string(parts.back()),
                              .sha256 = identity.sha256,
                              .size = identity.size});
        }
    }
    put_in_order(wheels);
    return wheels;
}

} // namespace lockstep::fetch
