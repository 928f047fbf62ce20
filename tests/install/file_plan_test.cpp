#include "base/text.hpp"
#include "install/plan/file_plan.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace lockstep {
namespace {

using Catch::Matchers::ContainsSubstring;
using Words = std::vector<std::string>;

const std::string site = "lib/python3.12/site-packages/";

/// A package of a case. A member is `PATH`, `PATH=TEXT` or `PATH->TARGET`.
struct Given {
    Ecosystem ecosystem;
    std::string name;
    Words members{};
    Words needs{};
    Words entry_points{};
    bool noarch_python = false;
};

Given conda_with(std::string name, Words members, Words needs = {}) {
    return {Ecosystem::conda, std::move(name), std::move(members), std::move(needs)};
}

Given wheel_with(std::string name, Words members, Words needs = {}) {
    return {Ecosystem::pypi, std::move(name), std::move(members), std::move(needs)};
}

/// Plans a tree of the given packages and of a Python, from a store in a temporary folder.
class PlannedTree {
public:
    explicit PlannedTree(std::vector<Given> packages, std::string prefix = "/env",
                         bool slim = false) {
        packages.push_back(conda_with("python", {"bin/python"}));
        std::vector<StoredPackage> stored;
        target_.packages.reserve(packages.size());
        for (const Given& given : packages) {
            stored.push_back(store(given));
        }
        plan = plan_files({target_, std::move(prefix), {.slim = slim}}, std::move(stored));
    }

    std::string text_of(const std::string& path) const {
        const PlannedFile* file = plan.find(path);
        REQUIRE(file != nullptr);
        return planned_text(plan, *file);
    }

    FilePlan plan;

private:
    StoredPackage store(const Given& given) {
        LockedPackage& locked = target_.packages.emplace_back();
        locked.name = {given.ecosystem, given.name};
        locked.version = {given.ecosystem, given.name == "python" ? "3.12.4" : "1.0"};
        const LockedFile file{.name = given.name, .sha256 = Sha256::of(given.name)};
        if (given.ecosystem == Ecosystem::conda) {
            locked.details = LockedConda{
                .file = file, .build = "0", .depends = spelt_as<conda::MatchSpec>(given.needs)};
        } else {
            locked.details = LockedWheel{file};
            locked.requirements = spelt_as<pypi::Requirement>(given.needs);
        }
        const fs::path folder = folder_.path() / given.name;
        PackageContents contents{.dist_info = given.name + "-1.0.dist-info",
                                 .noarch_python = given.noarch_python};
        for (const std::string& member : given.members) {
            contents.files.push_back(store_member(folder, member));
        }
        std::ranges::sort(contents.files, {}, &StoredFile::path);
        for (const std::string& line : given.entry_points) {
            contents.entry_points.push_back(EntryPoint::parse(line));
        }
        return {&locked, folder, std::make_shared<PackageContents>(std::move(contents))};
    }

    static StoredFile store_member(const fs::path& folder, std::string_view member) {
        if (const std::size_t arrow = member.find("->"); arrow != std::string_view::npos) {
            return {.path = std::string(member.substr(0, arrow)),
                    .kind = StoredFile::Kind::symlink,
                    .detail = std::string(member.substr(arrow + 2))};
        }
        const std::string path(take_field(member, '='));
        make_directories((folder / path).parent_path());
        write_file(folder / path, member);
        return {.path = path,
                .use = member.starts_with("#!python") ? StoredFile::Use::python_script
                                                      : StoredFile::Use::link,
                .size = member.size(),
                .sha256 = Sha256::of(member)};
    }

    TemporaryDirectory folder_;
    LockedTarget target_;
};

} // namespace

