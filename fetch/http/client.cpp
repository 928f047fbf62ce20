#include "fetch/http/client.hpp"

#include "base/interrupt.hpp"
#include "base/text.hpp"
#include "fetch/http/headers.hpp"
#include "fetch/http/local_response.hpp"

#include <algorithm>
#include <ctime>
#include <random>
#include <utility>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

using namespace std::chrono_literals;

constexpr auto longest_backoff = 30'000ms;
constexpr auto longest_retry_after = 300s;
/// Where there is no network at all, more retries would only delay the message that says so.
constexpr unsigned retries_when_unreachable = 2;
/// How much longer a request is tried while its host refuses it and answers others.
constexpr unsigned refusals_per_retry = 8;

/// Thrown by `Response::read` when the body begins anew. Only `Client::fetch` catches it.
struct Restart : std::exception {};

bool is_redirect(const ReplyHead& head) {
    const int status = head.status;
    return (status == 301 || status == 302 || status == 303 || status == 307 || status == 308) &&
           !head.header("location").empty();
}

bool is_transient(int status) {
    return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

/// nginx turns away requests beyond its limit with 503.
bool is_refusal_for_now(int status) {
    return status == 429 || status == 503;
}

bool is_success(int status) {
    return status == 200 || status == 203 || status == 206;
}

bool is_acceptable(const HttpRequest& request, int status) {
    return is_success(status) || status == 304 || std::ranges::count(request.tolerated, status) > 0;
}

std::string encoding_of(const ReplyHead& head) {
    const auto encoding = to_lower(head.header("content-encoding"));
    return encoding == "identity" ? "" : encoding;
}

void check_scheme(const Url& url, const Url& previous) {
    const auto scheme = url.scheme();
    if (scheme != "https" && scheme != "http") {
        throw Error(ErrorCode::unsupported,
                    previous.empty()
                        ? fmt::format("`{}:` addresses are not supported", printable(scheme))
                        : fmt::format("it redirects to a `{}:` address", printable(scheme)));
    }
    if (scheme == "http" && previous.scheme() == "https") {
        throw Error(ErrorCode::network,
                    fmt::format("it redirects from HTTPS to the unprotected `{}`", url));
    }
}

/// The delay is partly random, so that the tasks of a job array do not all return at the same
/// moment.
std::chrono::milliseconds backoff(std::chrono::milliseconds first, unsigned earlier_failures) {
    const auto time = std::min(first * (1 << std::min(earlier_failures, 16U)), longest_backoff);
    std::random_device random;
    return time - time * (random() % 256) / 1024;
}

} // namespace

template <typename Use>
auto Client::with_pace(const Url& url, const Use& use) {
    const unsigned patience = settings().retries;
    const auto origin = url.origin();
    const std::lock_guard lock(mutex_);
    return use(paces_.try_emplace(origin, patience).first->second);
}

/// A body as its consumer sees it: decoded, within its limit, and no login page or block page.
class Client::CheckedResponse final : public Response {
public:
    CheckedResponse(const Client& client, const HttpRequest& request, Response& raw)
        : client_(client), request_(request), raw_(raw) {
        const bool is_doubted = request.doubts_forbidden && raw.head().status == 403;
        if (!(is_success(raw.head().status) || is_doubted) || request.head_only) {
            return;
        }
        check_limit(content_length(raw.head()).value_or(0), request.limit, "the reply");
        if (const auto encoding = encoding_of(raw.head());
            request.compressible && !encoding.empty()) {
            decoded_.emplace(raw, encoding, request.limit);
        }
        if (is_doubted && !looks_like_storage_denial(read_all(*this))) {
            throw client.failures_.of_block_page(raw.url());
        }
    }

    const ReplyHead& head() const override { return raw_.head(); }
    const Url& url() const override { return raw_.url(); }
    bool was_resumed() const override { return raw_.was_resumed(); }

