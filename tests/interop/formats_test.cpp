// Package lists and the files of pixi, Poetry, Pipenv and setuptools, from their text to settings.
#include "base/document/toml_text.hpp"
#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/locks/importing.hpp"
#include "interop/import/specs/specs.hpp"
#include "lockfiles/spec/build_settings.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

using Text = std::string;

/// `@A` and `@B` stand for digests.
Text with_hashes(const Text& text) {
    return replace_all(replace_all(text, "@A", "sha256:" + Text(64, 'a')), "@B",
                       "sha256:" + Text(64, 'b'));
}

constexpr std::string_view poetry_project = R"([tool.poetry.dependencies]
python = "^3.8"
a = { version = "^1", extras = ["x"] }
opt = { version = "*", optional = true }
win = { version = "*", platform = "win32" }
[tool.poetry.extras]
more = ["opt"]
)";

/// Imports for the target `cpu` on Linux, and for `mac` too if the file names that platform.
Import read_format(const Text& written, ImportScope scope = {}) {
    const Text text = decode_text(written, "file");
    scope.targets = {{.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"}};
    if (contains_any(text, {"osx-arm64"})) {
        scope.targets.push_back({.name = "mac", .facts = {.platform = Platform::osx_arm64}});
    }
    const Surroundings surroundings{
        .current = "/p",
        .read =
            [](const std::filesystem::path& path) {
                return path == "/p/more.txt" ? std::optional<Text>("more") : std::nullopt;
            },
        .exists = [](const std::filesystem::path& path) { return path.stem() != "setup"; }};
    return locks::is_lock(text) ? locks::import_lock(text, "file", scope, Text(poetry_project))
                                : import_specs(text, "file", scope, surroundings);
}

void add_words(std::vector<Text>& parts, const ImportedSettings& settings, const Text& start) {
    const auto add = [&](const Text& words) { parts.push_back(start + words); };
    if (!settings.python.empty()) {
        add("python " + settings.python);
    }
    for (const auto& request : settings.pypi) {
        add(request.str());
    }
    for (const auto& request : settings.conda) {
        add("conda " + request.str());
    }
    for (const auto& [name, group] : settings.groups) {
        std::vector<Text> texts = transformed(group.pypi, &pypi::Requirement::str);
        append_all(texts, transformed(group.conda, &conda::MatchSpec::str));
        add(fmt::format("{} [{}]", name, join(texts, ", ")));
    }
    for (const auto& request : settings.overrides) {
        add("override " + request.str());
    }
    for (const auto& sources : {settings.indexes, settings.channels}) {
        if (sources && *sources != std::vector<Text>{"pypi"}) {
            add("from " + join(*sources, " "));
        }
    }
    for (const auto& table : {settings.package_index, settings.variables}) {
        for (const auto& [name, value] : table) {
            add(name + " -> " + value);
        }
    }
    for (const auto& [name, pin] : settings.pypi_pins) {
        add(Text(trim(fmt::format("pin {} {} {}", name, pin.version, join(pin.hashes, " ")))));
    }
    for (const auto& [name, build] : settings.builds) {
        add("build " + name + " " + toml_inline(write_build_settings(build)));
    }
    for (const Text& name : settings.only_binary) {
        add("only-binary " + name);
    }
    if (settings.lacking_cuda) {
        add("cuda " + settings.lacking_cuda->str());
    }
}

/// All the settings, and the line of each loss.
Text in_words(const Import& import) {
    std::vector<Text> parts;
    add_words(parts, import.shared, "");
    for (const auto& [target, settings] : import.targets) {
        add_words(parts, settings, target + ": ");
    }
    for (const ImportDiagnostic& remark : import.remarks) {
        if (remark.is_loss) {
            parts.push_back("loss " + remark.place.value().str());
        }
    }
    return join(parts, " | ");
}

Text as_utf16(const Text& text) {
    Text bytes = "\xff\xfe";
    // The rule of micromamba's table and zsh's arrows are the only characters beyond ASCII.
    for (std::size_t at = 0; at < text.size(); ++at) {
        unsigned code = static_cast<unsigned char>(text[at]);
        if (code >= 0xe0) {
            code = (code & 0xfU) << 12U | (text[at + 1] & 0x3fU) << 6U | (text[at + 2] & 0x3fU);
            at += 2;
        }
        bytes += {static_cast<char>(code), static_cast<char>(code >> 8U)};
    }
    return bytes;
}

/// Checks a file as it is written, and as editors and PowerShell save it.
void check_format(const Text& written, const Text& expected, const ImportScope& scope = {}) {
    const Text text = with_hashes(written);
    const Text crlf = replace_all(text, "\n", "\r\n");
    std::vector<Text> forms{text, "\xef\xbb\xbf" + text, crlf, as_utf16(crlf),
                            replace_all(text, "\n", " \t\n")};
    if (!contains_any(expected, {"loss"})) {
        forms.push_back("\n\n" + replace_all(text, "\n", "\n\n") + "\n\n");
    }
    for (const Text& form : forms) {
        CAPTURE(form);
        CHECK(in_words(read_format(form, scope)) == with_hashes(expected));
    }
}

TEST_CASE("a list of installed packages gives its versions", "[formats]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"Package Version\n------- -------\nA_b     1.0\nc       2+cpu", "a-b==1.0 | c==2+cpu"},
        {"PACKAGE\tVERSION\na\t1", "a==1"},
        {"a 1\nb 2", "a==1 | b==2"},
        {"Using Python 3.11.4 environment at: .venv\nPackage Version\na 1", "python 3.11 | a==1"},
        {"Package Version Editable project location\n--- --- ---\na 1\nb 0.1 /w/b",
         "a==1 | b @ /w/b | build b { editable = true }"},
        {"Package Version Editable project location\nb 0.1 /my w/b",
         "b @ file:///my%20w/b | build b { editable = true }"},
        {"Package Version Editable project location Location Installer\n"
         "a 1 /e/site-packages pip\nb 2 /w/b /e/site-packages pip",
         "a==1 | b @ /w/b | build b { editable = true }"},
        {"Package Version Build Location Installer Editable project location\n"
         "a 1 7 /e/site-packages conda\nb 2 /e/site-packages uv /w/b",
         "a==1 | b @ /w/b | build b { editable = true }"},
        {"Package Version Latest Type\na 1 2 wheel\n-umpy 1.2 2 wheel", "a==1"},
        {R"([{"name":"a","version":"1"}, {"name": "b", "version": "2",
             "editable_project_location": "/w/b"}])",
         "a==1 | b @ /w/b | build b { editable = true }"},
        {"# packages in environment at /e:\n#\n# Name Version Build Channel\n"
         "a 1 h_0 lab\nb 2.0 py_1 conda-forge\nc_d 3 pypi_0 pypi\npython 3.11.4 h_1 conda-forge",
         "python 3.11.4 | c-d==3 | conda lab::a ==1 h_0 | conda b ==2.0 py_1 | "
         "conda python ==3.11.4 h_1 | from conda-forge lab"},
        {"List of packages in environment: \"/e\"\n\n  Name  Version  Build  Channel\n──────\n"
         "  a  1  h_0  conda-forge",
         "conda a ==1 h_0 | from conda-forge"},
        {"# NAME VERSION BUILD CHANNEL\na 1 h_0\nb 2 <pip>",
         "b==2 | conda defaults::a ==1 h_0 | from conda-forge"},
        {"Name Version Build Channel\n\x1b[1;34ma\x1b[0m 1 h_0 lab", "conda a ==1 h_0 | from lab"},
        {R"({"log_history": [], "packages": [
             {"name": "a", "version": "1", "build_string": "h_0", "channel": "lab"}]})",
         "conda a ==1 h_0 | from lab"},
        {"a 1 h_0 lab\nb 2 dev_0 <develop>", "conda a ==1 h_0 | from lab | loss file:2"},
        {"[\n{\"name\": \"a\", \"version\": \"1\", \"build_string\": \"h_0\",\n"
         "\t\"channel\": \"lab\"}\n]",
         "conda a ==1 h_0 | from lab"},
    }));
    check_format(text, expected);
}

