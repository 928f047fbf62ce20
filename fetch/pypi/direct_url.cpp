#include "fetch/pypi/wheel_sources.hpp"

#include "base/text.hpp"
#include "fetch/pypi/wheel_metadata.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/page_fields.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

class DirectUrl final : public WheelSource {
public:
    DirectUrl(Services& services, const Address& address, std::optional<Sha256> sha256,
              WheelSource* lister)
        : WheelSource(services, address),
          file_{.filename = address.url.filename(), .url = address.url, .sha256 = sha256},
          lister_(lister) {
        if (!pypi::is_plain_filename(file_.filename)) {
            throw Error(ErrorCode::invalid_input,
                        fmt::format("`{}` does not end in a file name", address.url));
        }
    }

    void deliver(Download& download) override {
        wherever_it_is([&](const pypi::IndexFile& file) { download.from(file.url); });
    }

private:
    /// A mirror need not lay files out as the source does, but then its project page knows.
    template <typename Use>
    std::invoke_result_t<Use, const pypi::IndexFile&> wherever_it_is(const Use& use) {
        auto moved = file_;
        try {
            return use(file_);
        } catch (const Error& error) {
            if (lister_ && may_be_elsewhere(error) && error.code() != ErrorCode::hash_mismatch) {
                moved.url = lister_->url_of(
                    pypi::normalize_name(split(file_.filename, '-').front()), file_.filename);
            }
            if (moved.url.empty() || moved.url == file_.url) {
                throw;
            }
        }
        return use(moved);
    }

    FileList list(const std::string& /*project*/, MaxAge /*max_age*/) override {
        return {.files = {file_}};
    }

    std::string read_metadata(const pypi::IndexFile& /*wheel*/) override {
        return wherever_it_is(
            [&](const auto& file) { return fetch_wheel_metadata(services(), file); });
    }

    FileIdentity read_identity(const pypi::IndexFile& /*file*/) override {
        return wherever_it_is([&](const auto& file) { return services().files.identity(file); });
    }

    pypi::IndexFile file_;
    WheelSource* lister_;
};

} // namespace

std::unique_ptr<WheelSource> open_direct_url(Services& services, const Address& address,
                                             std::optional<Sha256> sha256, WheelSource* lister) {
    return std::make_unique<DirectUrl>(services, address, sha256, lister);
}

} // namespace lockstep::fetch