    std::string_view read() override {
        client_.check_running();
        const auto piece = decoded_ ? decoded_->read() : raw_.read();
        const bool is_start =
            size_ == 0 && content_range(head()).value_or(ContentRange{}).first == 0;
        if (is_start && !request_.may_be_html && !url().is_file() && looks_like_web_page(piece)) {
            throw client_.failures_.of_login_page(url());
        }
        if (is_start && piece.empty() && !request_.may_be_html && !request_.is_checked &&
            !url().is_file()) {
            throw unusable_reply("the reply is empty");
        }
        size_ += piece.size();
        check_limit(size_, request_.limit, "the reply");
        return piece;
    }

private:
    const Client& client_;
    const HttpRequest& request_;
    Response& raw_;
    std::optional<DecompressedReply> decoded_;
    std::uint64_t size_ = 0;
};

/// The raw body of one request, over as many transfers as it takes.
class Client::Attempts final : public Response {
public:
    Attempts(Client& client, const HttpRequest& request) : client_(client), request_(request) {
        head_ = open(false);
    }

    const ReplyHead& head() const override { return head_; }
    const Url& url() const override { return url_; }
    bool was_resumed() const override { return was_resumed_; }

    std::string_view read() override {
        while (true) {
            try {
                transfer_->read(piece_);
                break;
            } catch (const TransferFailure& failure) {
                recover_from(failure);
            }
            reopen();
        }
        offset_ += piece_.size();
        check_limit(offset_, request_.limit, "the reply");
        return piece_;
    }

private:
    void reopen() {
        const bool resume = offset_ > 0 && head_.status == 200 && encoding_of(head_).empty() &&
                            (request_.is_checked || !strong_validator(head_).empty());
        auto next = open(resume);
        if (resume && (next.status == 206 || next.status == 416)) {
            const auto range = content_range(next);
            if (range && range->first == offset_ && range->end == range->total &&
                range->total == content_length(head_).value_or(range->total)) {
                was_resumed_ = true;
                return;
            }
            next = open(false);
        }
        head_ = std::move(next);
        offset_ = 0;
        was_resumed_ = false;
        throw Restart();
    }

    ReplyHead open(bool resume) {
        while (true) {
            try {
                auto head = follow_redirects(headers(resume));
                if (is_acceptable(request_, head.status) || (resume && head.status == 416)) {
                    note_answer();
                    return head;
                }
                recover_from(head);
            } catch (const TransferFailure& failure) {
                recover_from(failure);
            }
        }
    }

    std::vector<std::string> headers(bool resume) const {
        auto lines = request_.headers;
        lines.emplace_back(request_.compressible && !resume ? "Accept-Encoding: zstd, gzip"
                                                            : "Accept-Encoding: identity");
        if (resume) {
            lines.push_back(fmt::format("Range: bytes={}-", offset_));
            if (const auto validator = strong_validator(head_); !validator.empty()) {
                lines.push_back("If-Range: " + validator);
            }
        } else if (!request_.range.empty()) {
            lines.push_back("Range: " + request_.range);
        }
        return lines;
    }

    ReplyHead follow_redirects(const std::vector<std::string>& lines) {
        Url url = request_.url;
        for (int count = 0; count <= limits::redirects; ++count) {
            check_scheme(url, count == 0 ? Url() : url_);
            url_ = url.without_fragment().without_login();
            transfer_.reset();
            if (url_.scheme() == "https") {
                client_.tool_.check_files();
            }
            turn_ = client_.await_turn(url_);
            transfer_ = std::make_unique<Transfer>(
                client_.transport(), TransferRequest{.url = url_,
                                                     .headers = lines,
                                                     .login = client_.credentials_.login_for(url),
                                                     .head_only = request_.head_only,
                                                     .bulk = request_.bulk,
                                                     .new_connection = distrusts_connection_});
            auto head = transfer_->head();
            client_.reporter_.detail(
                fmt::format("{} {}: {}", request_.head_only ? "HEAD" : "GET", url_, head.status));
            if (!is_redirect(head)) {
                return head;
            }
            url = url.resolve(head.header("location"));
        }
        throw Error(ErrorCode::network,
                    fmt::format("it redirects more than {} times", limits::redirects));
    }

