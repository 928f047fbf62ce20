#include "fetch/pypi/wheel_sources.hpp"

#include "base/archive/tar.hpp"
#include "base/text.hpp"
#include "fetch/pypi/wheel_metadata.hpp"
#include "packages/pypi/page_fields.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

class FindLinks : public WheelSource {
public:
    using WheelSource::WheelSource;

protected:
    const FileList& everything(MaxAge max_age) {
        return whole_lists_.get(key_by_age("", max_age), [&] { return list_everything(max_age); });
    }

    virtual FileList list_everything(MaxAge max_age) {
        return follow_mirror(is_local()
                                 ? read_local_source()
                                 : read_page(services(), address().url, {}, max_age).decode());
    }

    FileList list(const std::string& project, MaxAge max_age) final {
        return select_project(everything(max_age), project);
    }

private:
    OnceMap<FileList> whole_lists_;
};

/// Keeps the wheels at a tarball's top or directly under its top folder, and lists them with hash
/// and size, sorted. No name from the archive becomes a path.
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

/// A tarball can only be read from its start, so one pass keeps all its wheels.
class SdkArchive final : public FindLinks {
public:
    using FindLinks::FindLinks;

    void deliver(Download& download) override {
        if (download.from_kept_file()) {
            return;
        }
        const FileRequest& request = download.request();
        const auto* file = everything(MaxAge::damaged).find(request.file);
        if (!file) {
            throw Error(ErrorCode::not_found, fmt::format("{} does not hold it", description()), {},
                        "use the SDK that was locked, or lock again with this one");
        }
        if (file->sha256 != request.sha256) {
            throw hash_mismatch(Url(address().url.reveal() + "/" + file->filename), request.sha256,
                                file->sha256.value().hex(), "the lock");
        }
        download.from(file->url);
    }

private:
    FileList list_everything(MaxAge max_age) override {
        const auto entry = services().replies.fetch(
            {ReplyKind::archives, address().url.reveal()}, {.url = address().url, .bulk = true},
            max_age == MaxAge::declared ? MaxAge::none : max_age,
            [&](Response& tarball, const auto&) {
                return encode_files(keep_sdk_wheels(tarball, services().files));
            });
        FileList wheels{.files = decode_files(entry.payload), .is_current = entry.is_current};
        for (auto& file : wheels.files) {
            file.url = services().files.kept_url(file.sha256.value());
        }
        return wheels;
    }

    std::string read_metadata(const pypi::IndexFile& wheel) override {
        const Sha256 sha256 = wheel.sha256.value();
        if (auto known = services().replies.find(metadata_key(sha256))) {
            return std::move(known->payload);
        }
        if (!services().files.is_kept_intact(sha256)) {
            everything(MaxAge::damaged);
        }
        return learn_kept_metadata(services(), wheel, sha256);
    }
};

} // namespace

std::unique_ptr<WheelSource> open_find_links(Services& services, Address address) {
    if (address.is_tarball()) {
        return std::make_unique<SdkArchive>(services, std::move(address));
    }
    return std::make_unique<FindLinks>(services, std::move(address));
}

} // namespace lockstep::fetch
