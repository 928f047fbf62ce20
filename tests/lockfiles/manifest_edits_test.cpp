#include "base/text.hpp"
#include "lockfiles/manifest/edits.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/manifest/request_edits.hpp"
#include "tests/lockfiles/failure.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace lockstep;
using Catch::Matchers::ContainsSubstring;
using testing::failure_of;

namespace {

using Text = std::string;

/// The tables below write ' for ".
Text toml(const Text& text) {
    return replace_all(text, "'", "\"");
}

Text with_target(const Text& shared) {
    return toml(shared + "\n[targets.t]\nplatform = 'linux-64'\n");
}

} // namespace

TEST_CASE("a request is added in the layout of its list", "[edits]") {
    const auto [before, after] = GENERATE(table<Text, Text>({
        {"pypi = []", "pypi = ['x>1']"},
        {"pypi = ['a']  # é", "pypi = ['a', 'x>1']  # é"},
        {"pypi = [ 'a', ]", "pypi = [ 'a', 'x>1', ]"},
        {"pypi = 'a'", "pypi = ['a', 'x>1']"},
        {"pypi = [\n]", "pypi = [\n    'x>1',\n]"},
        {"pypi = [\n  'a', # one\n  # two\n]", "pypi = [\n  'a', # one\n  # two\n  'x>1',\n]"},
        {"pypi = [\n\t'a' # one, ]\n]", "pypi = [\n\t'a', # one, ]\n\t'x>1'\n]"},
        {"pypi = ['X==1', 'a'] # c", "pypi = ['x>1', 'a'] # c"},
        {"pypi = ['a @ file:///é.whl', 'x']", "pypi = ['a @ file:///é.whl', 'x>1']"},
        {"python = 3.10 # c\n\n# d", "python = 3.10 # c\npypi = ['x>1']\n\n# d"},
        {"[sources]\na = 'b'", "pypi = ['x>1']\n\n[sources]\na = 'b'"},
    }));
    CHECK(add_requests(with_target(before), "m", "", Ecosystem::pypi, {"x>1"}) ==
          with_target(after));
}

TEST_CASE("a request is added to a target however that is written", "[edits]") {
    const auto [before, after] = GENERATE(table<Text, Text>({
        {"[targets.t]\ncuda = 12 # c\n\n[targets.u]",
         "[targets.t]\ncuda = 12 # c\nconda = ['x']\n\n[targets.u]"},
        {"[targets.t] # c\n[targets.u]", "[targets.t] # c\nconda = ['x']\n[targets.u]"},
        {"[targets]\nt = { cuda = 12 }", "[targets]\nt = { cuda = 12, conda = ['x'] }"},
        {"[targets]\nt.cuda = 12.8", "[targets]\nt.cuda = 12.8\nt.conda = ['x']"},
        {"[targets.t.sources]\na = 'b'",
         "[targets.t.sources]\na = 'b'\n\n[targets.t]\nconda = ['x']\n"},
    }));
    const Text top = "platform = 'linux-64'\n";
    CHECK(add_requests(toml(top + before), "m", "t", Ecosystem::conda, {"x"}) == toml(top + after));
}

TEST_CASE("a bare name keeps the request that is there, and another marker adds one", "[edits]") {
    const Text text = with_target("pypi = ['x==1']");
    CHECK(add_requests(text, "m", "", Ecosystem::pypi, {"X"}) == text);
    const Text both = add_requests(text, "m", "", Ecosystem::pypi, {"x==2; os_name == \"nt\""});
    CHECK(parse_manifest(both, "m").targets[0].requests.pypi.size() == 2);
}

TEST_CASE("a request is removed, and no comment with it", "[edits]") {
    const auto [before, after] = GENERATE(table<Text, Text>({
        {"pypi = ['x']", "pypi = []"},
        {"pypi = 'x'", "pypi = []"},
        {"pypi = ['X>1', 'a'] # c", "pypi = ['a'] # c"},
        {"pypi = ['a', 'x', 'b', 'x<9']", "pypi = ['a', 'b']"},
        {"pypi = [\n  'a',\n  'x',\n]", "pypi = [\n  'a',\n]"},
        {"pypi = [\n  'x', # c\n  'a',\n]", "pypi = [\n  # c\n  'a',\n]"},
        {"pypi = ['a', 'x', # c\n  'b']", "pypi = ['a', # c\n  'b']"},
        {"pypi = ['a' # c,\n  , 'x']", "pypi = ['a' # c,\n  ]"},
        {"pypi = ['x' # c\n  , 'a']", "pypi = [ # c\n  'a']"},
        {"conda = ['x 1.*']\npypi = ['x']", "conda = []\npypi = []"},
    }));
    CHECK(remove_requests(with_target(before), "m", "", {}, {"x"}) == with_target(after));
}

TEST_CASE("removing from one target uses `without`, which goes with its request", "[edits]") {
    const Text text = with_target("conda = ['pytorch']");
    const Text opted_out = remove_requests(text, "m", "t", {}, {"torch"});
    CHECK(opted_out == text + toml("without = ['pytorch']\n"));
    CHECK(remove_requests(opted_out, "m", "", {}, {"pytorch"}) ==
          with_target("conda = []") + "without = []\n");
    CHECK_THAT(failure_of([&] { remove_requests(text, "m", "", {}, {"pytroch"}); }),
               ContainsSubstring("did you mean `pytorch`?"));
}

TEST_CASE("an edit keeps a byte order mark and CRLF", "[edits]") {
    const auto windows = [](const Text& shared) {
        return "\xef\xbb\xbf" + replace_all(with_target(shared), "\n", "\r\n");
    };
    CHECK(add_requests(windows("pypi = []"), "m", "", Ecosystem::pypi, {"x"}) ==
          windows("pypi = ['x']"));
}

TEST_CASE("a new target has the machine's facts and no shared accelerator", "[edits]") {
    const Text before = GENERATE(Text(), with_target("cuda = 12.8\ngpu = [8.0]"),
                                 toml("targets = { t = { platform = 'win-64' } }"));
    const TargetFacts facts{.platform = Platform::linux_aarch64, .glibc = Level{2, 34}};
    const Text after = add_target(before, "m", "arm.1", facts);
    CHECK(parse_manifest(after, "m").find("arm.1")->facts == facts);
    CHECK(add_target(after, "m", "arm.1", facts) == after);
    CHECK_THAT(failure_of([&] { add_target(after, "m", "arm.1", {.glibc = Level{2, 17}}); }),
               ContainsSubstring("already a target `arm.1`"));
}
