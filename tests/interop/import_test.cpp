// Other tools' files, from their text to the settings that they give a project.
#include "base/error.hpp"
#include "base/text.hpp"
#include "interop/import/cuda_need.hpp"
#include "interop/import/defaults_channel.hpp"
#include "interop/import/locks/importing.hpp"
#include "interop/import/specs/specs.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fmt/format.h>

namespace lockstep::interop {
namespace {

using Text = std::string;

/// `SHA` and `MD5` stand for digests, in the files and in what is expected of them.
Text with_digests(const Text& text) {
    return replace_all(replace_all(text, "SHA", Text(64, 'a')), "MD5", Text(32, 'b'));
}

Import imported(const Text& written) {
    const Text text = with_digests(written);
    const ImportScope scope{
        .targets = {{.name = "cpu", .facts = {.glibc = Level{2, 28}}, .python = "3.12"}}};
    const Surroundings surroundings{.current = "/p",
                                    .read =
                                        [](const std::filesystem::path& path) {
                                            return path == "/p/more.txt"
                                                       ? std::optional<Text>("more")
                                                       : std::nullopt;
                                        },
                                    .exists = [](const std::filesystem::path&) { return false; }};
    return locks::is_lock(text) ? locks::import_lock(text, "file", scope)
                                : import_specs(text, "file", scope, surroundings);
}

/// The requests, sources and pins of the whole import, and the lines of its losses and warnings.
Text summary_of(Import import) {
    std::vector<Text> parts;
    import.for_each_settings([&](const ImportedSettings& settings) {
        if (!settings.python.empty()) {
            parts.push_back("python " + settings.python);
        }
        for (const auto& request : settings.pypi) {
            parts.push_back(request.str());
        }
        for (const auto& request : settings.conda) {
            parts.push_back("conda " + request.str());
        }
        if (!settings.only_binary.empty()) {
            parts.push_back("wheels of " + join(settings.only_binary, " "));
        }
        for (const auto& [name, build] : settings.builds) {
            if (build.from_source || build.editable) {
                parts.push_back((build.editable ? "edit " : "build ") + name);
            }
        }
        for (const auto& sources : {settings.indexes, settings.channels}) {
            if (sources) {
                parts.push_back("from " + join(*sources, " "));
            }
        }
        for (const auto& pins : {settings.pypi_pins, settings.conda_pins}) {
            for (const auto& [name, pin] : pins) {
                parts.push_back(
                    fmt::format("pin {} {} {}", name, pin.version, join(pin.hashes, " ")));
            }
        }
    });
    for (const ImportDiagnostic& remark : import.remarks) {
        if (remark.severity == Diagnostic::Severity::warning) {
            parts.push_back((remark.is_loss ? "loss " : "warning ") + remark.place.value().str());
        }
    }
    return join(parts, " | ");
}

TEST_CASE("a requirements file gives requests, indexes and pins", "[import]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"A_b >= 1 # why\n\nc[x]", "a-b>=1 | c[x]"},
        {"-r more.txt\npython==3.11", "python 3.11 | more"},
        {"-r absent.txt", "loss file:1"},
        {"-e git+https://host/r.git#egg=b", "b @ git+https://host/r.git | edit b"},
        {"--no-binary a\n--only-binary :all:\n--no-binary b", "wheels of * | build b"},
        {"--only-binary a,B,c\n--no-binary c", "wheels of a b | build c"},
        {"--only-binary a\n--only-binary :none:,b", "wheels of b"},
        {"--no-binary :all:\n--only-binary :all:", "wheels of *"},
        {"--only-binary a\n--no-binary :all:", "loss file:2"},
        {"a @ file:///bld/rattler-build_a/work\nb @ file:///my/work",
         "a | b @ file:///my/work | warning file:2"},
        {"-i https://host/simple\na", "a | from https://host/simple"},
        {"a==1 \\\n --hash=sha256:SHA", "a==1 | pin a 1 sha256:SHA"},
        {"https://host/a-1-py3-none-any.whl", "a @ https://host/a-1-py3-none-any.whl"},
        {"git+https://host/r.git#egg=b", "b @ git+https://host/r.git"},
        {"a\n--trusted-host host", "a | warning file:2"},
    }));
    CAPTURE(text);
    CHECK(summary_of(imported(text)) == with_digests(expected));
}

