#include "fetch/http/network_settings.hpp"

#include "base/error.hpp"
#include "base/io/files.hpp"
#include "base/text.hpp"

#include <charconv>
#include <initializer_list>
#include <unistd.h>
#include <utility>

#include <fmt/format.h>

namespace lockstep::fetch {

namespace {

std::string first_set(const Variables& variables, std::initializer_list<std::string_view> names) {
    for (const auto name : names) {
        if (auto value = variable(variables, name); !value.empty()) {
            return value;
        }
    }
    return {};
}

double number(const Variables& variables, std::string_view name, double fallback, double least) {
    const auto text = variable(variables, name);
    if (text.empty()) {
        return fallback;
    }
    double value = 0;
    const auto* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, value);
    if (result.ec != std::errc{} || result.ptr != end || !(value >= least && value <= 86'400)) {
        throw Error(ErrorCode::usage, fmt::format("invalid `{}`: `{}`", name, printable(text)),
                    {fmt::format("expected a number from {} to 86400", least)});
    }
    return value;
}

std::chrono::milliseconds from_seconds(double seconds) {
    return std::chrono::milliseconds(static_cast<std::int64_t>(seconds * 1000));
}

bool is_readable(const char* path) {
    return ::access(path, R_OK) == 0;
}

/// libcurl's own default for certificates is a path on the machine that built it.
void find_host_certificates(NetworkSettings& settings) {
    // OpenSSL reads a hashed folder one certificate at a time, but parses all of a bundle. This
    // name is the hash of ISRG Root X1, which every such folder holds.
    if (is_readable("/etc/ssl/certs/4042bcee.0")) {
        settings.certificate_folder = "/etc/ssl/certs";
        return;
    }
    for (const char* bundle :
         {"/etc/pki/tls/certs/ca-bundle.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
          "/etc/ssl/certs/ca-certificates.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
        if (is_readable(bundle)) {
            settings.certificate_file = bundle;
            return;
        }
    }
}

/// libcurl takes any number of folders, but only one bundle.
void add_certificates(NetworkSettings& settings, const std::string& path) {
    if (leads_to_folder(path)) {
        settings.certificate_folder += (settings.certificate_folder.empty() ? "" : ":") + path;
    } else if (!is_readable(settings.certificate_file.c_str())) {
        settings.certificate_file = path;
    } else if (path != settings.certificate_file && is_readable(path.c_str())) {
        settings.certificate_text = read_file(settings.certificate_file) + "\n" + read_file(path);
    }
}

} // namespace

NetworkSettings NetworkSettings::from(const Variables& variables, const ToolNetwork& tool) {
    NetworkSettings settings{
        .silence = from_seconds(number(variables, "LOCKSTEP_HTTP_TIMEOUT", 30, 0.01)),
        .first_retry_delay = from_seconds(number(variables, "LOCKSTEP_HTTP_BACKOFF", 0.25, 0)),
        .retries = static_cast<unsigned>(number(variables, "LOCKSTEP_HTTP_RETRIES", 4, 0)),
        .http_proxy = first_set(variables, {"http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"}),
        .https_proxy =
            first_set(variables, {"https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}),
        .no_proxy = first_set(variables, {"no_proxy", "NO_PROXY"}),
        .certificate_file =
            first_set(variables, {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"}),
        .certificate_folder = variable(variables, "SSL_CERT_DIR"),
        .tool = tool,
    };
    if (leads_to_folder(settings.certificate_file)) {
        add_certificates(settings, std::exchange(settings.certificate_file, {}));
    }
    if (settings.certificate_file.empty() && settings.certificate_folder.empty()) {
        find_host_certificates(settings);
    }
    if (!tool.certificates.value.empty()) {
        add_certificates(settings, tool.certificates.value);
    }
    return settings;
}

} // namespace lockstep::fetch
