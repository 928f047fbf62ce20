#include "base/document/toml_text.hpp"
#include "base/text.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/spec/freshness.hpp"
#include "lockfiles/spec/settings.hpp"
#include "tests/lockfiles/failure.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

using namespace lockstep;
using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using testing::failure_of;

namespace {

using Text = std::string;

TargetSpec spec_of(const Text& shared, const Text& own = "") {
    return parse_manifest(shared + "\n[targets.linux-64]\n" + own, "m").targets.at(0);
}

/// A setting's normal form, or "default".
Text setting(const TargetSpec& spec, const Text& key) {
    const TomlValue written = settings().write(spec);
    return written.find(key) == nullptr ? "default" : toml_inline(*written.find(key));
}

} // namespace

TEST_CASE("a setting is read in every form that has one meaning", "[manifest]") {
    const auto [line, key, normal] = GENERATE(table<Text, Text, Text>({
        {"python = 3.10", "python", R"("3.10")"},
        {"Python = ' 3.12.* '", "python", R"("3.12")"},
        {"python = 'python3.13t'", "python", R"("3.13t")"},
        {"python = '< 3.13, >= 3.11'", "python", R"(">=3.11,<3.13")"},
        {"", "glibc", R"("2.28")"},
        {"glibc = 2.30 # a comment", "glibc", R"("2.30")"},
        {"cuda = 12", "cuda", R"("12.0")"},
        {"cuda = '12.8'\ngpu = [9.0, 'sm_70', 80, '8.0']", "gpu", R"(["7.0", "8.0", "9.0"])"},
        {"cuda = '12.8'\ngpu = '8.6'", "gpu", R"(["8.6"])"},
        {"cpu = 'x86-64-v3'", "cpu", R"("x86_64_v3")"},
        {"cpu = 'x86_64'", "cpu", "default"},
        {"ipu = true", "ipu", R"("any")"},
        {"ipu = '3.4.0+1507'", "ipu", R"("3.4.0")"},
        {"platform = 'Linux_AArch64'", "platform", R"("linux-aarch64")"},
        {"pypi = 'NumPy >= 2'", "pypi", R"(["numpy>=2"])"},
        {"pypi = ['b', 'A_a', 'a.A']", "pypi", R"(["a-a", "b"])"},
        {"indexes = ['PyPI', 'pypi']", "indexes", "default"},
        {"indexes = []", "indexes", "[]"},
        {"channels = ['Lab', 'Conda-Forge']", "channels", R"(["Lab", "conda-forge"])"},
        {"torch_backend = 'CU126'", "torch-backend", R"("cu126")"},
        {"exclude-newer = '1 week'", "exclude-newer", R"("7 days")"},
        {"exclude-newer = 2026-02-01", "exclude-newer", R"("2026-02-01T23:59:59Z")"},
        {"prerelease = 'if-necessary-or-explicit'", "prerelease", "default"},
        {"prerelease = true", "prerelease", R"("allow")"},
        {"allow-link-scripts = ['b', 'A']", "allow-link-scripts", R"(["a", "b"])"},
        {"package-index = { My_Pkg = 'lab' }", "package-index", R"({ my-pkg = "lab" })"},
        {"conda-names = { A_b = 'C_d', e = false }", "conda-names", R"({ a_b = "c-d", e = "" })"},
        {"conda-names = { a = ['Y', 'x', 'y'], b = ['x'], c = [] }", "conda-names",
         R"({ a = ["y", "x"], b = "x", c = "" })"},
        {"skip-link-scripts = ['b', 'A']", "skip-link-scripts", R"(["a", "b"])"},
        {"prefer-files-from = ['b', 'A_a']", "prefer-files-from", R"(["b", "a_a"])"},
        {"[[torch-builds]]\nrelease = 2.20\nvariant = 'cu140'\nplatform = ['linux-64']\nptx = true",
         "torch-builds",
         R"([{ release = "2.20", variant = "cu140", platform = "linux-64", ptx = true }])"},
    }));
    CAPTURE(line);
    CHECK(setting(spec_of(line), key) == normal);
}

