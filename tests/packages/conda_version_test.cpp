#include "base/io/files.hpp"
#include "packages/conda/version_spec.hpp"
#include "tests/packages/ordering.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/shared_data.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

namespace lockstep::conda {

using Text = std::string;

TEST_CASE("published versions parse as conda parses them", "[conda]") {
    const auto path = shared_data("conda-versions/parsed_versions.txt");
    if (!path) {
        SKIP("shared/data is absent");
    }
    const Text listing = read_file(*path);
    std::size_t count = 0;
    for (const auto line : split(listing, '\n')) {
        if (!line.empty() && !line.starts_with('#')) {
            const auto version = Version::parse(line.substr(0, line.find('=')));
            REQUIRE(version.str() + "=" + version.components() == line);
            ++count;
        }
    }
    CHECK(count > 28000);
}

TEST_CASE("versions are ordered as CEP 33 says", "[conda]") {
    check_ladder<Version>({"0 0.0",
                           "0.4.1.rc 0.4.1.RC",
                           "0.4.1+local",
                           "0.4.1 0_4_1 0-4-1 0.4.1+0",
                           "0.4.1+1",
                           "0.5a1",
                           "0.5b3",
                           "0.5",
                           "0.960923",
                           "1.1dev1",
                           "1.1_",
                           "1.1a1",
                           "1.1.0dev1 1.1.dev1",
                           "1.1.a1",
                           "1.1.0rc1",
                           "1.1 1.1.0",
                           "1.1.0post1 1.1.post1",
                           "1.1post1",
                           "1.18446744073709551615",
                           "1.18446744073709551616",
                           "1.100000000000000000000",
                           "1996.07.12",
                           "1!0.4"});
    CHECK(Version() == Version::parse("0"));
}

TEST_CASE("random conda versions are totally ordered", "[conda]") {
    const std::vector<Text> part{"", ".0", ".1", "a", ".dev", "post", "_1"};
    check_total_order<Version>(
        seeded_texts({{"1", "1", "1!1"}, part, part, part, {"", "+0", "+a", "+1"}}, 80));
}

TEST_CASE("what conda refuses is no version", "[conda]") {
    for (const char* text :
         {"", "1..2", "1.", "!1", "a!1", "1!2!3", "1+", "+1", "1+a+b", "1-2_3", "1 2", "1/2"}) {
        CAPTURE(text);
        CHECK_FALSE(Version::try_parse(text));
        CHECK_THROWS_AS(Version::parse(text), Error);
    }
}

TEST_CASE("a version spec holds the versions that conda's does", "[conda]") {
    const auto [text, normal, inside, outside] = GENERATE(table<Text, Text, Text, Text>({
        {"*.*", "*", "0 1a", ""},
        {"1.7", "==1.7", "1.7.0", "1.7.1 1.7+x"},
        {"1.7*", "1.7.*", "1.7 1.7.1 1.7a 1.7+x", "1.70 1.6 1!1.7"},
        {"=1.0", "1.0.*", "1 1.0.5", "1.1"},
        {"1.1a*", "1.1a.*", "1.1a 1.1alpha", "1.1 1.1b"},
        {"1+cu.*", "1+cu.*", "1.0+cu12", "1.1+cu12 1"},
        {"!=1.7.*", "!=1.7.*", "1.8", "1.7.2"},
        {">= 1.2.* , <2.0a0", ">=1.2,<2.0a0", "1.2 1.9", "2.0a0 2.0rc1 2"},
        {"<2", "<2", "2a1", "2.0"},
        {"~=1.4.2", "~=1.4.2", "1.4.2 1.4.9", "1.4.1 1.5"},
        {"~=2026.08*", "~=2026.08", "2026.9", "2027"},
        {"1|>=2,<3", "==1|>=2,<3", "1 2.5", "1.5 3"},
        {"((1|2)),(>1)", "(==1|==2),>1", "2", "1 3"},
        {"1.*.3", "1.*.3", "1.22.3", "1.2.4"},
        {R"(^1\.(7|8)\.\d+$)", R"(^1\.(7|8)\.\d+$)", "1.8.10", "1.9.1 1.7"},
    }));
    const auto spec = VersionSpec::parse(text);
    CHECK(spec.str() == normal);
    CHECK(VersionSpec::parse(normal).str() == normal);
    for (const auto version : split_words(inside)) {
        CAPTURE(text, version);
        CHECK(spec.contains(Version::parse(version)));
    }
    for (const auto version : split_words(outside)) {
        CAPTURE(text, version);
        CHECK_FALSE(spec.contains(Version::parse(version)));
    }
}

} // namespace lockstep::conda