    void recover_from(const TransferFailure& failure) {
        using enum TransferFailure::Kind;
        client_.check_running();
        const bool was_reached = failure.kind == broken || furthest_ > 0;
        const unsigned retries = client_.settings().retries;
        const unsigned allowed =
            was_reached ? retries : std::min(retries, retries_when_unreachable);
        const bool may_pass = failure.kind == broken || failure.kind == unreachable;
        distrusts_connection_ = true;
        wait_or_throw(client_.failures_.of_transfer(failure, url_).quoting(failure.what()),
                      may_pass ? allowed : 0, 0s);
    }

    void recover_from(const ReplyHead& head) {
        const auto error = client_.failures_.of_status(head.status, url_);
        if (!is_transient(head.status)) {
            wait_or_throw(error, 0, 0s);
        }
        const std::chrono::seconds asked(retry_after(head, std::time(nullptr)).value_or(0));
        if (asked > longest_retry_after) {
            throw error.with_causes(
                {fmt::format("it asks to be left alone for {} s", asked.count())});
        }
        if (is_refusal_for_now(head.status)) {
            slow_down(error, head.status == 429, asked);
        } else {
            wait_or_throw(error, client_.settings().retries, asked);
        }
    }

    /// A redirect is no answer until it has led to one, or a loop would count as progress.
    void note_answer() {
        client_.with_pace(url_, std::mem_fn(&Pace::note_answer));
        if (url_.origin() != request_.url.origin()) {
            client_.with_pace(request_.url, std::mem_fn(&Pace::note_answer));
        }
    }

    /// Holds back every request to the host. A refusal uses up a retry only while the host answers
    /// nobody, but a request that alone is always refused must end too.
    void slow_down(const Error& error, bool is_rate_limit, std::chrono::milliseconds asked) {
        transfer_.reset();
        const NetworkSettings& settings = client_.settings();
        const auto answers = client_.with_pace(url_, std::mem_fn(&Pace::answers));
        if (std::exchange(answers_seen_, answers) != answers) {
            refusals_in_silence_ = 0;
        }
        // A limit that names no time may well be one for each minute.
        const bool is_patient = is_rate_limit && asked == 0ms && answers > 0;
        const unsigned allowed = settings.retries * (is_patient ? 2 : 1);
        if (refusals_in_silence_ >= allowed ||
            refusal_count_ >= settings.retries * refusals_per_retry) {
            throw with_history(error, allowed > 0);
        }
        ++refusal_count_;
        const auto time =
            std::max(asked, backoff(settings.first_retry_delay, refusals_in_silence_++));
        // A 503 that comes again may be about this address alone.
        if (!is_rate_limit && has_slowed_host_) {
            wait(error, time, true);
            return;
        }
        const Pace::Time resume = std::chrono::steady_clock::now() + time;
        const bool is_first =
            client_.with_pace(url_, [&](Pace& pace) { return pace.note_refusal(turn_, resume); });
        has_slowed_host_ = has_slowed_host_ || is_first;
        wait(error, time, is_first);
    }

    /// Failures count only while no attempt gets further than the earlier ones.
    void wait_or_throw(const Error& error, unsigned allowed, std::chrono::milliseconds least) {
        transfer_.reset();
        const bool has_advanced = offset_ > furthest_;
        if (has_advanced) {
            furthest_ = offset_;
            failure_count_ = 0;
            refusal_count_ = 0;
        }
        if (failure_count_ >= allowed) {
            throw with_history(error, allowed > 0);
        }
        const auto own = backoff(client_.settings().first_retry_delay, failure_count_++);
        wait(error, std::max(least, has_advanced ? 0ms : own), true);
    }

    void wait(const Error& error, std::chrono::milliseconds time, bool is_news) {
        const auto message = fmt::format("{}; asking for {} again in {:.1f} s", error.what(),
                                         request_.url, std::chrono::duration<double>(time).count());
        is_news&& time >= 5s ? client_.reporter_.note(message) : client_.reporter_.detail(message);
        client_.sleep_until(std::chrono::steady_clock::now() + time);
    }

