#include "base/url.hpp"

#include "tests/support/errors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <fmt/format.h>

namespace lockstep {

TEST_CASE("a reference resolves as RFC 3986 says", "[url]") {
    const auto [reference, expected] = GENERATE(table<std::string, std::string>({
        {"", "http://a/b/c/d?q"},
        {"g", "http://a/b/c/g"},
        {"./g/", "http://a/b/c/g/"},
        {"/g", "http://a/g"},
        {"//g/h", "http://g/h"},
        {"?y", "http://a/b/c/d?y"},
        {"#s", "http://a/b/c/d?q#s"},
        {".", "http://a/b/c/"},
        {"..", "http://a/b/"},
        {"../../g", "http://a/g"},
        {"../../../../g", "http://a/g"},
        {"g/../h", "http://a/b/c/h"},
        {"..g/.h", "http://a/b/c/..g/.h"},
        {"g?y/../x#/./z", "http://a/b/c/g?y/../x#/./z"},
        {"g//../h", "http://a/b/c/g/h"},
        {"HTTPS://Other/x/../A%2Bb", "HTTPS://Other/A%2Bb"},
    }));
    CAPTURE(reference);
    CHECK(Url("http://a/b/c/d?q#f").resolve(reference).reveal() == expected);
}

TEST_CASE("a base may be a bare host or a folder", "[url]") {
    CHECK(Url("http://a").resolve("g").reveal() == "http://a/g");
    CHECK(Url("file:///x/y/").resolve("../g").reveal() == "file:///x/g");
}

TEST_CASE("a URL starts with a scheme", "[url]") {
    CHECK(is_url("git+https://host/x"));
    CHECK(is_url("file:/x"));
    for (const char* text : {"", "pypi", "/x:y", "C:\\wheels", "3d:x", "${BASE}/x"}) {
        CHECK_FALSE(is_url(text));
    }
}

TEST_CASE("credentials are removed, and nothing else", "[url]") {
    const auto [url, expected] = GENERATE(table<std::string, std::string>({
        {"https://me:secret@host:8/x", "https://host:8/x"},
        {"https://token@host", "https://host"},
        {"https://me@lab:p@ss@host/x", "https://host/x"},
        {"https://host/x@y?a@b", "https://host/x@y?a@b"},
        {"git+ssh://git@host:22/x", "git+ssh://git@host:22/x"},
        {"git+ssh://git:secret@host/x", "git+ssh://host/x"},
        {"wheels@2", "wheels@2"},
    }));
    CHECK(without_credentials(url) == expected);
}

TEST_CASE("escapes round-trip for every byte", "[url]") {
    std::string bytes;
    for (int byte = 0; byte < 256; ++byte) {
        bytes += static_cast<char>(byte);
    }
    CHECK(percent_decode(percent_encode(bytes)) == bytes);
    CHECK(percent_encode("a b+c/d", "/") == "a%20b%2Bc/d");
    CHECK(percent_decode("a+%2b%zz%4") == "a++%zz%4");
    CHECK(Url("https://host/a/t-1%2Bcpu.whl?x=/y#z/w").filename() == "t-1+cpu.whl");
    CHECK(Url("https://host").filename().empty());
}

TEST_CASE("a file URL names a local path", "[url]") {
    CHECK(file_url("/my wheels/#1") == "file:///my%20wheels/%231");
    CHECK(Url("file:///my%20wheels/%231#sha256=0").file_path() == "/my wheels/#1");
    CHECK(Url("file://localhost/x").file_path() == "/x");
    for (const char* url : {"file://data/wheels", "file:///a%00b", "https://host/x"}) {
        CHECK(error_of([&] { return Url(url).file_path(); }).code() == ErrorCode::invalid_input);
    }
}

TEST_CASE("a URL in a message holds no secret", "[url]") {
    const auto [url, shown] = GENERATE(table<std::string, std::string>({
        {"https://ada:p@ss@lab.example/a", "https://lab.example/a"},
        {"https://lab.example/t/token/channel/noarch", "https://lab.example/channel/noarch"},
        {"https://lab.example/a.whl?signature=1", "https://lab.example/a.whl"},
        {"https://lab.example/\x1b[2J", "https://lab.example/\\x1b[2J"},
        {"file:///t/my%20wheels", "/t/my wheels"},
    }));
    CHECK(fmt::format("{}", Url(url)) == shown);
}

TEST_CASE("a URL lies below an address only by whole segments", "[url]") {
    CHECK(Url("https://u:p@lab.example:443/whl/a/b").path_below(Url("https://Lab.example/whl/")) ==
          "a/b");
    CHECK(Url("https://lab.example/whl").path_below(Url("https://lab.example/whl")) == "");
    CHECK(Url("${SDK}/a.whl").path_below(Url("${SDK}")) == "a.whl");
    CHECK_FALSE(Url("https://lab.example/whl2/a").path_below(Url("https://lab.example/whl")));
    CHECK_FALSE(Url("https://lab.example.other.example/a").path_below(Url("https://lab.example")));
    CHECK_FALSE(Url("https://lab.example:4430/a").path_below(Url("https://lab.example")));
    CHECK_FALSE(Url("/a").path_below(Url("")));
    CHECK(Url("https://lab.example/simple/?key=1") / "a/" ==
          Url("https://lab.example/simple/a/?key=1"));
}

TEST_CASE("an origin has one spelling", "[url]") {
    CHECK(Url("HTTPS://me:p@ss@Lab.example?a@b").origin() == "https://lab.example:443");
    CHECK(Url("http://[::1]/x").origin() == "http://[::1]:80");
    CHECK(Url("http://[::1]:8/x").host() == "[::1]");
}

TEST_CASE("a revision follows the last `@` of the path", "[url]") {
    CHECK(split_revision("git+ssh://git@host/a@b/c@v1").second == "@v1");
    CHECK(split_revision("git+ssh://git@host/a").second.empty());
    CHECK(split_revision("git+https://me:p?w@host").second.empty());
}

} // namespace lockstep