TEST_CASE("members go where their kind of package says", "[plan]") {
    const Given noarch{
        Ecosystem::conda,   "a", {"site-packages/m.py", "python-scripts/tool", "share/x"}, {},
        {"start = m:main"}, true};
    const auto [package, path] = GENERATE_COPY(table<Given, std::string>({
        {wheel_with("a", {"a/m.py"}), site + "a/m.py"},
        {wheel_with("a", {"a-1.0.data/purelib/m.py"}), site + "m.py"},
        {wheel_with("a", {"a-1.0.data/scripts/tool"}), "bin/tool"},
        {wheel_with("a", {"a-1.0.data/headers/a.h"}), "include/python3.12/a/a.h"},
        {wheel_with("a", {"a-1.0.data/data/share/x"}), "share/x"},
        {wheel_with("a", {"other.data/x"}), site + "other.data/x"},
        {wheel_with("a", {}), site + "a-1.0.dist-info/RECORD"},
        {conda_with("a", {"site-packages/m.py"}), "site-packages/m.py"},
        {conda_with("a", {}), "conda-meta/a-1.0-0.json"},
        {noarch, site + "m.py"},
        {noarch, "bin/tool"},
        {noarch, "bin/start"},
        {noarch, "share/x"},
    }));
    CAPTURE(path);
    CHECK(PlannedTree({package}).plan.find(path) != nullptr);
}

TEST_CASE("one of two claims to a path wins", "[plan]") {
    const auto [packages, path, text, warnings] = GENERATE(table<std::vector<Given>, std::string,
                                                                 std::string, std::size_t>({
        {{conda_with("a", {"lib/x=same"}), conda_with("b", {"lib/x=same"})}, "lib/x", "same", 0},
        {{conda_with("a", {"lib/x=a"}), conda_with("b", {"lib/x=b"})}, "lib/x", "b", 1},
        {{conda_with("a", {"lib/x=a"}, {"b"}), conda_with("b", {"lib/x=b"})}, "lib/x", "a", 1},
        {{wheel_with("a", {"m.py=a"}), wheel_with("b", {"m.py=b"})}, site + "m.py", "b", 1},
        {{conda_with("a", {"bin/x=a"}), wheel_with("b", {"b-1.0.data/scripts/x=b"})},
         "bin/x",
         "a",
         1},
    }));
    CAPTURE(path, text);
    const PlannedTree tree(packages);
    CHECK(tree.text_of(path) == text);
    CHECK(tree.plan.warnings.size() == warnings);
}

TEST_CASE("bytecode of a contested source is left out", "[plan]") {
    const std::string bytecode = "__pycache__/m.cpython-312.pyc";
    const Given compiled = wheel_with("a", {"m.py=a", bytecode});
    CHECK(PlannedTree({compiled}).plan.find(site + bytecode) != nullptr);
    CHECK(PlannedTree({compiled, wheel_with("b", {"m.py=b"})}).plan.find(site + bytecode) ==
          nullptr);
}

TEST_CASE("packages that cannot share a tree are refused", "[plan]") {
    const auto [packages, words] = GENERATE(table<std::vector<Given>, std::string>({
        {{conda_with("a", {site + "m/x.py=a"}), wheel_with("b", {"m/x.py=b"})},
         "`a` collides with the wheel `b`"},
        {{conda_with("a", {site + "b-1.0.dist-info/METADATA"}), wheel_with("b", {})},
         "`a` collides with the wheel `b`"},
        {{conda_with("a", {"share/x"}), conda_with("b", {"share/x/y"})},
         "`share/x` would be both a file and a folder"},
        {{conda_with("a", {".lockstep-lock"})}, "cannot install `.lockstep-lock` of `a`"},
        {{conda_with("a", {"out->../up"}), conda_with("b", {"out/x"})},
         "cannot install `out/x` of `b`"},
        {{conda_with("a", {"out->/etc"}), conda_with("b", {"out/x"})},
         "cannot install `out/x` of `b`"},
        {{conda_with("a", {"loop->loop"}), conda_with("b", {"loop/x"})},
         "cannot install `loop/x` of `b`"},
        {{wheel_with("a", {"a-1.0.data/elsewhere/x"})}, "cannot install `a`"},
    }));
    CAPTURE(words);
    CHECK_THROWS_WITH(PlannedTree(packages), ContainsSubstring(words));
}

