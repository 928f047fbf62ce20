#include "fetch/http/exchange.hpp"

#include "base/program.hpp"
#include "base/text.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

constexpr std::size_t bulk_buffer_size = 1 << 20;
constexpr std::size_t worth_waking_size = 256 << 10;
constexpr std::size_t worth_draining_size = 64 << 10;
constexpr std::size_t most_headers = 1000;
constexpr std::chrono::milliseconds longest_connect{15'000};

void take_header(Exchange& exchange, std::string_view line) {
    ReplyHead& head = exchange.head;
    if (line.starts_with("HTTP/")) {
        const auto words = split_words(line);
        head = {.status =
                    static_cast<int>(parse_unsigned(words.size() > 1 ? words[1] : "").value_or(0))};
    } else if (line.empty()) {
        exchange.has_head = exchange.has_news = head.status >= 200;
    } else if (const auto colon = line.find(':');
               colon != std::string_view::npos && head.headers.size() < most_headers) {
        const auto name = to_lower(line.substr(0, colon));
        std::string& value = head.headers[name];
        value = (name == "cache-control" && !value.empty() ? value + "," : "");
        value += trim(line.substr(colon + 1));
    }
}

std::size_t on_header(char* data, std::size_t, std::size_t size, void* context) noexcept try {
    auto& exchange = *static_cast<Exchange*>(context);
    const std::lock_guard lock(exchange.mutex);
    if (!exchange.has_head) {
        take_header(exchange, trim({data, size}));
    }
    return size;
} catch (const std::exception&) {
    return 0;
}

std::size_t on_body(char* data, std::size_t, std::size_t size, void* context) noexcept try {
    auto& exchange = *static_cast<Exchange*>(context);
    const std::lock_guard lock(exchange.mutex);
    if (exchange.should_drop()) {
        return 0;
    }
    if (exchange.body.size() >= (exchange.request.bulk ? bulk_buffer_size : small_reply_size)) {
        exchange.paused = true;
        return CURL_WRITEFUNC_PAUSE;
    }
    exchange.body.append(data, size);
    exchange.has_news = true;
    if (exchange.body.size() >= worth_waking_size) {
        exchange.changed.notify_one();
    }
    return size;
} catch (const std::exception&) {
    return 0;
}

void set_certificates(CURL* handle, const NetworkSettings& settings) {
    if (settings.certificate_file.empty() && settings.certificate_folder.empty()) {
        return;
    }
    const auto or_null = [](const std::string& text) {
        return text.empty() ? nullptr : text.c_str();
    };
    curl().easy_setopt(handle, CURLOPT_CAINFO, or_null(settings.certificate_file));
    curl().easy_setopt(handle, CURLOPT_CAPATH, or_null(settings.certificate_folder));
    curl().easy_setopt(handle, CURLOPT_PROXY_CAINFO, or_null(settings.certificate_file));
    curl().easy_setopt(handle, CURLOPT_PROXY_CAPATH, or_null(settings.certificate_folder));
    if (const std::string& text = settings.certificate_text; !text.empty()) {
        // NOLINTNEXTLINE(*-const-cast): libcurl only reads it
        curl_blob bundle{const_cast<char*>(text.data()), text.size(), CURL_BLOB_NOCOPY};
        curl().easy_setopt(handle, CURLOPT_CAINFO_BLOB, &bundle);
        curl().easy_setopt(handle, CURLOPT_PROXY_CAINFO_BLOB, &bundle);
    }
}

void set_tool_security(CURL* handle, const Url& url, const ToolNetwork& tool) {
    if (!tool.client_certificate.value.empty()) {
        curl().easy_setopt(handle, CURLOPT_SSLCERT, tool.client_certificate.value.c_str());
    }
    if (!tool.client_key.value.empty()) {
        curl().easy_setopt(handle, CURLOPT_SSLKEY, tool.client_key.value.c_str());
    }
    if (!tool.unverified.empty() && tool.unverified.contains(url.origin())) {
        curl().easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, 0L);
        curl().easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, 0L);
    }
}

void set_connection(CURL* handle, const TransferRequest& request, const NetworkSettings& settings,
                    bool is_secure) {
    const bool may_multiplex = is_secure && !request.bulk;
    const long version = may_multiplex ? CURL_HTTP_VERSION_2TLS : CURL_HTTP_VERSION_1_1;
    curl().easy_setopt(handle, CURLOPT_HTTP_VERSION, version);
    curl().easy_setopt(handle, CURLOPT_PIPEWAIT, long{may_multiplex});
    curl().easy_setopt(handle, CURLOPT_FRESH_CONNECT, long{request.new_connection});
    curl().easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS,
                       static_cast<long>(std::min(settings.silence, longest_connect).count()));
    curl().easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl().easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    if (request.bulk) {
        curl().easy_setopt(handle, CURLOPT_BUFFERSIZE, static_cast<long>(worth_waking_size));
    }
