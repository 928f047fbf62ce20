#include "resolver/resolve.hpp"
#include "tests/support/memory_sources.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

using namespace lockstep;

namespace {

using Texts = std::vector<std::string>;

/// A small index and channel, and a request for Python 3.12 on them.
struct Shelf {
    testing::MemorySources sources;
    ResolveRequest request{
        .spec = {.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"}};
    Reporter silent;

    explicit Shelf(const Texts& wheels, const Texts& conda = {}) {
        sources.add_wheel("web", "1", {});
        sources.add_wheel("web", "2", {});
        sources.add_wheel("client", "1", {"web>=2"});
        sources.add_wheel("trainer", "1", {});
        sources.add_wheel("trainer", "2", {"torch"});
        sources.add_file({.filename = "pulled-1-py3-none-any.whl", .yanked = "broken"}, {});
        sources.add_file({.filename = "modern-1-py3-none-any.whl", .requires_python = ">=3.13"},
                         {});
        sources.add_file({.filename = "native-1-cp311-cp311-manylinux_2_28_x86_64.whl"}, {});
        sources.add_conda("python", "3.12.0", {});
        sources.add_conda("zlib", "1", {});
        sources.add_conda("zlib", "2", {});
        sources.add_conda("tool", "1", {}, {"zlib <2"});
        sources.add_conda("kernels", "1", {"__cuda"});
        for (const std::string& text : wheels) {
            request.spec.requests.pypi.push_back(pypi::Requirement::parse(text));
        }
        for (const std::string& text : conda) {
            request.spec.requests.conda.push_back(conda::MatchSpec::parse(text));
        }
    }

    Conflict conflict() { return std::get<Conflict>(resolve(request, sources, silent)); }
};

struct ConflictCase {
    Texts wheels;
    Texts conda;
    Texts sentences;
    std::string hint;
    HintKind hint_kind = HintKind::other;
    std::set<std::string> contested{};
};

} // namespace

TEST_CASE("a conflict names the requests, the causes and a way out", "[resolver]") {
    const auto row = GENERATE(values<ConflictCase>({
        {{"absent"},
         {},
         {"you asked for `absent`", "there is no `absent` on `pypi`"},
         "check the spelling, or add the index that has it"},
        {{"numpi"},
         {},
         {"you asked for `numpi`", "there is no `numpi` on `pypi`"},
         "did you mean `numpy`?",
         HintKind::correct_spelling},
        {{"json"},
         {},
         {"you asked for `json`", "there is no `json` on `pypi`"},
         "`json` comes with Python: leave it out, and just `import json`"},
        {{"web>=3"},
         {},
         {"you asked for `web>=3`",
          "no version on `pypi` matches `web>=3`; the target can have web 1 and 2"},
         "in lockstep.toml, change `web>=3` to `web==2`",
         HintKind::loosen_requests},
        {{"client", "web<2"},
         {},
         {"you asked for `client` and `web<2`", "client 1 needs `web>=2`",
          "only one version of `web` can be installed"},
         "in lockstep.toml, change `web<2` to `web==2`, or remove `client`",
         HintKind::loosen_requests,
         {"web"}},
        {{"pulled"},
         {},
         {"you asked for `pulled`", "pulled 1: yanked by the publisher (broken)"},
         "to take it all the same, add \"pulled==1\" to `pypi`"},
        {{"modern"},
         {},
         {"you asked for `modern`", "modern 1: needs Python `>=3.13`, and the target has 3.12"},
         "change `python` in lockstep.toml, or ask for another version of `modern`"},
        {{"native"},
         {},
         {"you asked for `native`",
          "native 1: no wheel for Python 3.12; 1 has wheels for cp311-cp311"},
         "set `python` in lockstep.toml to a version that it was built for"},
        {{},
         {"kernels"},
         {"you asked for `kernels`", "kernels 1 needs `__cuda`", "the target has no `cuda`"},
         "set the target's `cuda` in lockstep.toml, if its machines have what is needed"},
        {{},
         {"tool", "zlib >=2"},
         {"you asked for `tool` and `zlib >=2`", "tool 1 allows only `zlib <2`",
          "only one version of `zlib` can be installed"},
         "in lockstep.toml, change `zlib >=2` to `zlib ==1`, or remove `tool`",
         HintKind::loosen_requests,
         {"zlib"}},
    }));
    CAPTURE(row.wheels, row.conda);

    const Conflict conflict = Shelf(row.wheels, row.conda).conflict();

    CHECK(conflict.sentences() == row.sentences);
    CHECK(conflict.hint == row.hint);
    CHECK(conflict.hint_kind == row.hint_kind);
    CHECK(conflict.contested == row.contested);
}

TEST_CASE("a conflict with a pin says where the pin stands", "[resolver]") {
    Shelf shelf({"client"});
    shelf.request.spec.policy.pypi_pins["web"] = {.version = "1"};
    shelf.request.spec.manifest.name = "pyproject.toml";

    const Conflict conflict = shelf.conflict();

    CHECK(conflict.sentences("its build needs") ==
          Texts{"its build needs `client`", "client 1 needs `web>=2`",
                "web 2: `[pypi-pins]` in pyproject.toml holds `web` at 1"});
    CHECK(conflict.hint == "`lockstep import` wrote that pin: delete its line in pyproject.toml to "
                           "let the package move");
}

TEST_CASE("a solve without a project gives nothing only if it needs that project", "[resolver]") {
    const auto [wheel, has_answer] = GENERATE(table<std::string, bool>({
        {"web", true},
        {"absent", true},
        {"trainer<2", true},
        {"trainer", false},
        {"torch; sys_platform == 'linux'", false},
        {"torch; sys_platform == 'win32'", true},
    }));
    CAPTURE(wheel);
    Shelf shelf({wheel});

    CHECK(resolve_without({"torch"}, shelf.request, shelf.sources, shelf.silent).has_value() ==
          has_answer);
}

TEST_CASE("a build's solve does not tell again of the target's own packages", "[resolver]") {
    const auto [fixed, warnings] =
        GENERATE(table<std::string, std::size_t>({{"web", 0}, {"client", 1}}));
    Shelf shelf({"web[fast]"});
    shelf.request.build = BuildContext{"extension", {fixed}};

    const Resolution resolution = resolve(shelf.request, shelf.sources, shelf.silent);

    CHECK(std::get<Solution>(resolution).diagnostics.size() == warnings);
}