TEST_CASE("a target changes the shared settings", "[manifest]") {
    const auto [shared, own, key, normal] = GENERATE(table<Text, Text, Text, Text>({
        {"pypi = ['a', 'b<2']", "pypi = ['B==3', 'c']", "pypi", R"(["a", "b==3", "c"])"},
        {"pypi = ['torch==2.10.0', 'a']", "conda = ['pytorch']", "pypi", R"(["a"])"},
        {"pypi = ['torch==2.10.0']", "conda = ['pytorch-cpu=2.1']", "pypi", "default"},
        {"pypi = ['torch==2.10.0']", "conda = ['pytorch-gpu']", "pypi", R"(["torch==2.10.0"])"},
        {"conda = ['pytorch', 'zlib']", "pypi = ['torch']", "conda", R"(["zlib"])"},
        {"pypi = ['faiss-cpu']", "conda = ['faiss']", "pypi", "default"},
        {"conda = ['a_b']", "conda = ['a-b']", "conda", R"(["a-b", "a_b"])"},
        {"conda = ['x']\nconda-names = { x = 'y' }", "pypi = ['y']", "conda", "default"},
        {"pypi = ['a', 'b_c']", "without = ['B.C']", "pypi", R"(["a"])"},
        {"conda = ['pytorch']", "without = ['torch']", "conda", "default"},
        {"constraints = ['a<1']", "constraints = ['b<1']", "constraints", R"(["b<1"])"},
        {"python = '3.12'", "python = '3.9'", "python", R"("3.9")"},
        {"glibc = '2.17'", "platform = 'osx-arm64'", "glibc", "default"},
        {"", "platform = 'osx-arm64'", "macos", R"("13.0")"},
        {"cpu = 'x86_64_v3'", "platform = 'linux-ppc64le'", "cpu", "default"},
        {"cuda = '12.8'\ngpu = ['8.0']", "cuda = false", "gpu", "default"},
    }));
    CAPTURE(shared, own);
    CHECK(setting(spec_of(shared, own), key) == normal);
}

TEST_CASE("a mistake is named with its line and a way out", "[manifest]") {
    const auto [shared, own, start, words] = GENERATE(table<Text, Text, Text, Text>({
        {"pyhton = '3.12'", "", "m:1: unknown key `pyhton`", "did you mean `python`?"},
        {"", "chanels = []", "m:3: unknown key `chanels`", "did you mean `channels`?"},
        {"dependencies = ['a']", "", "m:1: unknown key", "did you mean `pypi`?"},
        {"python = 3.12.4", "", "m:1: this is not valid TOML", R"(python = "3.12.4")"},
        {"python = “3.12”", "", "m:1: this is not valid TOML", "curly quotes"},
        {"pypi = ['a' 'b']", "", "m:1: this is not valid TOML", "comma"},
        {"python = '312'", "", "m:1: `312` is not a Python version", "3.12"},
        {"python = '3.12'\nPython = '3.11'", "", "m:2: `python` is set twice", ""},
        {"pypi = [\n'a',\n'b=1']", "", "m:3: ", "b=1"},
        {"[pypi]\ntorch = '*'", "", "m:1: `pypi` must be a list", "pypi = ["},
        {"", "gpu = ['8.0']", "m:3: target `linux-64` has `gpu` but no `cuda`", "nvidia-smi"},
        {"", "gpu = true", "m:3: `gpu` lists compute capabilities", "probe --add"},
        {"", "gpu = ['A100']", "m:3: `A100` is not a compute capability", "8.0"},
        {"", "cuda = true", "m:3: `true` is not a version of `cuda`", "12.8"},
        {"", "cuda = '570.86'", "m:3: `570.86` is not a version of `cuda`", "12.8"},
        {"", "cuda = 12\nrocm = 7", "m:4: target `linux-64` has both", "a target for each"},
        {"", "platform = 'linux-x86_64'", "m:3: unknown platform", "did you mean `linux-64`?"},
        {"", "platform = 'win-64'\nglibc = '2.28'", "m:4: `glibc", "does not apply to `win-64`"},
        {"", "cpu = 'power9'", "m:3: `cpu", "does not apply"},
        {"interpreter = 'venv'", "", "m:1: `interpreter` cannot be", R"("conda" or "system")"},
        {"interpreter = 'system'", "", "m:1: `interpreter", "needs `python`"},
        {"torch-backend = 'cuda'", "", "m:1: unknown `torch-backend`", "cu126"},
        {"pypi = ['numpy']", "without = ['nunpy']", "m:3: `without`", "did you mean `numpy`?"},
        {"without = ['a']", "", "m:1: `without` belongs in a target", ""},
        {"[[torch-builds]]\nrelease = '2.20'", "", "m:1: this row", "no `variant`"},
        {"[targets.'../up']", "", "m:1: `../up` cannot be the name of a target", "folder"},
        {"[targets.'.hidden']", "", "m:1: `.hidden` cannot be", "folder"},
        {"[targets.LINUX-64]", "", "m:2: targets", "differ only in letter case"},
        {"[targets.cpu]", "", "m:1: target `cpu` has no `platform`", "linux-64"},
        {"\n<<<<<<< HEAD\n=======\n>>>>>>> other", "", "m:2: ", "merge conflict"},
    }));
    const Text failure = failure_of([&s = shared, &o = own] { spec_of(s, o); });
    CHECK_THAT(failure, StartsWith(start) && ContainsSubstring(words));
}

