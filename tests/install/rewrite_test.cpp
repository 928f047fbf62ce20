#include "base/text.hpp"
#include "install/plan/rewrite.hpp"
#include "install/plan/shebang.hpp"

#include <catch2/catch_test_macros.hpp>
#include <random>
#include <string>

namespace lockstep {
namespace {

using Use = StoredFile::Use;

constexpr const char* placeholder = "/aa/aab";

std::string rewritten(Use use, std::string_view text, std::size_t piece) {
    std::string result;
    MemoryStream stream(text, piece);
    rewrite_prefix(
        use, placeholder, "/p", "", [&](const ByteSink& sink) { copy_bytes(stream, sink); },
        [&](std::string_view out) { result += out; });
    return result;
}

std::string padded_string_by_string(std::string_view text) {
    std::vector<std::string> strings;
    for (const std::string_view original : split(text, '\0')) {
        strings.push_back(replace_all(original, placeholder, "/p"));
        strings.back().resize(original.size(), '\0');
    }
    return join(strings, std::string(1, '\0'));
}

} // namespace

TEST_CASE("prefix replacement does not depend on how the file is cut", "[rewrite]") {
    const std::string words[] = {placeholder, "/aa", "/aa/aa", "b", std::string(1, '\0'), "\n"};
    std::mt19937 random(1);
    for (const std::size_t piece : {1U, 2U, 6U, 7U, 8U, 100U, 16384U, 100000U}) {
        std::string text;
        while (text.size() < 20000) {
            text += words[random() % std::size(words)];
        }
        CAPTURE(piece);
        CHECK((rewritten(Use::text_prefix, text, piece) == replace_all(text, placeholder, "/p")));
        CHECK((rewritten(Use::binary_prefix, text, piece) == padded_string_by_string(text)));
    }
}

TEST_CASE("only a first line that names the prefix is rewritten", "[rewrite]") {
    CHECK(rewritten(Use::text_prefix, "#! /aa/aab/bin/perl -I/aa/aab\r\nx", 3) ==
          "#!/p/bin/perl -I/p\nx");
    CHECK(rewritten(Use::text_prefix, "#! /bin/sh \n/aa/aab", 3) == "#! /bin/sh \n/p");
    CHECK(rewritten(Use::text_prefix, "", 3).empty());
}

TEST_CASE("a script's first line fits every kernel", "[rewrite]") {
    const std::string fits = std::string(118, '/') + "/python";
    CHECK(script_header(fits) == "#!" + fits + "\n");
    CHECK(script_header('/' + fits).starts_with("#!/bin/sh\n"));
    CHECK(script_header(fits, "-E").starts_with("#!/bin/sh\n"));
    CHECK(script_header("/a b/node") == "#!/usr/bin/env node\n");
}

} // namespace lockstep