TEST_CASE("what a terminal adds to a listing is passed over", "[formats]") {
    const Text line = GENERATE(
        as<Text>(), "$ pip freeze", "(env) me@login01:~/work$ python -m pip freeze",
        "[me@login01 ~]$ pip3 list --format=freeze", "root@f00:/# uv pip freeze", "(base) me@h:~$",
        "me@mac work %", "bash-5.1$", "PS C:\\Users\\me> pip freeze", "(env) C:\\work>pip freeze",
        "C:\\work>", "In [3]: !pip freeze", "%pip list", "❯ conda list", "➜  work git:(main)",
        "me@h:~$ conda activate env", "$ cat requirements.txt",
        "[notice] A new release of pip is available: 24.0 -> 25.1",
        "[notice] To update, run: pip install --upgrade pip",
        "WARNING: Ignoring invalid distribution -umpy (/e/site-packages)",
        "DEPRECATION: Loading egg at /e/a.egg is deprecated.",
        "You should consider upgrading via the 'pip install --upgrade pip' command.",
        "Note: you may need to restart the kernel to use updated packages.");
    check_format(line + "\na==1\n" + line, "a==1");
    check_format(line + "\nPackage Version\na 1\n" + line, "a==1");
    check_format(line + "\ndependencies:\n- a\n" + line, "conda a");
}

