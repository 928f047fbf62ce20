#include "fetch/http/failures.hpp"

#include "base/text.hpp"

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

std::string host_of(const Url& url) {
    return printable(url.host());
}

std::string answer(int status) {
    static const std::map<int, std::string_view> names{
        {400, " Bad Request"},         {401, " Unauthorized"},          {403, " Forbidden"},
        {404, " Not Found"},           {408, " Request Timeout"},       {410, " Gone"},
        {429, " Too Many Requests"},   {500, " Internal Server Error"}, {502, " Bad Gateway"},
        {503, " Service Unavailable"}, {504, " Gateway Timeout"},
    };
    const auto name = names.find(status);
    return fmt::format("the server answered {}{}", status, name == names.end() ? "" : name->second);
}

Error proxy_login_error() {
    return {
        ErrorCode::unauthorized,
        "the proxy answered 407: it wants a login",
        {},
        "write the login into `https_proxy` and `http_proxy`, as `http://USER:PASSWORD@HOST:PORT`"};
}

} // namespace

std::string Failures::login_hint(const Url& url) const {
    if (auto advice = credentials_.unset_login_advice(url); !advice.empty()) {
        return advice;
    }
    if (credentials_.login_for(url)) {
        return fmt::format("the credentials for `{}` were not accepted; check that they are right "
                           "and have not expired",
                           host_of(url));
    }
    auto hint =
        fmt::format("add `machine {} login USER password PASSWORD` to `~/.netrc`", host_of(url));
    if (const auto source = credentials_.source_for(url); !source.empty()) {
        hint += fmt::format(", or set `{0}_USERNAME` and `{0}_PASSWORD`", variable_prefix(source));
    }
    return hint;
}

std::string Failures::network_hint(const Url& url, const std::string& otherwise) const {
    if (!variable(variables_, "SLURM_JOB_ID").empty()) {
        return "this is a Slurm job, and compute nodes often have no network: run `lockstep sync "
               "--target NAME` on the login node first";
    }
    const auto source = credentials_.source_for(url);
    return source.empty() ? otherwise
                          : fmt::format("{}, or name another address with `--mirror {}=URL`",
                                        otherwise, source);
}

Error Failures::of_transfer(const TransferFailure& failure, const Url& url) const {
    switch (failure.kind) {
    case TransferFailure::Kind::unreachable:
        return {ErrorCode::network,
                fmt::format("cannot connect to `{}`", host_of(url)),
                {failure.what()},
                network_hint(url, "check the network and `https_proxy`")};
    case TransferFailure::Kind::broken:
        return {ErrorCode::network,
                fmt::format("the connection to `{}` failed", host_of(url)),
                {failure.what()},
                network_hint(url, "try again")};
    case TransferFailure::Kind::certificate:
        return {ErrorCode::network,
                fmt::format("cannot verify the TLS certificate of `{}`", host_of(url)),
                {failure.what()},
                "if your site has a certificate authority of its own, set `SSL_CERT_FILE` to its "
                "bundle; also check this machine's clock"};
    case TransferFailure::Kind::proxy_login:
        return proxy_login_error();
    case TransferFailure::Kind::permanent:
        break;
    }
    return {ErrorCode::network, failure.what()};
}

Error Failures::of_status(int status, const Url& url) const {
    switch (status) {
    case 401:
        return {ErrorCode::unauthorized, answer(status), {}, login_hint(url)};
    case 403:
        return {ErrorCode::unauthorized,
                answer(status),
                {},
                credentials_.login_for(url)
                    ? login_hint(url)
                    : network_hint(url, "check that no firewall blocks it") +
                          "\nif it needs a login, " + login_hint(url)};
    case 407:
        return proxy_login_error();
    case 404:
    case 410:
        return {ErrorCode::not_found, url.is_file() ? "there is no such file" : answer(status)};
    default:
        return {ErrorCode::network, answer(status), {}, network_hint(url, "try again later")};
    }
}

Error Failures::of_block_page(const Url& url) const {
    return of_status(403, url).with_causes(
        {"its text is that of a firewall or a web server, not of storage that lacks a file"});
}

Error Failures::of_login_page(const Url& url) const {
    return {ErrorCode::unauthorized,
            fmt::format("`{}` sent a web page instead, most likely a login page", host_of(url)),
            {},
            "if the network wants you to sign in, do that in a browser; if the source does, " +
                login_hint(url)};
}

Error Failures::of_offline_mode() const {
    return {ErrorCode::offline,
            "it is not in the cache, and lockstep is offline",
            {},
            "run the command once where there is a network, without `--offline` or "
            "`LOCKSTEP_OFFLINE`"};
}

Error unusable_reply(const std::string& summary) {
    return {ErrorCode::network,
            summary,
            {},
            "the source may be out of service: try again later, or check its address"};
}

} // namespace lockstep::fetch
