#include "fetch/pypi/wheel_sources.hpp"

#include "base/url.hpp"
#include "fetch/http/urls.hpp"
#include "fetch/pypi/sdk_archive.hpp"
#include "fetch/pypi/wheel_reader.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

class FindLinks : public WheelSource {
public:
    FindLinks(const Services& services, Address address)
        : WheelSource(services), address_(std::move(address)) {}

    bool is_local() const final { return is_file_url(address_.url); }

protected:
    const Address& address() const { return address_; }

    const Listing& everything(MaxAge max_age) {
        return listings_.get(std::to_string(static_cast<int>(max_age)),
                             [&] { return list_everything(max_age); });
    }

    virtual Listing list_everything(MaxAge max_age) {
        auto listing = is_local() ? read_local_source(address_)
                                  : read_page(services(), address_.url, {}, max_age).unpack();
        follow_mirror(address_, listing);
        return listing;
    }

    Listing list(const std::string& project, MaxAge max_age) final {
        return select_project(everything(max_age), project);
    }

    std::string description() const final { return fmt::format("`{}`", shown_url(address_.url)); }

private:
    Address address_;
    OnceMap<Listing> listings_;
};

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
            throw hash_mismatch(address().url + "/" + file->filename, request.sha256,
                                file->sha256.value_or(Sha256()).hex(), "the lock");
        }
        download.from(file->url);
    }

private:
    Listing list_everything(MaxAge max_age) override {
        const auto entry = services().cache.fetch(
            {"archives", address().url}, {.url = address().url, .bulk = true},
            max_age == MaxAge::declared ? MaxAge::none : max_age,
            [&](Response& tarball, const auto&) {
                return pack_files(keep_sdk_wheels(tarball, services().kept));
            });
        Listing listing{.files = unpack_files(entry.payload), .is_current = entry.is_current};
        for (auto& file : listing.files) {
            file.url = file_url(services().kept.path_of(file.sha256.value_or(Sha256())));
        }
        return listing;
    }

    std::string read_metadata(const pypi::IndexFile& wheel) override {
        const Sha256 sha256 = wheel.sha256.value_or(Sha256());
        const CacheKey key{"metadata", sha256.hex()};
        if (auto known = services().cache.find(key)) {
            return std::move(known->payload);
        }
        if (const auto path = services().kept.find(sha256);
            !path || Sha256::of_file(*path) != sha256) {
            everything(MaxAge::damaged);
        }
        auto text = read_wheel_metadata(services().kept.path_of(sha256), wheel.filename);
        services().cache.remember(key, text);
        return text;
    }
};

} // namespace

std::unique_ptr<WheelSource> open_find_links(const Services& services, Address address) {
    if (names_tarball(address.url)) {
        return std::make_unique<SdkArchive>(services, std::move(address));
    }
    return std::make_unique<FindLinks>(services, std::move(address));
}

} // namespace lockstep::fetch
