#include "fetch/http/local_response.hpp"

#include "base/io/files.hpp"

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <sys/stat.h>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

/// Empty for a file so new that another write could still leave the same times.
std::string version_tag(const struct stat& status) {
    if (std::time(nullptr) - status.st_ctim.tv_sec < 2) {
        return "";
    }
    return fmt::format("{}-{}-{}.{}-{}.{}", status.st_ino, status.st_size, status.st_mtim.tv_sec,
                       status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

class LocalResponse final : public Response {
public:
    explicit LocalResponse(const HttpRequest& request) : url_(request.url) {
        const auto path = url_.file_path();
        struct stat status{};
        if (::stat(path.c_str(), &status) != 0) {
            if (errno != ENOENT && errno != ENOTDIR) {
                throw system_failure("cannot open it", errno);
            }
            head_.status = 404;
            return;
        }
        if (!S_ISREG(status.st_mode)) {
            throw Error(ErrorCode::invalid_input, "it is not a regular file");
        }
        const auto tag = version_tag(status);
        head_.headers = {{"etag", tag}, {"content-length", std::to_string(status.st_size)}};
        if (std::ranges::count(request.headers, "If-None-Match: " + tag) > 0) {
            head_.status = 304;
            return;
        }
        head_.status = 200;
        try {
            file_ = File::open_to_read(path);
        } catch (const Error& unreadable) {
            throw RequestError(unreadable);
        }
        buffer_.resize(std::min(byte_piece_size, static_cast<std::size_t>(status.st_size) + 1));
    }

    const ReplyHead& head() const override { return head_; }
    const Url& url() const override { return url_; }

    std::string_view read() override try {
        const auto count = file_ ? file_->read_at(offset_, buffer_.data(), buffer_.size()) : 0;
        offset_ += count;
        return {buffer_.data(), count};
    } catch (const Error& unreadable) {
        throw RequestError(unreadable);
    }

private:
    Url url_;
    ReplyHead head_;
    std::optional<File> file_;
    std::uint64_t offset_ = 0;
    std::string buffer_;
};

} // namespace

std::unique_ptr<Response> open_local(const HttpRequest& request) {
    return std::make_unique<LocalResponse>(request);
}

} // namespace lockstep::fetch