TEST_CASE("an environment.yml gives what its selectors choose", "[import]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"dependencies: [python=3.11, a=2]", "python 3.11 | conda a 2.*"},
        {"channels: [c, nodefaults]\ndependencies:\n- pip:\n  - b", "b | from c"},
        {"dependencies: [a=1, b=1, pip: [a==2, b==1.5]]",
         "a==2 | b==1.5 | conda b 1.* | warning file:1"},
        {"dependencies: [pytorch=1.2.3, pip: [torch>=2]]", "torch>=2 | warning file:1"},
        {"channels: [c]\ndependencies: [a]", "conda a | from c conda-forge"},
        {"dependencies:\n- a\n- pip:\nchannel_priority: strict", "conda a | warning file:4"},
        {"dependencies:\n- a # [unix and not (osx or aarch64)]", "conda a"},
        {"dependencies:\n- a # [win or linux32]\n- sel(linux): b", "conda b | warning file:2"},
        {"dependencies:\n- a # [not a selector]", "conda a"},
        {"a=1=b_0\nc=2=pypi_0", "c==2 | conda a ==1 b_0"},
    }));
    CAPTURE(text);
    CHECK(summary_of(imported(text)) == expected);
}

TEST_CASE("a pyproject.toml is read with Poetry's and uv's tables", "[import]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"[project]\nrequires-python = '>=3.11'\ndependencies = ['a']", "python >=3.11 | a"},
        {"[project]\nname = 'p'\ndependencies = ['p[x]']\noptional-dependencies.x = ['b']", "b"},
        {"[tool.poetry.dependencies]\na = '^0.2.1'\nb = '~1.2'", "a>=0.2.1,<0.3 | b>=1.2,<1.3"},
        {"[project]\ndependencies = ['a']\n[tool.uv.sources]\na = {git = 'https://host/a', tag = "
         "'v1'}",
         "a @ git+https://host/a@v1"},
        {"[tool.uv]\nresolution = 'lowest'", "loss file:2"},
    }));
    CAPTURE(text);
    CHECK(summary_of(imported(text)) == expected);
}

TEST_CASE("Poetry's alternatives become one range, or a loss", "[import]") {
    const auto [entry, expected] = GENERATE(table<Text, Text>({
        {"a = '^1 || ^2'", "a>=1,<3"},
        {"a = '^3.1 || ^1.2'", "a>=1.2,!=2.*,!=3.0.*,<4"},
        {"a = '~1.2 || 1.5.*'", "a>=1.2,!=1.3.*,!=1.4.*,<1.6"},
        {"a = '<1.5 || >1.5'", "a!=1.5"},
        {"a = '>=1,!=1.2,<2 | >=1.5,<=2.5'", "a>=1,!=1.2,<=2.5"},
        {"a = '* || 1'", "a"},
        {"a = '1.4 || 1.2'", "a==1.4 | loss file:2"},
        {"a = '~1.2 || ^2'", "a>=2,<3 | loss file:2"},
        {"python = '~2.7 || ~3.9 || ~3.11'", "python >=3.9,!=3.10.*,<3.12"},
    }));
    CAPTURE(entry);
    CHECK(summary_of(imported("[tool.poetry.dependencies]\n" + entry)) == expected);
}

TEST_CASE("conda requests tell which CUDA a target needs", "[import]") {
    const auto [requests, expected] = GENERATE(table<Text, Text>({
        {"pytorch, 'pytorch::pytorch-cuda=12.1'", "12.1"},
        {"cudatoolkit=11.3.1=h2bc3f7f_2", "11.3"},
        {"cudatoolkit=11", "11.8"},
        {"cuda-version>=12.9, 'pytorch=*=cuda12*'", "12.9"},
        {"cuda-version>=11, pytorch-cuda=11.7", "11.7"},
        {"cuda-version<12, pytorch-gpu", "11.8"},
        {"'nvidia/label/cuda-12.4.1::cuda-toolkit'", "12.4"},
        {"pytorch=2.1.2=py3.10_cuda12.1_cudnn8.9.2_0", "12.1"},
        {"'pytorch=*=*cuda*'", "12.8"},
        {"dgl-cuda11.1", "11.1"},
        {"faiss-gpu", "12.8"},
        {"cudatoolkit=11.3, cpuonly", ""},
        {"pytorch, gpustat, barracuda, 'mpi=*=*nocuda*'", ""},
    }));
    CAPTURE(requests);
    const Import import = imported("dependencies: [" + requests + "]");
    const auto need = cuda_need(import, {.name = "cpu"}, "file");
    CHECK((need ? need->level.str() : "") == expected);
    CHECK(!cuda_need(import, {.facts = {.platform = Platform::osx_arm64}}, "file"));
}

