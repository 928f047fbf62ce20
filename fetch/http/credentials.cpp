#include "fetch/http/credentials.hpp"

#include "base/io/files.hpp"
#include "base/io/text_file.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <algorithm>

namespace lockstep::fetch {

namespace {

class NetrcWords {
public:
    explicit NetrcWords(std::string_view text) : rest_(text) {}

    std::optional<std::string> next() {
        rest_ = trim(rest_);
        if (rest_.empty()) {
            return std::nullopt;
        }
        const bool quoted = rest_.front() == '"';
        std::string word;
        std::size_t at = quoted ? 1 : 0;
        for (; at < rest_.size() && (quoted ? rest_[at] != '"' : !is_space(rest_[at])); ++at) {
            if (quoted && rest_[at] == '\\' && at + 1 < rest_.size()) {
                ++at;
            }
            word += rest_[at];
        }
        rest_.remove_prefix(std::min(at + (quoted ? 1 : 0), rest_.size()));
        return word;
    }

    void skip_to(std::string_view mark) {
        rest_.remove_prefix(std::min(rest_.find(mark), rest_.size()));
    }

private:
    std::string_view rest_;
};

std::optional<Login> login_in(const Url& url) {
    std::string_view rest = UrlParts::of(url.reveal()).login();
    if (rest.empty()) {
        return std::nullopt;
    }
    const std::string_view user = take_field(rest, ':');
    return Login{.user = percent_decode(user), .password = percent_decode(rest)};
}

std::ptrdiff_t common_length(const Url& a, const Url& b) {
    return std::ranges::mismatch(a.reveal(), b.reveal()).in1 - a.reveal().begin();
}

} // namespace

std::map<std::string, Login> parse_netrc(std::string_view text) {
    std::map<std::string, Login> logins;
    Login unused;
    Login* current = &unused;
    NetrcWords words(text);
    while (const auto word = words.next()) {
        if (word->starts_with('#')) {
            words.skip_to("\n");
        } else if (*word == "macdef") {
            words.skip_to("\n\n");
        } else if (*word == "default") {
            current = &unused;
        } else if (*word == "machine") {
            const auto [place, is_new] = logins.try_emplace(to_lower(words.next().value_or("")));
            current = is_new ? &place->second : &unused;
        } else if (*word == "login" || *word == "user") {
            current->user = words.next().value_or("");
        } else if (*word == "password") {
            current->password = words.next().value_or("");
        } else if (*word == "account") {
            words.next();
        }
    }
    return logins;
}

std::string variable_prefix(std::string_view source) {
    return "LOCKSTEP_" + in_variable_spelling(source);
}

Url Credentials::adopt(const std::string& source, const Url& url) {
    auto login = login_in(url).value_or(Login{});
    if (!source.empty() && login.password.empty()) {
        const auto prefix = variable_prefix(source);
        if (login.user.empty()) {
            login.user = variable(variables_, prefix + "_USERNAME");
        }
        login.password = variable(variables_, prefix + "_PASSWORD");
        login.token = trim(variable(variables_, prefix + "_TOKEN"));
    }
    auto bare = url.without_login();
    const std::lock_guard lock(mutex_);
    scopes_.push_back(
        {source, url.origin(), bare, login == Login{} ? std::nullopt : std::optional(login)});
    return bare;
}

const Credentials::Scope* Credentials::nearest_scope(const Url& url, bool needs_login) const {
    const auto origin = url.origin();
    const Scope* best = nullptr;
    for (const Scope& scope : scopes_) {
        const bool fits = scope.origin == origin &&
                          (needs_login ? scope.login.has_value() : !scope.source.empty());
        if (fits && (!best || common_length(scope.url, url) > common_length(best->url, url))) {
            best = &scope;
        }
    }
    return best;
}

std::optional<Login> Credentials::netrc_login(const std::string& host) {
    if (!netrc_) {
        fs::path path = variable(variables_, "NETRC");
        if (const auto home = variable(variables_, "HOME"); path.empty() && !home.empty()) {
            path = fs::path(home) / ".netrc";
        }
        const auto text = path.empty() ? std::nullopt : read_text_file_if_present(path);
        netrc_ = parse_netrc(decode_unchecked(text.value_or("")));
    }
    const auto found = netrc_->find(host);
    return found == netrc_->end() ? std::nullopt : std::optional(found->second);
}

std::optional<Login> Credentials::login_for(const Url& url) {
    auto login = login_in(url);
    const std::lock_guard lock(mutex_);
    if (const Scope* scope = login ? nullptr : nearest_scope(url, true)) {
        login = scope->login;
    }
    if (login && !(login->password.empty() && login->token.empty())) {
        return login;
    }
    // A user name alone may be a token, or may leave its password to netrc.
    const auto stored = netrc_login(url.host());
    return stored && (!login || login->user == stored->user) ? stored : login;
}

std::string Credentials::source_for(const Url& url) {
    const std::lock_guard lock(mutex_);
    const Scope* scope = nearest_scope(url, false);
    return scope ? scope->source : "";
}

std::string Credentials::source_holding(const Url& url) {
    const std::lock_guard lock(mutex_);
    const Scope* scope = nearest_scope(url, false);
    return scope && url.path_below(scope->url) ? scope->source : "";
}

void Credentials::note_unset_login(const Url& url, std::string advice) {
    const std::lock_guard lock(mutex_);
    unset_advice_.emplace(url.origin(), std::move(advice));
}

std::string Credentials::unset_login_advice(const Url& url) {
    const std::lock_guard lock(mutex_);
    const auto found = unset_advice_.find(url.origin());
    return found == unset_advice_.end() ? "" : found->second;
}

} // namespace lockstep::fetch
