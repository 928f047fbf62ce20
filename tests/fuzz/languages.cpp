// Targets for texts of one line. Those that need several take one per line.

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "base/url.hpp"
#include "packages/conda/match_spec.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/requirement.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/torch_companions.hpp"
#include "platforms/torch_variant.hpp"
#include "tests/fuzz/targets.hpp"

#include <array>

namespace lockstep::fuzz {
namespace {

/// The first three lines; the last one stands in for those that are missing.
std::array<std::string_view, 3> lines_of(std::string_view input) {
    auto lines = split(input, '\n');
    lines.resize(3, std::string_view(lines.back()));
    return {lines[0], lines[1], lines[2]};
}

/// Gives the value that is read back from the normal form.
template <typename Value>
Value reread(const Value& value) {
    require_stable(value.str(), [](const std::string& text) { return Value::parse(text).str(); });
    return Value::parse(value.str());
}

template <typename Version>
void versions(std::string_view input) {
    const auto lines = lines_of(input);
    const auto a = Version::parse(lines[0]);
    require(reread(a) == a, "a version equals its normal form");
    const auto b = Version::parse(lines[1]);
    const auto c = Version::parse(lines[2]);
    require((a < b) == (b > a) && (a == b) == (b == a), "the order is antisymmetric");
    require(a > b || b > c || a <= c, "the order is transitive");
}

void specifier(std::string_view input) {
    const auto lines = lines_of(input);
    const auto set = pypi::SpecifierSet::parse(lines[0], pypi::Strictness::lenient);
    const auto again = reread(set);
    const auto version = pypi::Version::parse(lines[1]);
    require(again.contains(version) == set.contains(version), "the normal form means the same");
}

void requirement(std::string_view input) {
    const pypi::MarkerEnvironment host{.os_name = "posix", .python_version = "3.12"};
    const auto lenient = pypi::Requirement::parse(input, pypi::Strictness::lenient);
    require_stable(lenient.str(), [](const std::string& text) {
        return pypi::Requirement::parse(text, pypi::Strictness::lenient).str();
    });
    require(reread(lenient.marker).evaluate(host, "x") == lenient.marker.evaluate(host, "x"),
            "the normal form means the same");
    require(reread(pypi::Requirement::parse(input)).str() == lenient.str(),
            "leniency changes nothing that is valid");
}

void file_name(std::string_view input) {
    if (const auto version = pypi::sdist_version(input, "a-b")) {
        reread(*version);
        return;
    }
    const auto wheel = pypi::WheelName::parse(input);
    require(pypi::is_valid_name(wheel.name), "a wheel has a name");
    require(pypi::TagPriority(wheel.tags).rank(wheel.tag_sets) == 0U, "a wheel fits its own tags");
    reread(wheel.version);
}

void match_spec(std::string_view input) {
    const auto lines = lines_of(input);
    const auto spec = conda::MatchSpec::parse(lines[0]);
    const auto again = reread(spec);
    const conda::Record record{.name = spec.name,
                               .version = conda::Version::parse(lines[1]),
                               .build = std::string(lines[2].substr(0, 255)),
                               .subdir = "noarch"};
    require(again.matches(record) == spec.matches(record), "the normal form means the same");
}

void build_label(std::string_view input) {
    const std::string variant = BuildLabel::read(input).variant;
    require(is_same_variant(variant, variant), "a variant is the same as itself");
    if (const auto version = pypi::Version::try_parse("1+" + std::string(input))) {
        reread(unstated_torch("a", *version).value_or(pypi::Requirement{.name = "torch"}));
    }
}

void url(std::string_view input) {
    const auto lines = lines_of(input);
    require(percent_decode(percent_encode(input)) == input, "escapes round-trip");
    const std::string resolved = Url(lines[0]).resolve(lines[1]).reveal();
    require(!is_url(lines[0]) || is_url(resolved), "an absolute base gives an absolute URL");
    require_stable(without_credentials(resolved), without_credentials);
    Url(resolved).filename();
    Url(resolved).origin();
    Url(lines[2]).file_path();
}

void timestamp(std::string_view input) {
    const auto time = Timestamp::parse(input);
    require(reread(time) == time, "a time equals its normal form");
}

} // namespace

std::vector<Target> language_targets() {
    return {
        {"pypi-version",
         versions<pypi::Version>,
         {"v1!2.0rc1.post2.dev3+cu.1\n1.0-1\n1.0alpha", "1.0+a\n1+1\n1.preview_2"}},
        {"specifier", specifier, {">=1.0a1,<2.post1,!=1.5.*,~=1.2\n1.3+x", "===x >'3.6.*'\n1"}},
        {"requirement",
         requirement,
         {"A_b[x,y] (>=1,==2.*) ; python_version < '3.9' and ('x' == extra or os.name not in "
          "\"a\")",
          "a @ https://host/${A}.whl ; sys_platform != 'win32'"}},
        {"file-name", file_name, {"a_b-1.0+cpu-1x-py2.py3-none-any.whl", "A.b-1.0-1.tar.gz"}},
        {"conda-version", versions<conda::Version>, {"1!2.0a_1+x.1\n1.1dev1\n1.1post_", "1-2"}},
        {"match-spec",
         match_spec,
         {"c/noarch::a >=1.2,<2|(3.*,!=3.1) py*[build_number='>=1', fn=x]\n1.5\npy_0",
          "a=1.*.2=0 # note\n1", "a ~=1.2 ^(?:py|r)[0-9_]+\\d{1,2}$\n1.3\npy_10",
          "https://host/c/noarch/a-1-0.conda#0123456789abcdef0123456789abcdef\n1",
          R"(a[flags=[x,"y:*"],extras=z,when="(b>=1 or __unix) and c[build=\"d*\"]"]
1)",
          "a[version=\"^1.*$\",channel=/c/osx-64,subdir=noarch,url=u,build=b]\n1"}},
        {"build-label",
         build_label,
         {"pt210cu128", "cu12torch2.9.0andhigher", "torch250rocm6.2.4", "cuda11.8_py310"}},
        {"url", url, {"https://me:pw@host/a/b?q#f\n../c/./d%2B?x#y\nfile://localhost/a%20b"}},
        {"timestamp", timestamp, {"2026-01-21T16:22:05.123+01:00", "2024-02-29"}},
    };
}

} // namespace lockstep::fuzz