TEST_CASE("only the builds of `defaults` are dropped", "[import]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {"channels: [defaults, c]\ndependencies: [a=1=h_0, 'c::b=1=h_0', 'd=1=*mkl', blas=1.0=mkl]",
         "conda a ==1 | conda c::b ==1 h_0 | conda d ==1 *mkl | conda blas ==1.0 mkl | "
         "from c conda-forge | warning file:1"},
        {"channels: [conda-forge]\ndependencies: [a=1=h_0, 'defaults::b=1=h_0']",
         "conda a ==1 h_0 | conda b ==1 | from conda-forge | warning file:2"},
        {"channels: [conda-forge, defaults]\ndependencies: [a=1=pyhd8ed1ab_0]",
         "conda a ==1 pyhd8ed1ab_0 | from conda-forge | warning file:1"},
        {"a=1=pyhd8ed1ab_0\nb=1=h_0", "conda a ==1 pyhd8ed1ab_0 | conda b ==1 h_0"},
        {"a=1=pyhd8ed1ab_0\nzlib=1=h5eee18b_0", "conda a ==1 | conda zlib ==1 | warning file"},
        {"python=3.7.13=h_0", "python 3.7 | warning file | warning file:1"},
        {"python=3.9.2=h_0\npytorch=2.3=cpu_py39h1_0",
         "python 3.9.2 | conda pytorch ==2.3 *cpu* | warning file"},
        {"pytorch=2.1=py3.9_cuda12.1_0",
         "conda pytorch ==2.1 py3.9_cuda12.1_0 | from pytorch nvidia conda-forge"},
    }));
    CAPTURE(text);
    Import import = imported(text);
    replace_defaults(import, {}, "file");
    CHECK(summary_of(import) == expected);
}

TEST_CASE("another tool's lock gives a pin for each package", "[import]") {
    const auto [text, expected] = GENERATE(table<Text, Text>({
        {R"(version = 1
[[package]]
name = "p"
source = {virtual = "."}
dependencies = [{name = "a"}]
metadata = {requires-dist = [{name = "a", specifier = ">=1"}]}
[[package]]
name = "a"
version = "1"
source = {registry = "https://host/simple/"}
wheels = [{url = "https://host/a-1-py3-none-any.whl", hash = "sha256:SHA"}])",
         "python 3.12 | a>=1 | from https://host/simple | pin a 1 sha256:SHA"},
        {R"(lock-version = "1.0"
[[packages]]
name = "a"
sdist = {url = "https://files.host/packages/a-1.tar.gz", hashes = {sha512 = "SHA"}})",
         "python 3.12 | a @ https://files.host/packages/a-1.tar.gz | pin a 1  | loss file:2"},
        {R"(version: 6
environments:
  default:
    packages: {linux-64: [conda: "https://host/c/noarch/a-1-0.conda"]}
packages:
- {conda: "https://host/c/noarch/a-1-0.conda", sha256: SHA, md5: MD5})",
         "conda a | from c | pin a 1 md5:MD5 sha256:SHA"},
        {R"(metadata: {platforms: [linux-64]}
package:
- {manager: conda, platform: linux-64, url: /c/noarch/a-1-0.conda, hash: {md5: MD5}})",
         "conda a | from /c | pin a 1 md5:MD5"},
        {"@EXPLICIT\nhttps://host/c/linux-64/a-1-0.tar.bz2#SHA",
         "conda a | from c | pin a 1 sha256:SHA"},
        {"@EXPLICIT\n# pip b @ https://host/b-1-py3-none-any.whl#sha256=SHA",
         "b @ https://host/b-1-py3-none-any.whl#sha256=SHA | pin b 1 sha256:SHA"},
    }));
    CAPTURE(text);
    CHECK(summary_of(imported(text)) == with_digests(expected));
}

TEST_CASE("a file that cannot be imported is refused with its line", "[import]") {
    const auto [text, start] = GENERATE(table<Text, Text>({
        {"a\nb=>1", "file:2: invalid requirement `b=>1`"},
        {"a>=1 --hash=sha256:SHA", "file:1: `a>=1` has hashes but no exact version"},
        {"dependencies:\n\t- a", "file:2: this line is indented with a tab"},
        {"name: a", "file:1: this YAML file is not a conda environment"},
        {"lock-version = '2.0'", "file:1: this is version 2.0 of pylock.toml"},
        {"@EXPLICIT\n/c/noarch/a-1-0.conda#abc", "file:2: `abc` is no md5 digest"},
    }));
    CAPTURE(text);
    CHECK_THROWS_WITH(imported(text), Catch::Matchers::StartsWith(start));
}

} // namespace
} // namespace lockstep::interop
