#pragma once

#include "base/error.hpp"
#include "fetch/http/transport.hpp"

namespace lockstep::fetch {

/// Words the ways in which a request can fail, each with its own remedy.
class Failures {
public:
    Failures(const Variables& variables, Credentials& credentials)
        : variables_(variables), credentials_(credentials) {}

    Error of_transfer(const TransferFailure& failure, const Url& url) const;
    Error of_status(int status, const Url& url) const;
    /// A 403 that did not come from the storage behind a source.
    Error of_block_page(const Url& url) const;
    Error of_login_page(const Url& url) const;
    Error of_offline_mode() const;

private:
    std::string login_hint(const Url& url) const;
    std::string network_hint(const Url& url, const std::string& otherwise) const;

    const Variables& variables_;
    Credentials& credentials_;
};

/// A reply that claims success, and is not what was asked for.
Error unusable_reply(const std::string& summary);

} // namespace lockstep::fetch