TEST_CASE("pixi's manifest gives one environment", "[formats]") {
    const Text head = "[workspace]\nchannels = ['c']\nplatforms = ['linux-64']\n";
    const Text both = "[project]\nchannels = ['c']\nplatforms = ['linux-64', 'osx-arm64']\n";
    const auto [text, environment, expected] = GENERATE_COPY(table<Text, Text, Text>({
        {head + "[dependencies]\npython = '3.11.*'\na = '*'\n"
                "b = { version = '>=1,<2', build = 'cpu*', channel = 'lab' }\n[tasks]\nt = 'x'",
         "", "python 3.11 | conda a | conda lab::b >=1,<2 cpu* | from c"},
        {"[WORKSPACE]\nChannels = ['Conda-Forge']\nPlatforms = ['Linux-64']\n[Dependencies]\nA = "
         "'*'",
         "", "conda a | from conda-forge"},
        {head +
             "[pypi-dependencies]\na = { version = '>=1', extras = ['x'], index = 'https://h/s' }\n"
             "b = { git = 'https://h/b', tag = 'v1' }\nc = { path = 'c', editable = true }",
         "",
         "a[x]>=1 | b @ git+https://h/b@v1 | c @ ./c | from c | a -> https://h/s | "
         "build c { editable = true }"},
        {both + "[dependencies]\na = '>=1'\n[target.osx.dependencies]\na = '<1'\n"
                "[target.unix.pypi-dependencies]\nb = '*'\n[target.win-64.dependencies]\nw = '*'",
         "", "conda a >=1 | from c | cpu: b | mac: b | mac: conda a <1"},
        {both + "[dependencies]\npython = '>=3.10'\na = '>=1'\n[feature.gpu]\n"
                "channels = ['lab', { channel = 'top', priority = 1 }]\nplatforms = ['linux-64']\n"
                "system-requirements = { cuda = '12' }\ndependencies = { python = '3.11.*' }\n"
                "target.linux-64.dependencies = { a = '<2' }\n[environments]\ngpu = ['gpu']",
         "gpu",
         "python 3.11 | conda a >=1 | from top lab c | cpu: conda a <2 | cpu: conda a >=1 | "
         "cpu: cuda 12.0"},
        {head + "[dependencies]\na = '*'\n[feature.f.dependencies]\npython = '>=3.10'\n"
                "[environments.e]\nfeatures = ['f']\nno-default-feature = true\n"
                "dependencies = { python = '<3.13' }",
         "e", "python >=3.10,<3.13 | from c"},
        {"[workspace]\nchannels = []\nplatforms = [{ name = 'g', platform = 'linux-64', cuda = "
         "'12.6' }]\n"
         "dependencies.a = '1.*'\n[dependencies]\na.workspace = true\n[target.g.constraints]\nb = "
         "'<2'",
         "", "conda a 1.* | cpu: conda b <2[when=\"b\"] | cpu: cuda 12.6"},
        {head + "[activation.env]\nA = '$CONDA_PREFIX/lib'\nB = "
                "'1'\n[target.linux.activation.env]\nB = '2'",
         "", "from c | A -> ${PREFIX}/lib | B -> 1 | cpu: B -> 2"},
        {head + "[dependencies]\npytorch = '*'\ngit = '*'\n[pypi-options]\n"
                "extra-index-urls = ['https://h/s']\nno-build = ['a']\nno-build-isolation = ['b']\n"
                "dependency-overrides = { c = '>=2' }",
         "",
         "conda pytorch | conda git | override c>=2 | from https://h/s pypi | from c | "
         "build b { locked = [\"pytorch\"] } | only-binary a"},
        {"[project]\nname = 'p'\nrequires-python = '>=3.11'\ndependencies = ['a']\n"
         "optional-dependencies = { x = ['b'], y = ['c'] }\n[tool.pixi]\nworkspace.channels = "
         "['c']\n"
         "feature.x.dependencies.d = '*'\nenvironments.e = ['x']",
         "e", "python >=3.11 | a | b | conda d | y [c] | from c"},
        {head + "channel-priority = 'disabled'\n[activation]\nscripts = ['a.sh']\n"
                "env.A = '$PIXI_PROJECT_ROOT'\n[dependencies]\na = { path = '.' }",
         "", "from c | loss file:9 | loss file:7 | loss file:6 | loss file:4"},
        {"[workspace]\nplatforms = ['linux-64', { platform = 'linux-64', cuda = '12.9' }]\n"
         "[environments]\ne = { # '{\n  features = [\n'f',\n],\n  solve-group = '}\"',\n}\n"
         "[feature.f]\nplatforms = ['linux-64-cuda-12-9']\nunknown = \"\"\"{\n\"\"\"\"",
         "e", "cpu: cuda 12.9 | loss file:12"},
        {"[workspace]\nchannels = []\nplatforms = ['win-64']", "", "loss file:3"},
    }));
    check_format(text, expected, {.environment = environment});
}

