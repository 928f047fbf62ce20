#include "base/url.hpp"

#include "tests/support/errors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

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
    CHECK(resolve_url("http://a/b/c/d?q#f", reference) == expected);
}

TEST_CASE("a base may be a bare host or a folder", "[url]") {
    CHECK(resolve_url("http://a", "g") == "http://a/g");
    CHECK(resolve_url("file:///x/y/", "../g") == "file:///x/g");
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
    CHECK(url_filename("https://host/a/t-1%2Bcpu.whl?x=/y#z/w") == "t-1+cpu.whl");
    CHECK(url_filename("https://host").empty());
}

TEST_CASE("a file URL names a local path", "[url]") {
    CHECK(file_url("/my wheels/#1") == "file:///my%20wheels/%231");
    CHECK(file_url_path("file:///my%20wheels/%231#sha256=0") == "/my wheels/#1");
    CHECK(file_url_path("file://localhost/x") == "/x");
    for (const char* url : {"file://data/wheels", "file:///a%00b", "https://host/x"}) {
        CHECK(error_of([&] { return file_url_path(url); }).code() == ErrorCode::invalid_input);
    }
}

} // namespace lockstep
