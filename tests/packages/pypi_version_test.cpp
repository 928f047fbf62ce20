#include "packages/pypi/specifier.hpp"
#include "tests/packages/ordering.hpp"
#include "tests/support/errors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace lockstep::pypi {

using Catch::Matchers::ContainsSubstring;
using Text = std::string;

TEST_CASE("a version has one normal form", "[pep440]") {
    const auto [text, normal] = GENERATE(table<Text, Text>({
        {" v01.020\n", "1.20"},
        {"0!1.0", "1.0"},
        {"2!1.0ALPHA", "2!1.0a0"},
        {"1.0-preview_2", "1.0rc2"},
        {"1.0c1-3", "1.0rc1.post3"},
        {"1.0rev.dev", "1.0.post0.dev0"},
        {"1.0+Ubuntu-007_x", "1.0+ubuntu.7.x"},
        {"18446744073709551615", "18446744073709551615"},
    }));
    CHECK(Version::parse(text).str() == normal);
}

TEST_CASE("what PEP 440 does not allow is no version", "[pep440]") {
    for (const char* text : {"", "v", "1.", ".1", "1..2", "1!", "1.0+", "1+a+b", "1+a..b", "1 2",
                             "1.0-", "1.0.dev1a1", "1.*", "2013z"}) {
        CAPTURE(text);
        CHECK_FALSE(Version::try_parse(text));
    }
    CHECK_THAT(full_text(error_of([] { return Version::parse("1.0.x"); })),
               ContainsSubstring("after `1.0`, found `.x`"));
    CHECK_THAT(full_text(error_of([] { return Version::parse("1.18446744073709551616"); })),
               ContainsSubstring("64 bits"));
    CHECK(Version::try_parse_lenient("2.6.3+gc3.4.0+253429")->str() == "2.6.3+gc3.4.0.253429");
}

TEST_CASE("versions are ordered as PEP 440 says", "[pep440]") {
    check_ladder<Version>({"0.dev0",
                           "0 0.0",
                           "1.dev1",
                           "1a1.dev1",
                           "1a1",
                           "1a1.post1.dev1",
                           "1a1.post1",
                           "1a10",
                           "1b1",
                           "1rc1 1c1",
                           "1 1.0.0",
                           "1+a",
                           "1+a.b",
                           "1+a.1",
                           "1+b",
                           "1+0",
                           "1+9 1+09",
                           "1+10",
                           "1+99999999999999999999999",
                           "1.post0.dev0",
                           "1.post0",
                           "1.0.1",
                           "1.9",
                           "1.10",
                           "1!0"});
    CHECK(Version() == Version::parse("0"));
}

TEST_CASE("short versions and long or large ones share one order", "[pep440]") {
    check_ladder<Version>({"1.2.3.4 1.2.3.4.0 v1.2.3.4 01.2.3.04",
                           "1.2.3.4.1",
                           "1.2.3.65534",
                           "1.2.3.65535",
                           "1.2.3.65536",
                           "1.2.4rc1",
                           "1.2.4",
                           "1.65534.9",
                           "1.65535",
                           "1.65535.1",
                           "1.70000.9",
                           "1.80000",
                           "2",
                           "65534.65534",
                           "65535",
                           "20240101",
                           "18446744073709551615",
                           "1!0",
                           "1!1",
                           "2!0"});
    for (const Text text : {"0", "1.0.0", "65534.0.65534.7", "65535.1", "1.2.3.4.5"}) {
        CHECK(Version::parse(text).str() == text);
    }
    for (const Text text : {".1", "1.", "1..2", "1.2.3.4."}) {
        CHECK_FALSE(Version::try_parse(text));
    }
}

TEST_CASE("random versions are totally ordered", "[pep440]") {
    check_total_order<Version>(seeded_texts({{"", "", "1!"},
                                             {"1", "1.0", "1.0.1"},
                                             {"", "a1", "rc0"},
                                             {"", ".post0", "-1"},
                                             {"", ".dev0", "dev1"},
                                             {"", "+a", "+1", "+a.1"}},
                                            80));
}