TEST_CASE("pixi's system requirements describe the machines", "[formats]") {
    const auto machines = machines_of_specs(
        "[workspace]\nplatforms = ['linux-64', 'osx-arm64', 'emscripten-wasm32']\n"
        "[system-requirements]\ncuda = '12.4'\nlibc = { family = 'glibc', version = '2.34' }\n"
        "macos = '14.0'\narchspec = 'x86_64_v3'\nlinux = '5.10'",
        "file", "");
    CHECK(machines == std::vector<TargetFacts>{
                          {.glibc = Level{2, 34}, .cpu = "x86_64_v3", .cuda = Level{12, 4}},
                          {.platform = Platform::osx_arm64, .macos = Level{14, 0}}});
}

TEST_CASE("Pipenv's files give requests, sources and pins", "[formats]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"[[source]]\nname = 'main'\nurl = 'https://$WHO@h/s'\n[[source]]\nname = 'lab'\n"
         "url = 'https://lab/s'\n[packages]\na = '*'\nb = { version = '1', index = 'lab' }\n"
         "c = { extras = ['x'], sys_platform = \"== 'linux'\", index = 'main' }\n"
         "[dev-packages]\nd = '>=2'\n[docs]\ne = '*'\n[requires]\npython_version = '3.10'",
         "python 3.10 | a | b==1 | c[x]; sys_platform == \"linux\" | dev [d>=2] | docs [e] | "
         "from https://${WHO}@h/s | b -> https://lab/s"},
        {"[PACKAGES]\nA = { git = 'https://h/a', ref = 'v1' }\n[Dev-Packages]\n"
         "b = { path = './b', editable = true }\nc = { file = 'https://h/c-1.zip' }",
         "a @ git+https://h/a@v1 | dev [b @ ./b, c @ https://h/c-1.zip] | "
         "build b { editable = true }"},
        {"[dev-packages]\nabc1234 = { file = 'https://h/real-1.zip' }",
         "dev [real @ https://h/real-1.zip]"},
        {R"({"_meta": {"pipfile-spec": 6, "requires": {"python_full_version": "3.10.2"}},
             "develop": {"a": {"version": "==0", "hashes": ["@B"]}, "b": {"version": "==2"}},
             "default": {"a": {"version": "==1", "hashes": ["@A", "@B"], "index": "pypi"}}})",
         "python 3.10.2 | a==1 | dev [b==2] | pin a 1 @A @B"},
    }));
    check_format(text, expected, {.groups = {"dev"}});
}

TEST_CASE("setup.cfg gives its requirements", "[formats]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"[metadata]\nname = p\n[options]\npython_requires = >=3.9\ninstall_requires =\n"
         "    a>=1  # why\n# old\n\tb; os_name == 'posix'\n[options.extras_require]\n"
         "x =\n  c\n  %(y)s\n  p[z]\ny = d\nz = e\nunused = f",
         "python >=3.9 | a>=1 | b; os_name == \"posix\" | c | d | e | unused [f] | y []"},
        {"[OPTIONS]\nInstall-Requires: a; b; os_name == 'nt'\n[options.extras_require]\n"
         "X = file: more.txt",
         "a | b; os_name == \"nt\" | more"},
    }));
    check_format(text, expected, {.extras = {"x"}});
}

