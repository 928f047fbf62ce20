// Each export of one small section.
#include "base/text.hpp"
#include "interop/export/export.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace lockstep::interop {
namespace {

using Text = std::string;

const Text digest(64, 'a');

LockedPackage conda_package(const Text& name, const std::vector<Text>& depends) {
    return {.name = PackageName::of_conda(name),
            .version = {Ecosystem::conda, "1"},
            .source = SourceName("c"),
            .details = LockedConda{.file = {name + "-1-0.conda", Sha256::parse(digest), 7},
                                   .build = "0",
                                   .depends = spelt_as<conda::MatchSpec>(depends)}};
}

/// A wheel, and two conda packages of which the first needs the second.
LockedTarget mixed_section() {
    const LockedPackage wheel{
        .name = PackageName::of_project("app"),
        .version = {Ecosystem::pypi, "2"},
        .source = SourceName("lab"),
        .details = LockedWheel{{"app-2-py3-none-any.whl", Sha256::parse(digest), 7}}};
    return {.spec = {.name = "cpu"},
            .python = pypi::Version::parse("3.12.1"),
            .packages = {wheel, conda_package("python", {"zlib >=1"}), conda_package("zlib", {})}};
}

Export exported(const Text& format) {
    const LockedTarget section = mixed_section();
    ExportedTarget target{.section = &section, .channels = {{"c", "c"}}};
    for (const LockedPackage& package : section.packages) {
        target.packages.push_back({&package,
                                   {"https://host/" + package.file()->name},
                                   package.is_conda() ? "" : "https://host/simple"});
    }
    const ExportOptions options{.name = "p", .lock_path = "lockstep.lock"};
    return format == "pylock"         ? write_pylock(target)
           : format == "requirements" ? write_requirements(target, options)
           : format == "explicit"     ? write_explicit_list(target)
           : format == "environment"  ? write_environment(target, options)
                                      : write_conda_lock({target}, options);
}

TEST_CASE("an export ends with the packages that its format can hold", "[export]") {
    const auto [format, ending] = GENERATE(table<Text, Text>({
        {"pylock", R"([[packages.wheels]]
name = "app-2-py3-none-any.whl"
url = "https://host/app-2-py3-none-any.whl"
size = 7
hashes = { sha256 = "SHA" }
)"},
        {"requirements", "--index-url https://host/simple\napp==2 \\\n    --hash=sha256:SHA\n"},
        {"explicit", R"(@EXPLICIT
https://host/zlib-1-0.conda#SHA
https://host/python-1-0.conda#SHA
)"},
        {"environment", R"(dependencies:
  - python=1=0
  - zlib=1=0
  - pip
  - pip:
      - "--index-url https://host/simple"
      - "app==2 --hash=sha256:SHA"
)"},
        {"conda-lock", R"(- name: app
  version: "2"
  manager: pip
  platform: linux-64
  dependencies: {}
  url: https://host/app-2-py3-none-any.whl
  hash:
    sha256: "SHA"
  category: main
  optional: false
)"},
    }));
    CAPTURE(format);
    CHECK_THAT(exported(format).text,
               Catch::Matchers::EndsWith(replace_all(ending, "SHA", digest)));
}

TEST_CASE("an export names the packages that it leaves out", "[export]") {
    const auto [format, held, left_out] = GENERATE(table<Text, std::size_t, Text>({
        {"pylock", 1, "python zlib"},
        {"requirements", 1, "python zlib"},
        {"explicit", 2, "app"},
        {"environment", 3, ""},
        {"conda-lock", 3, ""},
    }));
    CAPTURE(format);
    const Export result = exported(format);
    CHECK(result.packages == held);
    CHECK(join(result.warnings.at(0).left_out, " ") == left_out);
}

} // namespace
} // namespace lockstep::interop
