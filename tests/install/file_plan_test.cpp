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
    bool is_requested = false;
    bool is_preferred = false;
    std::optional<Timestamp> upload_time{};
};

Given from_day(const std::string& day, Given package) {
    package.upload_time = Timestamp::parse(day);
    return package;
}

Given requested(Given package) {
    package.is_requested = true;
    return package;
}

Given preferred(Given package) {
    package.is_preferred = true;
    return package;
}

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
        if (given.is_requested && given.ecosystem == Ecosystem::conda) {
            target_.spec.requests.conda.push_back(conda::MatchSpec::parse(given.name));
        } else if (given.is_requested) {
            target_.spec.requests.pypi.push_back(pypi::Requirement::parse(given.name));
        }
        if (given.is_preferred) {
            target_.spec.environment.choices.prefer_files_from.push_back(given.name);
        }
        const LockedFile file{
            .name = given.name, .sha256 = Sha256::of(given.name), .upload_time = given.upload_time};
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
        {{requested(conda_with("a", {"bin/x=a"})), conda_with("b", {"bin/x=b"})}, "bin/x", "a", 1},
        {{preferred(conda_with("a", {"lib/x=a"})), conda_with("b", {"lib/x=b"})}, "lib/x", "a", 0},
        {{from_day("2026-01-01", conda_with("libz", {"lib/z=new"})),
          from_day("2020-01-01", requested(conda_with("z", {"lib/z=old"})))},
         "lib/z",
         "new",
         1},
        {{wheel_with("a", {"m/x.h=a"}), wheel_with("b", {"m/x.h=b"})}, site + "m/x.h", "b", 1},
        {{wheel_with("a", {"README=a"}), wheel_with("b", {"README=b"})}, site + "README", "b", 0},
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

TEST_CASE("no hint leads to the older build of a library", "[plan]") {
    const std::string path = GENERATE("lib/libz.so", "share/z");
    const PlannedTree tree({from_day("2026-01-01", conda_with("libz", {path + "=new"})),
                            from_day("2020-01-01", conda_with("z", {path + "=old"}))});
    CHECK(tree.plan.warnings.at(0).hint.empty() == path.starts_with("lib/"));
}

TEST_CASE("bytecode of a contested source is left out", "[plan]") {
    const std::string bytecode = "__pycache__/m.cpython-312.pyc";
    const Given compiled = wheel_with("a", {"m.py=a", bytecode});
    CHECK(PlannedTree({compiled}).plan.find(site + bytecode) != nullptr);
    const PlannedTree contested({compiled, requested(wheel_with("b", {"m.py=b"}))});
    CHECK(contested.plan.find(site + bytecode) == nullptr);
}

TEST_CASE("a module that two packages have comes from one of them", "[plan]") {
    const auto eye = [](const std::string& name, Words needs = {}) {
        return wheel_with(name, {"eye/__init__.py=" + name, "eye/" + name + ".py=" + name},
                          std::move(needs));
    };
    const auto conda_eye = [](const std::string& name) {
        return conda_with(name, {site + "eye/__init__.py=" + name});
    };
    const auto nccl = [](const std::string& name) {
        return wheel_with(name, {"nvidia/__init__.py", "nvidia/nccl/libnccl.so.2=" + name});
    };
    // Each file that stays, with the package that it comes from.
    const auto [packages, files] = GENERATE_COPY(table<std::vector<Given>, std::string>({
        {{requested(eye("a")), eye("b")}, "eye/__init__.py:a eye/a.py:a"},
        {{eye("a"), eye("b"), requested(eye("c"))}, "eye/__init__.py:c eye/c.py:c"},
        {{preferred(eye("a")), requested(eye("b"))}, "eye/__init__.py:a eye/a.py:a"},
        {{preferred(eye("b")), preferred(eye("a"))}, "eye/__init__.py:b eye/b.py:b"},
        {{eye("onnxruntime"), eye("onnxruntime-gpu")},
         "eye/__init__.py:onnxruntime-gpu eye/onnxruntime-gpu.py:onnxruntime-gpu"},
        {{requested(eye("onnxruntime")), eye("onnxruntime-gpu")},
         "eye/__init__.py:onnxruntime eye/onnxruntime.py:onnxruntime"},
        {{eye("a", {"b"}), eye("b")}, "eye/__init__.py:a eye/a.py:a eye/b.py:b"},
        {{requested(conda_eye("a")), conda_eye("b")}, "eye/__init__.py:a"},
        {{conda_eye("py-opencv"), eye("opencv-contrib-python")}, "eye/__init__.py:py-opencv"},
        {{conda_eye("a"), preferred(eye("b"))}, "eye/__init__.py:b eye/b.py:b"},
        {{requested(wheel_with("a", {"eye.py=a"})), eye("b")}, "eye.py:a"},
        {{wheel_with("a", {"eye.abi3.so=a"}), requested(eye("b"))}, "eye/__init__.py:b eye/b.py:b"},
        {{requested(wheel_with("a", {"eye/__init__.py", "eye/x.py=a"})),
          wheel_with("b", {"eye/__init__.py", "eye/x.py=b", "eye/gui/y.py", "other.py"})},
         "eye/__init__.py:a eye/x.py:a other.py:b"},
        {{requested(wheel_with("a", {"ns/__init__.py", "ns/eye/__init__.py=a"})),
          wheel_with("b", {"ns/eye/__init__.py=b", "ns/eye/b.py", "ns/ear/b.py"})},
         "ns/__init__.py:a ns/ear/b.py:b ns/eye/__init__.py:a"},
        {{nccl("cu12"), nccl("cu13"), wheel_with("torch", {}, {"cu12"})},
         "nvidia/__init__.py:cu13 nvidia/nccl/libnccl.so.2:cu12"},
    }));
    const PlannedTree tree(packages);
    Words found;
    for (const PlannedFile& file : tree.plan.files) {
        if (file.path.starts_with(site) && file.source != nullptr) {
            found.push_back(file.path.substr(site.size()) + ':' +
                            tree.plan.owner(file)->name.str());
        }
    }
    CHECK(join(found, " ") == files);
}

