#include "packages/pypi/metadata.hpp"
#include "packages/pypi/name.hpp"
#include "tests/packages/ordering.hpp"
#include "tests/support/errors.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace lockstep::pypi {
namespace {

using Catch::Matchers::ContainsSubstring;
using Text = std::string;

const MarkerEnvironment host{.implementation_name = "cpython",
                             .os_name = "posix",
                             .platform_machine = "x86_64",
                             .platform_python_implementation = "CPython",
                             .platform_release = "5.14.0-70.el9",
                             .python_full_version = "3.12.1",
                             .python_version = "3.12",
                             .sys_platform = "linux"};

} // namespace

TEST_CASE("names are normalised", "[pep508]") {
    CHECK(normalize_name("Type_.-Extras.x") == "type-extras-x");
    CHECK(is_valid_name("a"));
    for (const char* name : {"", "_a", "a.", "a b", "a/b"}) {
        CHECK_FALSE(is_valid_name(name));
    }
}

TEST_CASE("a requirement has one normal form", "[pep508]") {
    const auto [text, normal] = GENERATE(table<Text, Text>({
        {" Torch == 2.10.0 ", "torch==2.10.0"},
        {"a_b [ Y, x_1,y ] ( <2, >=1 )", "a-b[x-1,y]>=1,<2"},
        {"a[]()", "a"},
        {"a;os.name=='posix'and(('Dev_X'==extra))",
         R"(a; os_name == "posix" and "dev-x" == extra)"},
        {"a;(extra=='a' or extra=='b') and os_name not  in'\"'",
         R"(a; (extra == "a" or extra == "b") and os_name not in '"')"},
        {"a[x]@${WHEELS}/A.whl", "a[x] @ ${WHEELS}/A.whl"},
        {"a @ https://host/a;b.whl ;extra=='x'", R"(a @ https://host/a;b.whl ; extra == "x")"},
    }));
    CHECK(Requirement::parse(text).str() == normal);
    CHECK(Requirement::parse(normal).str() == normal);
}

TEST_CASE("a faulty requirement is explained", "[pep508]") {
    const auto [text, explanation] = GENERATE(table<Text, Text>({
        {"torch=2.10", "write `torch==2.10`"},
        {"torch 2.10", "write `torch==2.10`"},
        {"torch@2.10", "write `torch==2.10`"},
        {"torch=>2,<3", "write `torch>=2,<3`"},
        {"torch==", "expected a version after `torch==`, found nothing"},
        {"torch==latest", "leave the version out"},
        {"torch>=2.*", "write `>=2`"},
        {"torch>=2+cpu", "goes only with `==` and `!=`"},
        {"torch~=2", "at least two numbers"},
        {"torch>=1 <2", "separate conditions with commas"},
        {"torch numpy", "an entry of its own"},
        {"pip install torch", "give only the package: `torch`"},
        {"--pre", "an option"},
        {"conda-forge::numpy", "under `conda`"},
        {"https://me:secret@host/a.whl", "write `NAME @ https://host/a.whl`"},
        {"a @ https://me:secret@host/a b", "`%20`"},
        {"a @ https://host/a.whl; os_name=='x'", "a space before the `;`"},
        {"a[x", "expected a comma or `]`"},
        {"a; sys_platfrom=='linux'", "did you mean `sys_platform`?"},
        {"a; sys_platform==linux", "`'linux'`"},
        {"a; sys_platform='linux'", "write `==`"},
        {"a; os_name=='posix", "a closing quote"},
        {"a;" + Text(100000, '('), "nest more than 64 deep"},
        {"", "expected a package name"},
    }));
    const Text input = text;
    const Text message = full_text(error_of([&] { return Requirement::parse(input); }));
    CHECK_THAT(message, ContainsSubstring(explanation) && !ContainsSubstring("secret"));
    CHECK(message.size() < 600);
}

TEST_CASE("markers are evaluated as packaging does", "[pep508]") {
    const auto [text, holds] = GENERATE(table<Text, bool>({
        {"", true},
        {"python_version > '3.9'", true},
        {"'3.9' < python_version", true},
        {"python_version ~= '3.10'", true},
        {"python_full_version == '3.12.*'", true},
        {"python_full_version <= '3.12'", false},
        {"python_version in '3.11 3.12'", true},
        {"'x86' not in platform_machine", false},
        {"python_implementation == 'CPython'", true},
        {"sys_platform == 'Linux'", false},
        {"sys_platform > 'darwin'", false},
        {"platform_release >= '4'", false},
        {"extra == 'Dev_Tools'", true},
        {"extra != 'dev.tools'", false},
        {"'dev' in extras", false},
        {"os_name == 'posix' or os_name == 'nt' and extra == 'x'", true},
        {"(os_name == 'posix' or os_name == 'nt') and extra == 'x'", false},
    }));
    CAPTURE(text);
    CHECK(Marker::parse(text).evaluate(host, "dev-tools") == holds);
}

TEST_CASE("a marker tells what it reads", "[pep508]") {
    const auto marker = Marker::parse("extra == 'b' or 'A_a' == extra and sys.platform == 'c'");
    CHECK(marker.extras() == std::vector<Text>{"a-a", "b"});
    CHECK(marker.mentions("sys_platform"));
    CHECK_FALSE(marker.mentions("os_name"));
}

TEST_CASE("the normal form of a random marker means the same", "[pep508]") {
    const std::vector<Text> term{"os_name=='posix'", "os_name=='nt'",
                                 "(extra=='x' or os_name=='posix')",
                                 "(extra=='' and os_name=='nt')"};
    const std::vector<Text> joint{" and ", " or "};
    for (const Text& text :
         seeded_texts({term, joint, {"("}, term, joint, term, {")"}, joint, term}, 200)) {
        const auto marker = Marker::parse(text);
        const auto again = Marker::parse(marker.str());
        REQUIRE(again.str() == marker.str());
        REQUIRE(again.evaluate(host) == marker.evaluate(host));
    }
}

TEST_CASE("metadata is read up to its body", "[metadata]") {
    const auto metadata = Metadata::parse(
        "Metadata-Version: 2.4\r\nname: Type_Extras\r\nVersion: 1.0+A\r\nLicense: x\r\n \r\n"
        "\tName: other\r\nRequires-Python: >=3.6.*\r\nRequires-Dist: b (>=1<2) ;\r\n extra == "
        "'X'\r\n"
        "Provides-Extra: X\r\nProvides-Extra: a_b\r\nDynamic: Requires-Dist\r\n\r\nRequires-Dist: "
        "c");
    CHECK(metadata.name == "type-extras");
    CHECK(metadata.version.str() == "1.0+a");
    CHECK(metadata.requires_python.str() == ">=3.6");
    REQUIRE(metadata.requires_dist.size() == 1);
    CHECK(metadata.requires_dist[0].str() == R"(b>=1,<2; extra == "x")");
    CHECK(metadata.provides_extra == std::vector<Text>{"a-b", "x"});
    CHECK(metadata.dynamic == std::vector<Text>{"requires-dist"});
}

TEST_CASE("faulty metadata is the source's fault", "[metadata]") {
    const auto [text, cause] = GENERATE(table<Text, Text>({
        {"<html>", "no `Name`"},
        {"Name: a", "no `Version`"},
        {"Name: ../a\nVersion: 1", "not a package name"},
        {"Name: a\nVersion: one", "not a version"},
        {"Metadata-Version: 3.0\nName: a\nVersion: 1", "too new"},
        {"Name: a\nVersion: 1\nRequires-Dist: b c", "invalid requirement `b c`"},
    }));
    const Text input = text;
    const Error error = error_of([&] { return Metadata::parse(input); });
    CHECK(error.code() == ErrorCode::invalid_source);
    CHECK_THAT(full_text(error), ContainsSubstring(cause));
}

} // namespace lockstep::pypi