TEST_CASE("a specifier holds the versions that PEP 440 says", "[pep440]") {
    const auto [text, inside, outside] = GENERATE(table<Text, Text, Text>({
        {"", "0.dev0 1+cpu", ""},
        {"==2.0", "2 2.0.0 2.0+cpu", "2.0.post0 2.0rc1 2.0.1"},
        {"==2.0+cu1", "2.0+CU1", "2.0 2.0+cpu"},
        {"!=2.0", "2.0.post0", "2.0+cpu"},
        {"==1.0.*", "1 1.0.7 1.0a1 1.0.post1+x", "1.1.dev0 1!1.0"},
        {"!=1.*", "0.9 2.dev0", "1.5 1a1"},
        {"~=1.4.2", "1.4.2 1.4.9+x", "1.4.1 1.5.dev0"},
        {"~=2.2.post3", "2.2.post3 2.9", "2.2 3"},
        {">1.2", "1.2.1.dev0 1.3+x", "1.2 1.2+x 1.2.post1 1.2.post1+x"},
        {">1.2.post0", "1.2.post1.dev0", "1.2.post0+x"},
        {">1a1", "1a2 1 1.post1 1+x", "1a1.post1 1a1+x"},
        {">1.dev0", "1.dev1 1.post0", "1.dev0+x"},
        {"<2", "1.9 1.9rc1", "2.dev0 2a1 2rc1.post1 2+x"},
        {"<2a2", "2a1 2a2.dev0", "2a2"},
        {"<1.post1", "1a1 1a1.post1 1 1.post0", "1.post1.dev0"},
        {"<0.dev0", "", "0.dev0"},
        {"<=1", "1+x", "1.post0"},
        {">=1, <2, !=1.5,", "1+x 1.6", "1rc1 1.5 2"},
        {"===1.0", "1.0", "1 1.0+x"},
        {"===custom", "", "0"},
    }));
    const auto set = SpecifierSet::parse(text);
    for (const auto version : split_words(inside)) {
        CAPTURE(text, version);
        CHECK(set.contains(Version::parse(version)));
    }
    for (const auto version : split_words(outside)) {
        CAPTURE(text, version);
        CHECK_FALSE(set.contains(Version::parse(version)));
    }
}

TEST_CASE("slips are mended in metadata and refused from users", "[pep440]") {
    const auto [slip, mended] = GENERATE(table<Text, Text>({
        {">=3.6.*", ">=3.6"},
        {">=7.2<8", ">=7.2,<8"},
        {">=3.6 !=3.7*", ">=3.6,!=3.7.*"},
        {">='2.7',,", ">=2.7"},
        {">=1.9.", ">=1.9"},
        {"==1.x", "==1.*"},
        {"!=~5.0", "!=5.0.*"},
        {">=1.0+cpu", ">=1.0"},
        {"~=3", "==3.*"},
        {"=>1", ">=1"},
        {">dev", ">0.dev0"},
    }));
    const Text text = slip;
    CHECK(SpecifierSet::parse(text, Strictness::lenient).str() == mended);
    CHECK_THROWS_AS(SpecifierSet::parse(text), Error);
}

TEST_CASE("a specifier set knows its pins and pre-releases", "[pep440]") {
    CHECK(SpecifierSet::parse("<2 , >=1,<2").str() == ">=1,<2");
    CHECK(SpecifierSet::parse(">0,==1").is_pin());
    CHECK(SpecifierSet::parse("===x").is_pin());
    CHECK_FALSE(SpecifierSet::parse("==1.*").is_pin());
    CHECK(SpecifierSet::parse("<2.dev1").names_prerelease());
    CHECK_FALSE(SpecifierSet::parse("!=2a1,>1.post1").names_prerelease());
}

} // namespace lockstep::pypi