TEST_CASE("what unrelated packages share is no conflict", "[plan]") {
    const std::string pkgutil = "__path__ = __import__('pkgutil').extend_path(__path__, __name__)";
    const std::string declared = "__import__('pkg_resources').declare_namespace(__name__)";
    const auto [path, first, second, stays] =
        GENERATE_COPY(table<std::string, std::string, std::string, std::string>({
            {"ns/__init__.py", "", "# Copyright", "# Copyright"},
            {"ns/__init__.py", pkgutil, "'''A\nnamespace.'''", pkgutil},
            {"ns/__init__.py", "", declared, ""},
            {"ns/__init__.py", "import os", pkgutil, "import os"},
            {"tests/__init__.py", "a", "b", "b"},
            {"ns/tests/data.py", "a", "b", "b"},
            {"docs/conf.py", "a", "b", "b"},
            {"ns/LICENSE.txt", "a", "b", "b"},
        }));
    const bool is_conda = GENERATE(false, true);
    CAPTURE(path, first, second, is_conda);
    const PlannedTree tree({wheel_with("a", {path + '=' + first, "ns/a.py"}),
                            is_conda
                                ? conda_with("b", {site + path + '=' + second, site + "ns/b.py"})
                                : wheel_with("b", {path + '=' + second, "ns/b.py"})});
    CHECK(tree.text_of(site + path) == stays);
    CHECK(tree.plan.find(site + "ns/a.py") != nullptr);
    CHECK(tree.plan.find(site + "ns/b.py") != nullptr);
    CHECK(tree.plan.warnings.empty());
}

TEST_CASE("a package that is whole without its link script needs no choice", "[plan]") {
    const auto [name, members, notes] = GENERATE(table<std::string, Words, std::size_t>({
        {"openmpi", {}, 0},
        {"gdk-pixbuf", {}, 1},
        {"graphviz", {"lib/graphviz/config8", "lib/graphviz/libgvplugin_core.so"}, 0},
    }));
    Given package = conda_with(name, members);
    package.members.push_back("bin/." + name + "-post-link.sh");
    const PlannedTree tree({package});
    CHECK(tree.plan.scripts.empty());
    CHECK(tree.plan.warnings.size() == notes);
}

TEST_CASE("packages that cannot share a tree are refused", "[plan]") {
    const auto [packages, words] = GENERATE(table<std::vector<Given>, std::string>({
        {{conda_with("a", {site + "m/x.py=a"}), wheel_with("b", {"m/x.py=b"})},
         "`a` collides with the wheel `b`"},
        {{conda_with("a", {site + "b-1.0.dist-info/METADATA"}), wheel_with("b", {})},
         "`a` collides with the wheel `b`"},
        {{wheel_with("a", {"m.py=a"}), wheel_with("b", {"m.py=b"})}, "copies of one module"},
        {{wheel_with("a", {"m.py"}), wheel_with("b", {"m/__init__.py"})}, "copies of one module"},
        {{requested(conda_with("a", {site + "m.py=a"})),
          requested(conda_with("b", {site + "m.py"}))},
         "copies of one module"},
        {{conda_with("a", {"bin/.a-pre-link.sh"})}, "`a` is neither allowed nor skipped"},
        {{conda_with("graphviz", {"bin/.graphviz-post-link.sh", "lib/graphviz/libgvplugin.so"})},
         "`graphviz` is neither allowed nor skipped"},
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