TEST_CASE("a manifest without targets says how to get one", "[manifest]") {
    const Text text = GENERATE("", "pypi = ['a']", "[targets]");
    CHECK_THAT(failure_of([&] { parse_manifest(text, "m"); }),
               ContainsSubstring("no targets") && ContainsSubstring("probe --add"));
}

TEST_CASE("passwords are set aside for the fetcher", "[manifest]") {
    const Text text = "indexes = ['https://me:PASS@a.example/simple']\n"
                      "channels = ['https://b.example/t/PASS/c']\n"
                      "find-links = ['https://me:PASS@c.example/']\n"
                      "pypi = ['x @ https://me:PASS@d.example/x-1-py3-none-any.whl']\n"
                      "sources = { e = 'https://me:PASS@e.example', f = 'https://${T}@f.example' }";
    const TargetSpec spec = spec_of(text);
    CHECK(spec.sources.credentials.size() == 5);
    CHECK(spec.sources.indexes == std::vector<Text>{"https://a.example/simple"});
    CHECK(spec.sources.addresses.at("f") == "https://${T}@f.example");
    CHECK_THAT(toml_inline(settings().write(spec)), !ContainsSubstring("PASS"));
    CHECK(spec_changes(spec, spec_of(replace_all(text, "PASS", "other"))).empty());
    CHECK_THAT(failure_of([] { spec_of("pypi = ['x[ @ https://me:PASS@d.example/x']"); }),
               StartsWith("m:1:") && !ContainsSubstring("PASS"));
}

TEST_CASE("each change of a target is put in words", "[freshness]") {
    const auto [before, after, words] = GENERATE(table<Text, Text, Text>({
        {"pypi = ['a', 'B_c >= 1']", "pypi = ['b-c>=1', 'a']\nglibc = 2.28", ""},
        {"", "pypi = ['numpy']", "`numpy` was added to `pypi`"},
        {"conda = ['a']", "", "`a` was removed from `conda`"},
        {"", "glibc = '2.17'", "`glibc` changed from `2.28` to `2.17`"},
        {"", "cuda = '12.8'", "`cuda` was set to `12.8`"},
        {"python = '3.12'", "", "`python` is no longer `3.12`"},
        {"channels = ['a', 'b']", "channels = ['b', 'a']", "the order of `channels` changed"},
        {"", "sources = { lab = 'here' }", R"(`lab = "here"` was added to `sources`)"},
    }));
    CHECK(join(spec_changes(spec_of(before), spec_of(after)), "; ") == words);
}
