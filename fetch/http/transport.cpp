#include "fetch/http/transport.hpp"

#include "base/error.hpp"
#include "base/interrupt.hpp"
#include "base/os/threads.hpp"
#include "fetch/http/exchange.hpp"

#include <csignal>
#include <thread>
#include <unordered_map>
#include <utility>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

using namespace std::chrono_literals;

void finish(Exchange& exchange, std::optional<TransferFailure> failure) {
    {
        const std::lock_guard lock(exchange.mutex);
        exchange.finished = true;
        exchange.failure = std::move(failure);
    }
    exchange.changed.notify_one();
}

TransferFailure closed_failure() {
    return {TransferFailure::Kind::permanent, "the request is no longer needed"};
}

/// Waits for `condition`. Silence is timed only here, so that a slow reader is not taken for a
/// silent server. It counts in slices, so that a suspended job is not either.
template <typename Condition>
void await(Exchange& exchange, std::unique_lock<std::mutex>& lock,
           std::chrono::milliseconds silence, const Condition& condition) {
    constexpr auto slice = 25ms;
    const auto is_over = [&] { return exchange.finished || condition(); };
    check_interrupt();
    for (auto waited = slice; !exchange.changed.wait_for(lock, slice, is_over); waited += slice) {
        check_interrupt();
        if (waited > silence + slice) {
            throw TransferFailure(TransferFailure::Kind::broken,
                                  fmt::format("timed out: the server sent nothing for {} s",
                                              std::chrono::duration<double>(silence).count()));
        }
    }
    if (!condition() && exchange.failure) {
        // libcurl looks a name up on a thread, and reports a timeout if it cannot start one.
        if (exchange.failure->is_lookup_timeout) {
            start_needed_thread([] {}).join();
        }
        throw TransferFailure(*exchange.failure);
    }
}

} // namespace

class Transport::Loop {
public:
    explicit Loop(NetworkSettings settings) : settings_(std::move(settings)) {
        static const CURLcode started = curl().global_init(CURL_GLOBAL_DEFAULT);
        multi_.reset(started == CURLE_OK ? curl().multi_init() : nullptr);
        if (!multi_) {
            throw Error(ErrorCode::internal, "cannot start libcurl");
        }
        curl().multi_setopt(multi_.get(), CURLMOPT_PIPELINING, long{CURLPIPE_MULTIPLEX});
        curl().multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, 128L);
        thread_ = start_needed_thread([this] { run(); });
    }

    ~Loop() {
        close();
        thread_.join();
    }

    const NetworkSettings& settings() const { return settings_; }

    /// Has the thread look at an exchange that is new, has room again or was abandoned.
    void attend_to(std::shared_ptr<Exchange> exchange) {
        {
            const std::lock_guard lock(mutex_);
            if (closing_) {
                finish(*exchange, closed_failure());
                return;
            }
            waiting_.push_back(std::move(exchange));
        }
        curl().multi_wakeup(multi_.get());
    }

    void close() {
        {
            const std::lock_guard lock(mutex_);
            closing_ = true;
        }
        curl().multi_wakeup(multi_.get());
    }

private:
    void run() {
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGPIPE);
        pthread_sigmask(SIG_BLOCK, &signals, nullptr);
        while (take_waiting()) {
            int running = 0;
            curl().multi_perform(multi_.get(), &running);
            collect_results();
            curl().multi_poll(multi_.get(), nullptr, 0, 1000, nullptr);
        }
        while (!active_.empty()) {
            end(active_.begin()->first, closed_failure());
        }
    }

    bool take_waiting() {
        std::unique_lock lock(mutex_);
        const auto waiting = std::exchange(waiting_, {});
        const bool goes_on = !closing_;
        lock.unlock();
        for (const auto& exchange : waiting) {
            update(exchange);
        }
        return goes_on;
    }

    void update(const std::shared_ptr<Exchange>& exchange) {
        std::unique_lock lock(exchange->mutex);
        if (exchange->finished) {
            return;
        }
        const bool drop = exchange->should_drop();
        lock.unlock();
        if (!exchange->handle) {
            start(exchange);
        } else if (drop) {
            end(exchange->handle.get(), closed_failure());
        } else if (const auto result = curl().easy_pause(exchange->handle.get(), CURLPAUSE_CONT);
                   result != CURLE_OK) {
            end(exchange->handle.get(), exchange->explain(result));
        }
    }

    void start(const std::shared_ptr<Exchange>& exchange) {
        if (exchange->prepare(settings_) &&
            curl().multi_add_handle(multi_.get(), exchange->handle.get()) == CURLM_OK) {
            active_.emplace(exchange->handle.get(), exchange);
        } else {
            finish(*exchange, TransferFailure(TransferFailure::Kind::permanent,
                                              "libcurl cannot start a request"));
        }
    }

    void collect_results() {
        int left = 0;
        while (const CURLMsg* message = curl().multi_info_read(multi_.get(), &left)) {
            const CURLcode result = message->data.result;
            CURL* handle = message->easy_handle;
            end(handle, result == CURLE_OK ? std::nullopt
                                           : std::optional(active_.at(handle)->explain(result)));
        }
        for (const auto& [handle, exchange] : active_) {
            if (std::exchange(exchange->has_news, false)) {
                exchange->changed.notify_one();
            }
        }
    }

    void end(CURL* handle, std::optional<TransferFailure> failure) {
        const auto exchange = std::move(active_.extract(handle).mapped());
        curl().multi_remove_handle(multi_.get(), handle);
        exchange->handle.reset();
        finish(*exchange, std::move(failure));
    }

    const NetworkSettings settings_;
    std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> multi_{nullptr, curl().multi_cleanup};
    std::unordered_map<CURL*, std::shared_ptr<Exchange>> active_;
    std::mutex mutex_;
    std::vector<std::shared_ptr<Exchange>> waiting_;
    bool closing_ = false;
    std::thread thread_;
};

std::string ReplyHead::header(std::string_view name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
}

Transport::Transport(const NetworkSettings& settings) : loop_(std::make_unique<Loop>(settings)) {}

Transport::~Transport() = default;

void Transport::close() {
    loop_->close();
}

Transfer::Transfer(Transport& transport, TransferRequest request)
    : transport_(transport), exchange_(std::make_shared<Exchange>(std::move(request))) {
    transport_.loop_->attend_to(exchange_);
}

Transfer::~Transfer() {
    std::unique_lock lock(exchange_->mutex);
    exchange_->abandoned = true;
    const bool drop = !exchange_->finished && exchange_->should_drop();
    lock.unlock();
    if (drop) {
        transport_.loop_->attend_to(exchange_);
    }
}

ReplyHead Transfer::head() {
    Exchange& exchange = *exchange_;
    std::unique_lock lock(exchange.mutex);
    await(exchange, lock, transport_.loop_->settings().silence, [&] { return exchange.has_head; });
    if (!exchange.has_head) {
        throw TransferFailure(TransferFailure::Kind::broken, "the reply ended within its headers");
    }
    return exchange.head;
}

void Transfer::read(std::string& piece) {
    Exchange& exchange = *exchange_;
    piece.clear();
    std::unique_lock lock(exchange.mutex);
    await(exchange, lock, transport_.loop_->settings().silence,
          [&] { return !exchange.body.empty(); });
    piece.swap(exchange.body);
    const bool was_paused = std::exchange(exchange.paused, false);
    lock.unlock();
    if (was_paused) {
        transport_.loop_->attend_to(exchange_);
    }
}

} // namespace lockstep::fetch
