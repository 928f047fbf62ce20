#include "fetch/pypi/wheel_sources.hpp"

#include "base/url.hpp"
#include "fetch/http/urls.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

class SimpleIndex final : public WheelSource {
public:
    SimpleIndex(const Services& services, Address address)
        : WheelSource(services), address_(std::move(address)) {}

    bool is_local() const override { return is_file_url(address_.url); }

private:
    Listing list(const std::string& project, MaxAge max_age) override {
        return mirrored(is_local() ? list_local(project) : page(project, max_age).unpack());
    }

    std::optional<Listing> list_fitting(const std::string& project,
                                        const pypi::TagPriority& tags) override {
        if (is_local()) {
            return std::nullopt;
        }
        return mirrored(page(project, MaxAge::declared).unpack(&tags));
    }

    void load(const std::string& project) override {
        if (is_local()) {
            files(project);
        } else {
            page(project, MaxAge::declared);
        }
    }

    bool may_wait(const std::string& project) override {
        return !is_page_fresh(services(), page_url(project), absent());
    }

    Listing mirrored(Listing listing) const {
        follow_mirror(address_, listing);
        return listing;
    }

    std::string page_url(const std::string& project) const {
        return url_below(address_.url, percent_encode(project) + "/");
    }

    std::vector<int> absent() const {
        return address_.forbidden_means_absent ? std::vector{404, 410, 403} : std::vector{404, 410};
    }

    const PackedListing& page(const std::string& project, MaxAge max_age) {
        return pages_.get(fmt::format("{} {}", project, static_cast<int>(max_age)), [&] {
            return read_page(services(), page_url(project), absent(), max_age);
        });
    }

    /// The folder holds a folder for each project, or simply the files.
    Listing list_local(const std::string& project) {
        const auto root = file_url_path(address_.url);
        if (auto own = read_local_listing(root / percent_encode(project), true); own.exists) {
            return own;
        }
        return select_project(loose_files_.get("", [&] { return read_local_source(address_); }),
                              project);
    }

    std::string description() const override {
        return fmt::format("the index at `{}`", shown_url(address_.url));
    }

    Address address_;
    OnceMap<PackedListing> pages_;
    OnceMap<Listing> loose_files_;
};

} // namespace

std::unique_ptr<WheelSource> open_simple_index(const Services& services, Address address) {
    return std::make_unique<SimpleIndex>(services, std::move(address));
}

} // namespace lockstep::fetch
