#include "fetch/config/addresses.hpp"
#include "fetch/http/credentials.hpp"
#include "fetch/http/headers.hpp"
#include "tests/support/errors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep::fetch {
namespace {

using Text = std::string;

TEST_CASE("netrc is read as its other readers do", "[credentials]") {
    const auto logins = parse_netrc("# machine no login x\n"
                                    "machine A.example login ada account x password #1\n"
                                    "macdef init\nmachine macro login x\n\n"
                                    "machine b.example\n login bob\n password \"a \\\" b\"\n"
                                    "machine b.example login second\n"
                                    "default login any password any");
    CHECK(logins ==
          std::map<Text, Login>{{"a.example", {"ada", "#1"}}, {"b.example", {"bob", "a \" b"}}});
}

TEST_CASE("a login stays with its origin", "[credentials]") {
    const Variables variables;
    Credentials credentials(variables);
    CHECK(credentials.adopt("lab", Url("https://ada:x@lab.example/simple")) ==
          Url("https://lab.example/simple"));
    CHECK(credentials.login_for(Url("https://LAB.example:443/files/a")) == Login{"ada", "x"});
    CHECK_FALSE(credentials.login_for(Url("http://lab.example/simple")));
    CHECK_FALSE(credentials.login_for(Url("https://lab.example:8443/simple")));
    CHECK_FALSE(credentials.login_for(Url("https://files.lab.example/simple")));
}

TEST_CASE("a reply is fresh for its max-age less its age", "[headers]") {
    const auto [control, age, seconds] = GENERATE(table<Text, Text, int>({
        {"", "", 0},
        {"public, Max-Age=600", "100", 500},
        {"max-age=600", "900", 0},
        {"s-maxage=600", "", 0},
        {"max-age=600,no-store", "", 0},
        {"max-age=31536000", "", 86'400},
    }));
    CHECK(seconds_fresh({200, {{"cache-control", control}, {"age", age}}}) == seconds);
}

TEST_CASE("a validator from the second of serving is not trusted", "[headers]") {
    const Text first = "Thu, 01 Jan 1970 00:00:16 GMT";
    const Text later = "Thu, 01 Jan 1970 00:00:17 GMT";
    CHECK(revalidation_header({200, {{"last-modified", first}, {"date", first}}}).empty());
    CHECK(revalidation_header({200, {{"etag", "\"10-ff\""}, {"date", first}}}).empty());
    CHECK(revalidation_header({200, {{"etag", "\"10-ff\""}, {"date", later}}}) ==
          "If-None-Match: \"10-ff\"");
    CHECK(revalidation_header({200, {{"last-modified", first}, {"date", later}}}) ==
          "If-Modified-Since: " + first);
    CHECK(strong_validator({200, {{"etag", "W/\"a\""}}}).empty());
}

TEST_CASE("Retry-After is seconds or a date by the server's clock", "[headers]") {
    const Text date = "Thu, 01 Jan 1970 00:01:00 GMT";
    CHECK(retry_after({503, {{"retry-after", "7"}}}, 0) == 7);
    CHECK(retry_after({503, {{"retry-after", date}}}, 20) == 40);
    CHECK(retry_after({503, {{"retry-after", date}, {"date", date}}}, 20) == 0);
    CHECK_FALSE(retry_after({503, {{"retry-after", "soon"}}}, 0));
}

TEST_CASE("an impossible Content-Range is not read", "[headers]") {
    const Text text = GENERATE("", "bytes */9", "bytes 0-9/9", "bytes 5-4/9", "bytes 0-4/*");
    CHECK_FALSE(content_range({206, {{"content-range", text}}}));
}

TEST_CASE("a URL's source does not depend on mirrors", "[addresses]") {
    const FetchSettings settings{.mirrors = {"lab=https://mirror.example/lab"}, .no_config = true};
    MachineAddresses machine(settings);
    const Addresses addresses(
        machine, {{"lab", "https://lab.example/w"}, {"team", "https://lab.example/w/team/"}}, "/p");
    const auto [url, source] = GENERATE(table<Text, Text>({
        {"https://download.pytorch.org/whl/cpu/torch-2.0.1%2Bcpu.whl#sha256=0", "pytorch-cpu"},
        {"https://download-r2.pytorch.org/whl/rocm7.1/a.whl", "pytorch-rocm7.1"},
        {"https://download.pytorch.org/whl/nightly/cu128/a.whl", "pytorch-nightly-cu128"},
        {"https://download.pytorch.org/whl/a-1-py3-none-any.whl", "url"},
        {"https://ftp.osuosl.org/pub/open-ce/current/noarch/a.conda", "open-ce"},
        {"https://lab.example/w/a.whl", "lab"},
        {"https://lab.example/w/team/a.whl", "team"},
        {"https://mirror.example/lab/a.whl", "url"},
    }));
    CHECK(addresses.source_of(Url(url)) == source);
}

TEST_CASE("a built-in name depends on the kind of source", "[addresses]") {
    const FetchSettings settings{.mirrors = {"conda:*=https://mirror.example"}, .no_config = true};
    MachineAddresses machine(settings);
    const Addresses addresses(machine, {}, "/p");
    CHECK(addresses.locate("pytorch-cu128", SourceKind::index).url.reveal() ==
          "https://download.pytorch.org/whl/cu128");
    CHECK(addresses.locate("pytorch-nightly", SourceKind::channel).url.reveal() ==
          "https://mirror.example/pytorch-nightly");
    CHECK_FALSE(addresses.locate("open-ce", SourceKind::channel).is_mirrored);
    const auto error = error_of([&] { return addresses.locate("ibm-powr", SourceKind::index); });
    CHECK(error.hint().starts_with("did you mean `ibm-power`?"));
}

} // namespace
} // namespace lockstep::fetch
