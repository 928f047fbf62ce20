#include "fetch/pypi/wheel_sources.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

class SimpleIndex final : public WheelSource {
public:
    using WheelSource::WheelSource;

private:
    FileList list(const std::string& project, MaxAge max_age) override {
        return follow_mirror(is_local() ? list_local(project) : page(project, max_age).decode());
    }

    std::optional<FileList> list_fitting(const std::string& project,
                                         const pypi::TagPriority& tags) override {
        if (is_local()) {
            return std::nullopt;
        }
        return follow_mirror(page(project, MaxAge::declared).decode(&tags));
    }

    void load(const std::string& project) override {
        if (is_local()) {
            files(project);
        } else {
            page(project, MaxAge::declared);
        }
    }

    bool may_wait(const std::string& project) override {
        return !is_page_fresh(services(), page_url(project), absent(project));
    }

    Url page_url(const std::string& project) const {
        return address().url / (percent_encode(project) + "/");
    }

    /// Every index of PyTorch's has torch, so a 403 for that is a refusal, unless the user says
    /// otherwise.
    std::vector<int> absent(const std::string& project) const {
        const bool is_sure =
            project == "torch" && address().is_pytorchs() && !address().trusts_forbidden;
        return address().forbidden_means_absent && !is_sure ? std::vector{404, 410, 403}
                                                            : std::vector{404, 410};
    }

    const CachedPage& page(const std::string& project, MaxAge max_age) {
        return pages_.get(key_by_age(project, max_age), [&] {
            return read_page(services(), page_url(project), absent(project), max_age,
                             !address().trusts_forbidden);
        });
    }

    /// The folder holds a folder for each project, or simply the files.
    FileList list_local(const std::string& project) {
        const auto root = address().url.file_path();
        if (auto own = read_local_files(root / percent_encode(project), true); own.exists) {
            return own;
        }
        return select_project(loose_files_.get("", [&] { return read_local_source(); }), project);
    }

    std::string description() const override {
        return fmt::format("the index at `{}`", address().url);
    }

    OnceMap<CachedPage> pages_;
    OnceMap<FileList> loose_files_;
};

} // namespace

std::unique_ptr<WheelSource> open_simple_index(Services& services, Address address) {
    return std::make_unique<SimpleIndex>(services, std::move(address));
}

} // namespace lockstep::fetch
