#include "base/error.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

using namespace lockstep;
using namespace std::string_literals;

TEST_CASE("text reads the same however it was saved", "[text]") {
    const std::string bytes = GENERATE("a\n\xC3\xA9\xF0\x9F\x98\x80"s,
                                       "\xEF\xBB\xBF"
                                       "a\r\n\xC3\xA9\xF0\x9F\x98\x80"s,
                                       "a\r\xC3\xA9\xF0\x9F\x98\x80"s,
                                       "\xFF\xFE"
                                       "a\0\r\0\n\0\xE9\0\x3D\xD8\0\xDE"s,
                                       "\xFE\xFF\0a\0\n\0\xE9\xD8\x3D\xDE\0"s);
    CHECK(decode_text(bytes, "file") == "a\n\xC3\xA9\xF0\x9F\x98\x80");
}

TEST_CASE("bytes that are no text are refused with their line", "[text]") {
    const auto [bytes, line] = GENERATE(table<std::string, unsigned>({
        {"a\ncaf\xE9\n", 2},
        {"a\0\n\0"s, 1},
        {"\xFF\xFE\n\0\x3D\xD8\n\0"s, 2},
        {"\xFE\xFF\0\n\0"s, 2},
    }));
    try {
        decode_text(bytes, "file");
        FAIL("the bytes were accepted");
    } catch (const Error& error) {
        CHECK(error.place() == Place{"file", line});
    }
}

TEST_CASE("printable text cannot drive a terminal", "[text]") {
    const auto [text, shown] = GENERATE(table<std::string, std::string>({
        {"caf\xC3\xA9\n", "caf\xC3\xA9\n"},
        {"\x1B[2J\r", "\\x1b[2J\\x0d"},
        {"\xC2\x9B", "\\xc2\\x9b"},
        {"\u00A0\u2029\u202F", "\u00A0\u2029\u202F"},
        {"\xE2\x80" + "\xAE"s, "\\xe2\\x80\\xae"},
        {"\xE2\x82", "\\xe2\\x82"},
        {"\xE0\x80\x9B", "\\xe0\\x80\\x9b"},
    }));
    CHECK(printable(text) == shown);
}

TEST_CASE("a glob matches whole texts", "[text]") {
    const auto [pattern, text, matches] = GENERATE(table<std::string, std::string, bool>({
        {"*", "", true},
        {"cpu*", "cpu_mkl", true},
        {"*_cp312", "8_cp312t", false},
        {"a*b*c", "abbc", true},
        {"ab*ba", "aba", false},
        {"mkl", "mkl2", false},
    }));
    CAPTURE(pattern, text);
    CHECK(glob_matches(pattern, text) == matches);
}

TEST_CASE("only a close word is suggested", "[text]") {
    const std::vector<std::string> words{"channels", "find-links", "pypi", "lock"};
    CHECK(nearest("chanels", words) == "channels");
    CHECK(nearest("Find_Links", words) == "find-links");
    CHECK(nearest("lcok", words) == "lock");
    CHECK_FALSE(nearest("cuda", words));
}

TEST_CASE("sizes keep three digits", "[text]") {
    CHECK(format_size(999) == "999 B");
    CHECK(format_size(999'600) == "1.0 MB");
    CHECK(format_size(915'711'952) == "916 MB");
    CHECK(format_size(4'120'000'000) == "4.1 GB");
}