TEST_CASE("a file behind a symlink goes where that leads", "[plan]") {
    const auto [links, given, placed] = GENERATE(table<Words, std::string, std::string>({
        {{"lib64->lib"}, "lib64/x", "lib/x"},
        {{"share/a->../opt"}, "share/a/b/x", "opt/b/x"},
        {{"one->two", "two->three"}, "one/x", "three/x"},
        {{"here->."}, "here/x", "x"},
    }));
    CAPTURE(given);
    const PlannedTree tree({conda_with("a", links), conda_with("b", {given + "=b"})});
    CHECK(tree.text_of(placed) == "b");
    CHECK(tree.plan.find(given) == nullptr);
}

TEST_CASE("a script starts its own Python under any prefix", "[plan]") {
    const std::string deep = '/' + std::string(130, 'd');
    const auto [prefix, start] = GENERATE_COPY(table<std::string, std::string>({
        {"/env", "#!/env/bin/python\n"},
        {"/env/", "#!/env/bin/python\n"},
        {"/my env", "#!/bin/sh\n\f#/ 2>/dev/null; exec '/my env/bin/python' "},
        {deep, "#!/bin/sh\n\f#/ 2>/dev/null; exec " + shell_quote(deep + "/bin/python")},
    }));
    CAPTURE(prefix);
    const PlannedTree tree({{Ecosystem::pypi,
                             "a",
                             {"a-1.0.data/scripts/tool=#!python\npass\n"},
                             {},
                             {"start = a.cli:App.main"}}},
                           prefix);
    CHECK(tree.text_of("bin/tool").starts_with(start));
    CHECK(tree.text_of("bin/tool").ends_with("\npass\n"));
    CHECK(tree.text_of("bin/start").starts_with(start));
    CHECK_THAT(tree.text_of("bin/start"), ContainsSubstring("from a.cli import App\n"));
    CHECK_THAT(tree.text_of(site + "a-1.0.dist-info/RECORD"),
               ContainsSubstring("../../../bin/tool,sha256="));
}

TEST_CASE("a package follows those that it needs", "[plan]") {
    const auto [packages, order] = GENERATE(table<std::vector<Given>, std::string>({
        {{conda_with("b", {}), conda_with("a", {})}, "python a b"},
        {{conda_with("a", {}, {"b >=1"}), conda_with("b", {})}, "python b a"},
        {{conda_with("a", {}, {"b"}), conda_with("b", {}, {"a"})}, "python b a"},
        {{wheel_with("a", {}), conda_with("z", {})}, "python z a"},
        {{wheel_with("a", {}, {"B_c[x]>=1"}), wheel_with("b-c", {})}, "python b-c a"},
    }));
    const PlannedTree tree(packages);
    Words names;
    for (const StoredPackage& package : tree.plan.packages) {
        names.push_back(package.locked->name);
    }
    CHECK(join(names, " ") == order);
}

TEST_CASE("a slim tree keeps what runs", "[plan]") {
    const std::string test = "a/tests/test_x.py";
    const auto [package, path, stays] = GENERATE_COPY(table<Given, std::string, bool>({
        {conda_with("a", {"include/a.h"}), "include/a.h", false},
        {conda_with("a", {"include/pyconfig.h"}), "include/pyconfig.h", true},
        {conda_with("a", {"lib/liba.a"}), "lib/liba.a", false},
        {conda_with("a", {"lib/liba.so"}), "lib/liba.so", true},
        {conda_with("a", {"lib/a->liba.a"}), "lib/a", false},
        {conda_with("a", {"share/terminfo/x"}), "share/terminfo/x", false},
        {wheel_with("a", {test}), site + test, false},
        {wheel_with("a", {test, "a/m.py=from .tests import x"}), site + test, true},
        {wheel_with("a", {"a/test/client.py"}), site + "a/test/client.py", true},
    }));
    CAPTURE(path);
    CHECK(PlannedTree({package}).plan.find(path) != nullptr);
    CHECK((PlannedTree({package}, "/env", true).plan.find(path) != nullptr) == stays);
}

} // namespace lockstep
