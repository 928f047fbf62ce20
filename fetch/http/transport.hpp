#pragma once

#include "fetch/http/credentials.hpp"
#include "fetch/http/network_settings.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace lockstep::fetch {

/// A reply up to this size never waits for its reader.
inline constexpr std::size_t small_reply_size = 4 << 20;

struct TransferRequest {
    Url url; ///< HTTP or HTTPS, without credentials
    std::vector<std::string> headers;
    std::optional<Login> login;
    bool head_only = false;
    /// Takes an HTTP/1.1 connection to itself, so that holding it back delays nothing else and
    /// piles up no HTTP/2 window in memory.
    bool bulk = false;
    bool new_connection = false;
};

struct ReplyHead {
    int status = 0;
    std::map<std::string, std::string, std::less<>> headers; ///< names in lowercase

    /// Empty if it is absent.
    std::string header(std::string_view name) const;
};

/// Why an exchange ended without a whole reply.
class TransferFailure : public std::runtime_error {
public:
    enum class Kind { unreachable, broken, certificate, proxy_login, permanent };
    TransferFailure(Kind of_kind, const std::string& reason)
        : std::runtime_error(reason), kind(of_kind) {}

    Kind kind;
    bool is_lookup_timeout = false; ///< the host's name was not resolved in time
};

struct Exchange;
class Transport;

/// One request under way, read by one thread. Its waits throw TransferFailure, or Interrupted.
/// Destroying it abandons the rest of the reply.
class Transfer {
public:
    Transfer(Transport& transport, TransferRequest request);
    Transfer(const Transfer&) = delete;
    Transfer& operator=(const Transfer&) = delete;
    ~Transfer();

    ReplyHead head();
    /// Replaces `piece` with the next bytes of the body, or with none at its end.
    void read(std::string& piece);

private:
    Transport& transport_;
    std::shared_ptr<Exchange> exchange_;
};

/// Drives all transfers from one thread, over shared connections. It follows no redirect, decodes
/// nothing and never retries.
class Transport {
public:
    explicit Transport(const NetworkSettings& settings);
    ~Transport();

    /// Fails every transfer, present and future.
    void close();

private:
    friend Transfer;
    class Loop;
    std::unique_ptr<Loop> loop_;
};

} // namespace lockstep::fetch
