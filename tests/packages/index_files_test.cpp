#include "packages/pypi/project_page.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "tests/support/errors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep::pypi {
namespace {

using Text = std::string;

constexpr std::string_view page = "https://index.example/simple/a/";
const Text file_hash(64, 'a');
const Text metadata_hash(64, 'b');

void check_full_entry(const IndexFile& file) {
    CHECK(file.filename == "a-1+cpu.whl");
    CHECK(file.url.reveal() == "https://index.example/f/a-1%2Bcpu.whl");
    CHECK(file.sha256 == Sha256::parse(file_hash));
    CHECK(file.size == 7U);
    CHECK(file.upload_time == Timestamp::parse("2026-01-21T16:22:05Z"));
    CHECK(file.requires_python == ">=3.9,<4");
    CHECK(file.yanked == "broken \u00e9");
    CHECK(file.has_metadata);
    CHECK(file.metadata_sha256 == Sha256::parse(metadata_hash));
}

void check_bare_entry(const IndexFile& file) {
    CHECK_FALSE((file.sha256 || file.size || file.upload_time || file.metadata_sha256));
    CHECK(file.has_metadata);
    CHECK(file.yanked == "");
}

} // namespace

TEST_CASE("a wheel's name gives its version, build and tags", "[wheel]") {
    const auto wheel = WheelName::parse("Fast_Attn-1.0+cu1abiTRUE-2x-py2.py3-none-A.b.whl");
    CHECK(wheel.name == "fast-attn");
    CHECK(wheel.version.str() == "1.0+cu1abitrue");
    CHECK(wheel.build == WheelName::BuildTag{2, "x"});
    CHECK(wheel.tags == std::vector<Text>{"py2-none-a", "py2-none-b", "py3-none-a", "py3-none-b"});
    CHECK(TagPriority({"cp3-none-a", "py3-none-b", "py2-none-a"}).rank(wheel.tag_sets) == 1U);
    CHECK_FALSE(TagPriority({"py3-none-any"}).rank(wheel.tag_sets));
}

TEST_CASE("a malformed wheel name is refused", "[wheel]") {
    for (const char* name :
         {"a-1-py3-none-any.zip", "a-1-py3-none.whl", "a-x-py3-none-any.whl",
          "a-1-x-py3-none-any.whl", "a-1-py3--any.whl", "a-1-py3-none-any (1).whl",
          "../a-1-py3-none-any.whl", "a-1-99999999999999999999-py3-none-any.whl"}) {
        CAPTURE(name);
        CHECK_FALSE(WheelName::try_parse(name));
        CHECK_THROWS_AS(WheelName::parse(name), Error);
    }
}

TEST_CASE("a source archive's version follows the project's name", "[wheel]") {
    CHECK(sdist_version("My.Lib-1.0-1.tar.gz", "my-lib")->str() == "1.0.post1");
    CHECK(sdist_version("my-lib-2.zip", "my-lib")->str() == "2");
    CHECK_FALSE(sdist_version("my-lib-2.zip", "my"));
    CHECK_FALSE(sdist_version("my-2.exe", "my"));
}

TEST_CASE("an HTML page gives every field", "[page]") {
    const auto files = parse_html_page(
        "<a href='../../f/a-1%2Bcpu.whl#egg=a&amp;sha256=" + file_hash +
            "' data-size=7 data-upload-time=\"2026-01-21T16:22:05.1Z\" DATA-REQUIRES-PYTHON = "
            "'>=3.9,&lt;4' data-yanked='broken &#xe9;' data-dist-info-metadata=true "
            "data-core-metadata=sha256=" +
            metadata_hash +
            ">other</a><a href=b.whl#sha256=zz data-yanked data-size=-1 data-upload-time=soon "
            "data-dist-info-metadata=true>",
        page);
    REQUIRE(files.size() == 2);
    check_full_entry(files[0]);
    check_bare_entry(files[1]);
}

TEST_CASE("an HTML page is read as a browser reads it", "[page]") {
    const auto [html, address] = GENERATE(table<Text, Text>({
        {"<A\nHREF=\" /x \"/>", "https://index.example/x"},
        {"1 < 2 <!-- <a href=/no> --><abbr href=/no><a href=/x>", "https://index.example/x"},
        {"<script>'<a href=/no></b>'</SCRIPT><a href=/x><a href=/cut", "https://index.example/x"},
        {"<a href=x><base href=//cdn.example/d/><base href=/no/>", "https://cdn.example/d/x"},
        {"<a href='/a b&#43;?k=1&v=2&no;'>", "https://index.example/a%20b+?k=1&v=2&no;"},
        {"<a><a href=../><a href='?C=N'><a href=mailto:me><a href=file:///etc/x>", ""},
        {"<a href=/..%2Fx><a href=/%2e%2e><a href=/a%5Cb><a href=/a%1B>", ""},
    }));
    Text found;
    for (const IndexFile& file : parse_html_page(html, page)) {
        found += file.url.reveal();
    }
    CHECK(found == address);
}

TEST_CASE("a local page may name local files", "[page]") {
    CHECK(parse_html_page("<a href=x.whl>", "file:///d/index.html").at(0).url.reveal() ==
          "file:///d/x.whl");
}

TEST_CASE("a JSON page gives every field", "[page]") {
    const auto files = parse_json_page(
        R"({"meta": {"api-version": "1.9"}, "files": [{"filename": "a-1+cpu.whl", "size": 7,
            "url": "../../f/a-1%2Bcpu.whl", "requires-python": ">=3.9,<4", "yanked": "broken \u00e9",
            "upload-time": "2026-01-21T16:22:05.123456Z", "hashes": {"sha256": ")" +
            file_hash + R"("}, "core-metadata": {"sha256": ")" + metadata_hash + R"("}},
           {"filename": "b", "url": "b", "hashes": {"md5": "0"}, "yanked": true, "size": null,
            "dist-info-metadata": true},
           {"filename": "c", "url": "c", "yanked": false, "core-metadata": false},
           {"filename": "../d", "url": "d"}, {"filename": "e"}, 5]})",
        page);
    REQUIRE(files.size() == 3);
    check_full_entry(files[0]);
    check_bare_entry(files[1]);
    CHECK_FALSE((files[2].yanked || files[2].has_metadata));
}

TEST_CASE("a page of another format is the source's fault", "[page]") {
    for (const char* json : {"", "<html>", "[]", R"({"files": [)",
                             R"({"meta": {"api-version": "2.0"}, "files": []})"}) {
        CHECK(error_of([&] { return parse_json_page(json, page); }).code() ==
              ErrorCode::invalid_source);
    }
    CHECK_THROWS_AS(parse_html_page("<meta name=pypi:repository-version content=2.0>", page),
                    Error);
}

} // namespace lockstep::pypi