    Error with_history(const Error& error, bool was_retried) const {
        auto causes = error.causes();
        if (url_.shown() != request_.url.shown()) {
            causes.push_back(fmt::format("the request was redirected to `{}`", url_));
        }
        if (const ToolSetting* proxy = client_.tool_.proxy_for(url_);
            proxy != nullptr && !proxy->value.empty()) {
            causes.push_back(fmt::format("it went through the proxy that {} names", proxy->origin));
        }
        if (was_retried) {
            causes.push_back(
                fmt::format("gave up after {} attempts", failure_count_ + refusal_count_ + 1));
        }
        return error.with_causes(std::move(causes));
    }

    Client& client_;
    const HttpRequest& request_;
    std::unique_ptr<Transfer> transfer_;
    ReplyHead head_;
    Url url_;
    std::string piece_;
    std::uint64_t offset_ = 0;
    std::uint64_t furthest_ = 0;
    unsigned failure_count_ = 0;
    unsigned refusal_count_ = 0;       ///< since the last progress
    unsigned refusals_in_silence_ = 0; ///< since the host last answered anyone
    bool has_slowed_host_ = false;
    Pace::Turn turn_;
    std::uint64_t answers_seen_ = 0; ///< the host's, at this request's last refusal
    bool was_resumed_ = false;
    bool distrusts_connection_ = false;
};

void Client::fetch(const HttpRequest& request, const std::function<void(Response&)>& consume) try {
    check_running();
    if (is_out_of_reach(request.url)) {
        throw failures_.of_offline_mode();
    }
    const std::unique_ptr<Response> raw =
        request.url.is_file() ? open_local(request) : std::make_unique<Attempts>(*this, request);
    if (!is_acceptable(request, raw->head().status)) {
        throw failures_.of_status(raw->head().status, request.url);
    }
    while (true) {
        try {
            CheckedResponse response(*this, request, *raw);
            consume(response);
            return;
        } catch (const Restart&) {
            reporter_.detail(fmt::format("{} begins anew", request.url));
        }
    }
} catch (const RequestError&) {
    throw; // of a local file, or of a further range that `consume` asked for
} catch (const Error& error) {
    const auto source = request.url.is_file() ? "" : credentials_.source_holding(request.url);
    throw RequestError(error.within(
        fmt::format("cannot {} `{}`{}", request.url.is_file() ? "read" : "fetch", request.url,
                    source.empty() ? "" : " from the source `" + printable(source) + "`")));
}

void Client::close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    closed_.notify_all();
    if (transport_) {
        transport_->close();
    }
}

const NetworkSettings& Client::settings() {
    const std::lock_guard lock(mutex_);
    if (!settings_) {
        settings_ = NetworkSettings::from(variables_, tool_);
    }
    return *settings_;
}

Transport& Client::transport() {
    const NetworkSettings& network = settings();
    const std::lock_guard lock(mutex_);
    check_running();
    if (!transport_) {
        transport_ = std::make_unique<Transport>(network);
    }
    return *transport_;
}

void Client::check_running() const {
    check_interrupt();
    if (is_closed_) {
        throw Interrupted();
    }
}

Pace::Turn Client::await_turn(const Url& url) {
    while (true) {
        const Pace::Turn turn = with_pace(
            url, [](Pace& pace) { return pace.take_turn(std::chrono::steady_clock::now()); });
        sleep_until(turn.start);
        if (with_pace(url, [&](const Pace& pace) { return pace.holds(turn); })) {
            return turn;
        }
    }
}

void Client::sleep_until(Pace::Time end) {
    std::unique_lock lock(mutex_);
    for (auto now = std::chrono::steady_clock::now(); now < end;
         now = std::chrono::steady_clock::now()) {
        check_running();
        closed_.wait_until(lock, std::min(end, now + 25ms));
    }
}

} // namespace lockstep::fetch