#if LIBCURL_VERSION_NUM >= 0x075700
    // Otherwise leaving waits for a name look-up that hangs.
    curl().easy_setopt(handle, CURLOPT_QUICK_EXIT, 1L);
#endif
}

void set_login(CURL* handle, const Login& login) {
    if (login.token.empty()) {
        curl().easy_setopt(handle, CURLOPT_USERNAME, login.user.c_str());
        curl().easy_setopt(handle, CURLOPT_PASSWORD, login.password.c_str());
    } else {
        curl().easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl().easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, login.token.c_str());
    }
}

TransferFailure::Kind kind_of(CURLcode result, bool was_connected) {
    using enum TransferFailure::Kind;
    switch (result) {
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
        return unreachable;
    case CURLE_OPERATION_TIMEDOUT:
        return was_connected ? broken : unreachable;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_SSL_ISSUER_ERROR:
        return certificate;
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_URL_MALFORMAT:
    case CURLE_NOT_BUILT_IN:
    case CURLE_OUT_OF_MEMORY:
        return permanent;
    default:
        return broken;
    }
}

} // namespace

bool Exchange::prepare(const NetworkSettings& settings) {
    handle.reset(curl().easy_init());
    CURL* easy = handle.get();
    if (!easy) {
        return false;
    }
    for (const auto& header : request.headers) {
        header_list.reset(curl().slist_append(header_list.release(), header.c_str()));
    }
    const bool is_secure = request.url.scheme() == "https";
    proxy = is_secure ? settings.https_proxy : settings.http_proxy;
    // As in pip and conda, their own proxy beats the environment's, and its exceptions.
    const ToolSetting* tools_proxy = settings.tool.proxy_for(request.url);
    if (tools_proxy != nullptr) {
        proxy = tools_proxy->value;
    }
    // Indexes write spaces and other letters than ASCII's as they are.
    const auto url = percent_encode(request.url.reveal(), url_punctuation);
    curl().easy_setopt(easy, CURLOPT_URL, url.c_str());
    curl().easy_setopt(easy, CURLOPT_USERAGENT,
                       fmt::format("lockstep/{}", program_version()).c_str());
    curl().easy_setopt(easy, CURLOPT_HTTPHEADER, header_list.get());
    curl().easy_setopt(easy, CURLOPT_NOBODY, long{request.head_only});
    curl().easy_setopt(easy, CURLOPT_PROXY, proxy.c_str());
    curl().easy_setopt(easy, CURLOPT_NOPROXY, tools_proxy ? "" : settings.no_proxy.c_str());
    curl().easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    curl().easy_setopt(easy, CURLOPT_ERRORBUFFER, reason);
    curl().easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl().easy_setopt(easy, CURLOPT_HEADERDATA, this);
    curl().easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl().easy_setopt(easy, CURLOPT_WRITEDATA, this);
    set_connection(easy, request, settings, is_secure);
    if (is_secure || to_lower(proxy).starts_with("https:")) {
        set_certificates(easy, settings);
        set_tool_security(easy, request.url, settings.tool);
    }
    if (request.login) {
        set_login(easy, *request.login);
    }
    return true;
}

TransferFailure Exchange::explain(CURLcode result) const {
    long tunnel_status = 0;
    curl().easy_getinfo(handle.get(), CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    if (tunnel_status == 407) {
        return {TransferFailure::Kind::proxy_login, "the proxy answered 407"};
    }
    if (tunnel_status >= 400) {
        return {TransferFailure::Kind::unreachable,
                fmt::format("the proxy answered {}", tunnel_status)};
    }
    std::string text(trim(reason[0] != '\0' ? reason : curl().easy_strerror(result)));
    if (!proxy.empty()) {
        text = replace_all(text, proxy, proxy.substr(proxy.rfind('@') + 1));
    }
    if (text.size() > 1 && text[1] >= 'a' && text[1] <= 'z') {
        text.replace(0, 1, to_lower(text.substr(0, 1)));
    }
    curl_off_t connect_time = 0;
    curl().easy_getinfo(handle.get(), CURLINFO_PRETRANSFER_TIME_T, &connect_time);
    TransferFailure failed(kind_of(result, connect_time > 0), printable(text));
    // libcurl has one code for all timeouts, and tells them apart only in its words.
    failed.is_lookup_timeout = std::string_view(reason).starts_with("Resolving timed out");
    return failed;
}

bool Exchange::should_drop() const {
    const bool is_brief = has_head && (head.status >= 300 || request.head_only);
    return abandoned && (!is_brief || body.size() > worth_draining_size);
}

} // namespace lockstep::fetch
