#include "fetch/wheel_sources.hpp"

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
        auto listing = is_local() ? list_local(project) : list_remote(project, max_age);
        follow_mirror(address_, listing);
        return listing;
    }

    Listing list_remote(const std::string& project, MaxAge max_age) const {
        std::vector<int> absent{404, 410};
        if (address_.forbidden_means_absent) {
            absent.push_back(403);
        }
        return read_page(services(), url_below(address_.url, percent_encode(project) + "/"), absent,
                         max_age);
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
    OnceMap<Listing> loose_files_;
};

} // namespace

std::unique_ptr<WheelSource> open_simple_index(const Services& services, Address address) {
    return std::make_unique<SimpleIndex>(services, std::move(address));
}

} // namespace lockstep::fetch