TEST_CASE("a script's block and uv's settings for builds are read", "[formats]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"#!/usr/bin/env python\n# /// script\n# requires-python = '>=3.11'\n# dependencies = [\n"
         "#   'a',\n#\n# ]\n# [tool.uv.sources]\n# a = { git = 'https://h/a' }\n# ///\n"
         "'''\n=======\n'''\nimport a",
         "python >=3.11 | a @ git+https://h/a"},
        {"#/// Script\n#Dependencies = ['A']\n#///", "a"},
        {"[tool.uv]\nextra-build-variables.A = { B = '$1' }\nextra-build-dependencies.a = "
         "['cython', { requirement = 'torch', match-runtime = true }]",
         R"(build a { pypi = ["cython"], locked = ["torch"], variables = { B = "$$1" } })"},
        {"[[tool.uv.dependency-metadata]]\nname = 'a'\nversion = '1'\nrequires-dist = ['b']\n"
         "[[tool.uv.dependency-metadata]]\nname = 'a'\nversion = '2'",
         R"(build a { metadata = { version = "1", requires = ["b"], wheels = true } } | loss file:5)"},
        {"version = 1\n[[manifest.dependency-metadata]]\nname = 'a'\nrequires-dist = ['b']\n"
         "[[package]]\nname = 'a'\nversion = '1'\nsource.registry = 'pypi'\nsdist.url = 'a-1.zip'",
         R"(python 3.12 | a | pin a 1 | build a { metadata = { requires = ["b"], wheels = true } })"},
        {"[project]\ndependencies = ['a', 'torch', 'b']\n[tool.uv]\nno-build = true\n"
         "no-build-isolation-package = ['a']\nconfig-settings-package.b.k = 'v'\nno-binary = false",
         R"(a | torch | b | build a { locked = ["torch"] } | )"
         R"(build b { config-settings = { k = "v" } } | only-binary *)"},
    }));
    check_format(text, expected);
}

TEST_CASE("what people write beside the standard forms is read", "[formats]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"# ours\n{\"_meta\": {},\n  // why\n\"default\": {\"a\": {\"version\": \"==1\"}}}",
         "a==1"},
        {"[packages]\na = { git = 'git@h:o/a.git', ref = 'v1' }", "a @ git+ssh://git@h/o/a.git@v1"},
        {"git+git@h:o/b.git@v1#egg=a", "a @ git+ssh://git@h/o/b.git@v1"},
        {"a[x] @ git+git@h:o/b.git", "a[x] @ git+ssh://git@h/o/b.git"},
    }));
    check_format(text, expected);
}

Text poetry_package(const Text& name, const Text& version, const Text& rest) {
    return fmt::format("[[package]]\nname = '{}'\nversion = '{}'\n{}\n", name, version, rest);
}

TEST_CASE("a poetry.lock with groups says what each of them holds", "[formats]") {
    const Text text =
        poetry_package("A", "1",
                       "groups = ['main']\ndependencies.b = { version = '*', extras = ['x'] }\n"
                       "files = [{ file = 'a-1.tar.gz', "
                       "hash = '@B' }, { file = 'a-1-py3-none-any.whl', hash = '@A' }]") +
        poetry_package("b", "2",
                       "groups = ['main', 'docs']\nmarkers = { docs = 'os_name == \"nt\"' }\n"
                       "source = { type = 'legacy', url = 'https://h/s', reference = 'lab' }") +
        "extras.x = ['f']\ndependencies.f = { version = '*', optional = true }\n" +
        poetry_package("f", "6", "groups = ['main']") +
        poetry_package("c", "3",
                       "groups = ['dev']\nsource = { type = 'git', url = 'git@h:o/c', "
                       "reference = 'main', resolved_reference = 'abc' }") +
        poetry_package("d", "4", "groups = ['main']\nmarkers = 'extra == \"more\"'") +
        poetry_package("e", "5", "groups = ['docs']") +
        "[extras]\nmore = ['d']\n[metadata]\nlock-version = '2.1'\n"
        "python-versions = '^3.13'\ncontent-hash = ''";
    const Text rest = " | b -> https://h/s | pin a 1 @A @B | pin b 2 | pin d 4 | pin e 5 | pin f 6";
    check_format(text, "python 3.13 | a[x]>=1,<2 | dev [c @ git+ssh://git@h/o/c@abc] | docs [e] | "
                       "more [d]" +
                           rest);
    check_format(
        text, "python 3.13 | a[x]>=1,<2 | d | dev [c @ git+ssh://git@h/o/c@abc] | docs [e]" + rest,
        {.extras = {"more"}, .groups = {"docs"}});
}

