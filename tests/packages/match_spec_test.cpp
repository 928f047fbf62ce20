#include "packages/conda/match_spec.hpp"

#include "base/text.hpp"
#include "packages/conda/condition.hpp"
#include "tests/packages/ordering.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/shared_data.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <yaml-cpp/yaml.h>

namespace lockstep::conda {
namespace {

using Catch::Matchers::ContainsSubstring;
using Text = std::string;

/// Rattler keeps only the address of a file, and makes every channel an address.
void check_against_rattler(const Text& text, const YAML::Node& expected) {
    CAPTURE(text);
    if (expected["error"]) {
        CHECK_THROWS_AS(MatchSpec::parse(text), Error);
        return;
    }
    const auto spec = MatchSpec::parse(text);
    CHECK(spec.name == expected["name"].as<Text>(spec.name));
    CHECK(spec.url == expected["url"].as<Text>(""));
    if (spec.url.empty()) {
        CHECK(spec.version.str() == expected["version"].as<Text>("*"));
        CHECK(spec.build == expected["build"].as<Text>(""));
        CHECK(spec.build_number == expected["build_number"].as<Text>(""));
        CHECK(spec.subdir == expected["subdir"].as<Text>(""));
        const auto channel = expected["channel"];
        const char* form = spec.channel.starts_with("https:") ? "base_url" : "name";
        CHECK(spec.channel == (channel ? channel[form].as<Text>() : ""));
    }
}

} // namespace

TEST_CASE("match specs parse as rattler's lenient parser reads them", "[conda]") {
    const auto folder = shared_data("conda-versions/matchspec");
    if (!folder) {
        SKIP("shared/data is absent");
    }
    for (const Text kind : {"", "nameless_"}) {
        const auto documents =
            YAML::LoadAllFromFile(*folder / ("test_" + kind + "from_string_Lenient.yaml"));
        REQUIRE(documents.back().size() > 20);
        for (const auto& entry : documents.back()) {
            const bool needs_name = !kind.empty() && !entry.second["url"];
            check_against_rattler((needs_name ? "a " : "") + entry.first.as<Text>(), entry.second);
        }
    }
}

TEST_CASE("a match spec has one normal form", "[conda]") {
    const Text md5(32, 'a');
    const auto [text, normal] = GENERATE_COPY(table<Text, Text>({
        {"PyTorch=2.10.0=cpu*", "pytorch ==2.10.0 cpu*"},
        {"python=3.12 # pinned", "python 3.12.*"},
        {"a  >= 1 , <2   b_0", "a >=1,<2 b_0"},
        {"a<1", "a <1"},
        {"a!=1", "a !=1"},
        {"a ==1=b", "a ==1 b"},
        {"a 1.7*", "a 1.7.*"},
        {"__cuda * *", "__cuda"},
        {"lab/label/dev/noarch::a_b", "lab/label/dev/noarch::a_b"},
        {"*/linux-64::a", R"(a[subdir="linux-64"])"},
        {"a 1[version='>=2,<3' build=x, build_number=3]", R"(a >=2,<3 x[build_number="==3"])"},
        {"a[build='^py[0-9]+$']", "a * ^py[0-9]+$"},
        {"a[channel='/my channel/noarch']", R"(a[channel="/my channel/noarch"])"},
        {"a[version=2,build_number=0,when=__unix]", R"(a ==2[build_number="==0",when="__unix"])"},
        {R"(a[extras=" gui "])", R"(a[extras=["gui"]])"},
        {"a[extras=[x.y, 'b',b,], flags=[]]", R"(a[extras=["b","x.y"]])"},
        {R"(a[flags=["cuda", "blas:*"]])", R"(a[flags=["blas:*","cuda"]])"},
        {R"(a[when='b[version=">=1"]'])", R"(a[when="b[version=\">=1\"]"])"},
        {R"(a[when="b[build='^\d$']"])", R"(a[when="b[build='^\\d$']"])"},
        {"https://host/c/noarch/a-b-1-0.conda#" + md5,
         "https://host/c/noarch/a-b-1-0.conda#" + md5},
    }));
    CHECK(MatchSpec::parse(text).str() == normal);
    CHECK(MatchSpec::parse(normal).str() == normal);
}

TEST_CASE("random match specs round-trip", "[conda]") {
    for (const Text& text : seeded_texts({{"", "c::", "https://host:8/c/osx-64::"},
                                          {"a", "_b.c"},
                                          {"=", " ", "==", " >= ", "!="},
                                          {"1", "1.2.*", "1!2a"},
                                          {"", ",<3", " | (4,5)"},
                                          {"", " x*", "=0"},
                                          {"", "[subdir=noarch]", "[build_number='<2']"}},
                                         300)) {
        const Text normal = MatchSpec::parse(text).str();
        REQUIRE(MatchSpec::parse(normal).str() == normal);
    }
}

TEST_CASE("a match spec tests a record's fields", "[conda]") {
    const Record record{.name = "a_b",
                        .version = Version::parse("2.10.0"),
                        .build = "cpu_py312_4",
                        .build_number = 4,
                        .subdir = "linux-64",
                        .filename = "a_b-2.10.0-cpu_py312_4.conda",
                        .flags = {"blas:mkl", "release"}};
    const auto [text, matches] = GENERATE(table<Text, bool>({
        {"other::a_b=2", true},
        {"a-b", false},
        {"a_b=2=cpu*", false},
        {"a_b 2.10 *py312*", true},
        {"a_b * cpu", false},
        {R"(a_b * ^(?:cpu|cuda)_py\d{3}_[\d\-]$)", true},
        {"a_b * ^cpu|py312_4$", false},
        {R"(a_b * ^(?=c)([a-z]+_)+\w+$)", true},
        {"a_b[build_number='>=4']", true},
        {"a_b[build_number='>4']", false},
        {"a_b[build_number='<5']", true},
        {"a_b[build_number='!=4']", false},
        {"a_b[flags=[release,'blas:*']]", true},
        {"a_b[flags=[release,cuda]]", false},
        {"a_b[flags=blas]", false},
        {"a_b[extras=none,when=__win]", true},
        {"c/noarch::a_b", false},
        {"/c/linux-64/a_b-2.10.0-cpu_py312_4.conda", true},
        {"/c/linux-64/a_b-2.10.0-cpu_py312_4.tar.bz2", false},
        {"a_b[sha256=" + Text(64, '1') + "]", false},
    }));
    CAPTURE(text);
    CHECK(MatchSpec::parse(text).matches(record) == matches);
}

TEST_CASE("a condition is read as Python would read it", "[conda]") {
    const std::vector<Record> installed{{.name = "python", .version = Version::parse("3.12.1")},
                                        {.name = "orca", .build = "x_or_y"},
                                        {.name = "__unix"}};
    const auto [text, holds] = GENERATE(table<Text, bool>({
        {"__unix", true},
        {"__win", false},
        {"python>=3.10 and python<3.12", false},
        {"python >=3.10 and orca", true},
        {"__unix or __win and android", true},
        {"(__unix or __win) and android", false},
        {"(__win or orca)and(python=3.12 or android)", true},
        {R"(__win or python[version="(<3|>3.12), <4"] and orca[build='*or*'])", true},
    }));
    CAPTURE(text);
    CHECK(Condition::parse(text).holds_among(installed) == holds);
}

TEST_CASE("a faulty match spec is explained", "[conda]") {
    const auto [text, explanation] = GENERATE(table<Text, Text>({
        {"", "expected a package name"},
        {"a>=", "expected a version after `a>=`, found nothing"},
        {"a=>1", "with the `=` last"},
        {"a >=1 <2", "separate conditions with commas"},
        {"a 1 b c", "after `a 1 b`, found `c`"},
        {"a 1..2", "`1..2` is not a version"},
        {"a ^1.2", "as in `>=1.2,<2`"},
        {"a ~=1", "at least two numbers"},
        {"conda-forge:a", "`conda-forge::numpy`"},
        {"a[gpu]", "`ray[extras=serve]`"},
        {"a[extras=GUI]", "`GUI` is not the name of an extra"},
        {"a[extras='b,c']", "`[extras=[gui,test]]`"},
        {"a[extras=[b c]]", "expected `,` or `]`"},
        {"a[flags=b:c:d]", "`b:c:d` is not a flag"},
        {"a[when='b or']", "expected a spec"},
        {"a[when='(b']", "expected `)`"},
        {"a[when='b) or c']", "expected `and`, `or` or the end"},
        {"a[when='b[when=c]']", "cannot have a `when` of its own"},
        {"a[when='" + Text(100000, '(') + "']", "nest more than 64 deep"},
        {"a[when='" + join(std::vector<Text>(40, "(b or c)"), " and ") + "']", "too many"},
        {"a[version=>=1,<2]", "in quotes"},
        {"a[colour=red]", "`colour` is not a field"},
        {"a[build_number=99999999999999999999]", "not a build number"},
        {"a[md5=1]", "32 hexadecimal digits"},
        {"a * ^(a$", "is malformed"},
        {"https://host/a.conda", "`name-version-build.conda`"},
        {"a " + Text(100000, '('), "nest more than 64 deep"},
    }));
    const Text input = text;
    CHECK_THAT(full_text(error_of([&] { return MatchSpec::parse(input); })),
               ContainsSubstring(explanation));
}

} // namespace lockstep::conda
