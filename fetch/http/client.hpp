#pragma once

#include "base/error.hpp"
#include "base/reporter.hpp"
#include "fetch/http/failures.hpp"
#include "fetch/http/limits.hpp"
#include "fetch/http/pace.hpp"

#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

namespace lockstep::fetch {

struct HttpRequest {
    Url url; ///< HTTP, HTTPS or `file:`
    std::vector<std::string> headers;
    std::string range;          ///< the value of a `Range` header
    std::vector<int> tolerated; ///< failing statuses that the caller wants to see
    std::uint64_t limit = limits::file;
    bool head_only = false;
    bool bulk = false; ///< the reply may be large
    /// Accepts and undoes a content encoding. Never for a file that has a hash.
    bool compressible = false;
    /// The caller checks a hash, so a reply may be resumed even without a validator.
    bool is_checked = false;
    bool may_be_html = false; ///< otherwise HTML is reported as a login page
    /// A tolerated 403 is a failure all the same, unless its body is one that storage sends.
    bool doubts_forbidden = false;
};

/// A reply whose body is read as it arrives. A broken connection is mended behind `read`.
class Response : public ByteStream {
public:
    /// A local file has the status 200, 304 or 404, and an ETag unless it changed a moment ago.
    virtual const ReplyHead& head() const = 0;
    /// After redirects, without credentials.
    virtual const Url& url() const = 0;
    /// Whether the body is pieced together from several replies.
    virtual bool was_resumed() const { return false; }
};

/// A failure whose summary already names the URL, so that `Client::fetch` does not name it again.
struct RequestError : Error {
    explicit RequestError(Error error) : Error(std::move(error)) {}
};

/// Fetches URLs with redirects, credentials and retries, at the pace that each host allows. Starts
/// the transport at the first request that needs it. Safe to use from any thread.
class Client {
public:
    Client(const Variables& variables, bool offline, Reporter& reporter, Credentials& credentials,
           const ToolNetwork& tool)
        : variables_(variables), offline_(offline), reporter_(reporter), credentials_(credentials),
          tool_(tool) {}

    /// Calls `consume` on this thread, and calls it again if the body has to begin anew. Throws
    /// RequestError for a status that is neither a success, 304 nor tolerated.
    void fetch(const HttpRequest& request, const std::function<void(Response&)>& consume);

    /// Whether a request for this URL would be refused because of offline mode.
    bool is_out_of_reach(const Url& url) const { return offline_ && !url.is_file(); }
    Credentials& credentials() { return credentials_; }
    const Variables& variables() const { return variables_; }
    const Failures& failures() const { return failures_; }
    /// Ends all requests, present and future, with Interrupted.
    void close();

private:
    class Attempts;
    class CheckedResponse;

    const NetworkSettings& settings();
    Transport& transport();
    void check_running() const;
    void sleep_until(Pace::Time end);
    /// Calls `use` with the pace of the URL's host, under the lock.
    template <typename Use>
    auto with_pace(const Url& url, const Use& use);
    Pace::Turn await_turn(const Url& url);

    const Variables& variables_;
    const bool offline_;
    Reporter& reporter_;
    Credentials& credentials_;
    const ToolNetwork& tool_;
    const Failures failures_{variables_, credentials_};
    std::mutex mutex_;
    std::condition_variable closed_;
    std::atomic<bool> is_closed_ = false;
    std::optional<NetworkSettings> settings_;
    std::unique_ptr<Transport> transport_;
    std::map<std::string, Pace> paces_; ///< by origin
};

} // namespace lockstep::fetch
