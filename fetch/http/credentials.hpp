#pragma once

#include "base/url.hpp"
#include "base/variables.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep::fetch {

struct Login {
    std::string user;
    std::string password;
    std::string token; ///< sent as a bearer token, in place of the others
    bool operator==(const Login&) const = default;
};

/// The logins of a netrc file by lowercase host. `default` is left out: it belongs to no host.
std::map<std::string, Login> parse_netrc(std::string_view text);

/// `LOCKSTEP_MY_LAB` for the source `my-lab`.
std::string variable_prefix(std::string_view source);

/// Knows which login belongs to which host. Safe to use from any thread.
class Credentials {
public:
    explicit Credentials(const Variables& variables) : variables_(variables) {}

    /// Notes the login that a source's URL or variables give, and returns the URL without it.
    Url adopt(const std::string& source, const Url& url);
    /// The URL's own, else that of the nearest source on the same origin, else netrc's.
    std::optional<Login> login_for(const Url& url);
    /// The name of the nearest source on the same origin, or "".
    std::string source_for(const Url& url);
    /// The same, but only if the URL lies below that source's address.
    std::string source_holding(const Url& url);

    /// Notes that the login of `url` is made from a variable that is not set, and what to do.
    void note_unset_login(const Url& url, std::string advice);
    /// That advice for a URL on the same origin, or "".
    std::string unset_login_advice(const Url& url);

private:
    struct Scope {
        std::string source;
        std::string origin;
        Url url;
        std::optional<Login> login;
    };

    const Scope* nearest_scope(const Url& url, bool needs_login) const;
    std::optional<Login> netrc_login(const std::string& host);

    const Variables& variables_;
    std::mutex mutex_;
    std::vector<Scope> scopes_;
    std::map<std::string, std::string> unset_advice_; ///< by origin
    std::optional<std::map<std::string, Login>> netrc_;
};

} // namespace lockstep::fetch