TEST_CASE("an early poetry.lock takes its requests from the project", "[formats]") {
    const Text text =
        poetry_package("a", "1.5",
                       "extras.x = ['n (<3)']\n"
                       "dependencies.n = { version = '<3', optional = true }") +
        poetry_package("n", "1", "python-versions = '*'") +
        poetry_package("n", "2", "python-versions = '>=3.9'") +
        poetry_package("n", "2.5", "python-versions = '<3.9 || >=3.13'") +
        poetry_package("n", "3", "python-versions = '*'") + poetry_package("opt", "1", "") +
        "[extras]\nmore = ['opt']\n[metadata]\nlock-version = '1.1'\ncontent-hash = ''\n"
        "python-versions = '>=3.8,<3.9.7 || >3.9.7'\n[metadata.files]\n"
        "n = [{ file = 'n-1.zip', hash = '@A' }, { file = 'n-2.zip', hash = '@B' }]";
    const Text pins = " | pin a 1.5 | pin n 2 @B | pin opt 1";
    check_format(text, "python 3.12 | a[x]>=1,<2 | more [opt]" + pins);
    check_format(text, "python 3.12 | a[x]>=1,<2 | opt" + pins, {.extras = {"more"}});
}

TEST_CASE("a faulty file of these formats is refused with its line", "[formats]") {
    const Text pixi = "[workspace]\nchannels = []\n";
    const Text poetry = "[metadata]\npython-versions = '*'\ncontent-hash = ''\n";
    const auto [text, start] = GENERATE_COPY(table<Text, Text>({
        {"Package Version\na 1\nb", "file:3: `b` is no row of `pip list`"},
        {"# Name Version Build\na 1 h_0\nb 2", "file:3: `b 2` is no row of `conda list`"},
        {"Package Version Build Size Kind Source", "file:1: lockstep cannot import the output of"},
        {"me@h:~$ pip install a\nb", "file:1: this line is a command"},
        {pixi + "[feature.f]\nplatforms = ['a']\n[environments]\ndefault = ['f']",
         "file:4: this leaves the environment no platform"},
        {"[{\"name\": \"a\"}]", "file:1: this is no entry of `pip list`"},
        {pixi + "[environments]\ndefault = ['f']", "file:4: there is no feature `f`"},
        {pixi + "[pypi-dependencies]\na = '^1'", "file:4: `^1` is no condition"},
        {pixi + "platforms = ['linux-64']\n[system-requirements]\ncuda = '570'",
         "file:5: `570` is not a version of `cuda`"},
        {"[packages]\na = { index = 'lab' }", "file:2: there is no source `lab`"},
        {"{\"_meta\": {},\n\"default\": {", "file:2: this is not valid JSON"},
        {"{\"_meta\": {\"pipfile-spec\": 7}}", "file:1: this is version 7 of Pipfile.lock"},
        {"[options]\ninstall_requires =\na>=1", "file:3: `a>=1` is no `key = value`"},
        {"[options]\ninstall_requires =\n  a\n  b c", "file:4: invalid requirement"},
        {"\n# /// script\n# dependencies = []\nimport a", "file:2: this block is never closed"},
        {"# /// script\n# ///\n# /// script\n# ///", "file:3: the script has a second"},
        {"\n# /// script\n# dependencies = ['a b']\n# ///", "file:3: invalid requirement"},
        {"# /// script\n# dependancies = []\n# ///", "file:2: unknown key `dependancies`"},
        {"'''A script.'''\nimport a", "file:2: lockstep cannot import a script that has no"},
        {"import os\nfrom setuptools import setup", "file:2: lockstep cannot import a setup.py"},
        {poetry_package("a", "1", "python-versions = '*'\nfiles = []"),
         "file:1: `metadata` is missing"},
        {poetry_package("a", "1", "") + poetry + "lock-version = '3.0'",
         "file:8: this is version 3.0"},
        {poetry_package("a", "2", "") + poetry, "pyproject.toml:3: `file` has no `a[x]>=1,<2`"},
    }));
    CAPTURE(text);
    CHECK_THROWS_WITH(read_format(text), Catch::Matchers::StartsWith(start));
}

} // namespace
} // namespace lockstep::interop
