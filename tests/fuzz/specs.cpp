// A target for the files that `import` reads, other than locks.

#include "interop/import/specs/specs.hpp"

#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "interop/import/manifest/adapting.hpp"
#include "interop/import/manifest/merging.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

constexpr std::string_view importing_manifest = R"(python = "3.12"
pypi = ["a[x]==1"] # mine
[targets.cpu]
platform = "linux-64"
[targets.mac]
platform = "osx-arm64"
)";

void specs(std::string_view input) {
    const interop::Surroundings surroundings{
        .current = "/p",
        .read = [input](const std::filesystem::path& path) -> std::optional<std::string> {
            return path.filename() == "self"   ? std::optional(std::string(input))
                   : path.filename() == "more" ? std::optional<std::string>("b<2")
                                               : std::nullopt;
        },
        .exists = [](const std::filesystem::path& path) { return path.filename() == "here"; },
        .variables = {{"V", "1"}}};
    const interop::ImportScope scope{
        .targets = parse_manifest(importing_manifest, "lockstep.toml").targets,
        .all_extras = true,
        .all_groups = true};
    auto import = interop::import_specs(decode_text(input, "file"), "file", scope, surroundings);
    interop::adapt_locations(import, "/p", "/p/q");
    const auto merged = [&](std::string_view bytes) {
        return interop::merge_import(bytes, "lockstep.toml", import).bytes;
    };
    const std::string once = merged(importing_manifest);
    require(once.find("# mine") != std::string::npos, "comments stay");
    require(merged(once) == once, "a second import changes nothing");
}

} // namespace

std::vector<Target> spec_targets() {
    return {
        {"specs",
         specs,
         {"-c more\n-r absent\n--extra-index-url https://h/s --pre\n--no-binary c\n-e ./here[x]\n"
          "git+https://h/r@v#egg=d&subdirectory=s\ne==${V} -C k=v\n"
          "a==2 ; os_name == 'posix' \\\n --hash=sha256:" +
              std::string(64, 'a') + " # c\n",
          // NOLINTNEXTLINE(bugprone-suspicious-missing-comma): each seed spans several lines
          "channels: [x, defaults]\ndependencies:\n- python=3.11\n- x::a>=1 # [not win]\n"
          "- sel(osx): b\n- pip:\n  - -f here\nvariables:\n  A: b\nplatforms: [win-64]\n",
          "[tool.poetry]\nextras.e=['b']\nsource=[{name='s',url='https://h'}]\n"
          "[tool.poetry.dependencies]\npython='^3.9'\nb={version='~1.2',optional=true}\n"
          "a=[{version='^0.1',python='<3.10',source='s'},{git='https://h',tag='v'}]\n",
          "a=1=h_0\nb=2=pypi_0\n",
          "[project]\nname='p'\nrequires-python='>=3.9'\ndependencies=['a', 'p[e]', 'c']\n"
          "optional-dependencies.e=['b']\n[dependency-groups]\ng=[{include-group='h'}]\nh=[]\n"
          "[tool.uv]\nindex=[{name='i',url='https://h'}]\nsources.a={index='i'}\n"
          "sources.c={path='c',editable=true,marker='os_name==\"posix\"'}\n"}},
        {"package-list",
         specs,
         {"(env) me@h:~$ pip list\nUsing Python 3.12.1 environment at: e\n"
          "Package Version Editable project location\n--- ---\na 1\nb 2 /here\n[notice] c\n",
          "# Name Version Build Channel\na 1 h_0\nb 2 pypi_0 pypi\nc 3 h_1 lab\n",
          R"([{"name": "a", "version": "1", "build_string": "h_0", "channel": "lab"}])"}},
        {"pixi-manifest",
         specs,
         {R"([workspace]
channels = ["c", {channel = "d", priority = 1}]
platforms = ["osx-arm64", {name = "g", platform = "linux-64", cuda = "12"}]
dependencies.w = "1.*"
[dependencies]
python = ">=3.10"
a = {version = ">=1", build = "h*", channel = "d"}
w.workspace = true
[target.unix]
constraints.b = "<2"
pypi-dependencies.c = {path = "here", editable = true, extras = ["x"]}
activation.env.A = "$CONDA_PREFIX"
[feature.f]
system-requirements.libc = {family = "glibc", version = "2.17"}
pypi-options = {find-links = [{path = "here"}], no-build-isolation = ["c"]}
[environments]
default = { # two lines
    features = ["f"],
}
)",
          R"([project]
name = "p"
optional-dependencies.e = ["b"]
[tool.pixi]
environments.default = {features = ["e"], no-default-feature = true}
)"}},
        {"pipfile",
         specs,
         {R"(source = [{name = "s", url = "https://h"}, {name = "t", url = "https://$V@i"}]
requires.python_version = "3.11"
pipenv.allow_prereleases = true
[packages]
a = {version = "*", index = "t", os_name = "== 'posix'"}
[dev-packages]
b = {git = "https://h/b", ref = "v", editable = true}
)",
          R"({"_meta": {"pipfile-spec": 6}, "default": {"a": {"version": "==1", "hashes": ["sha256:)" +
              std::string(64, 'a') + R"("]}}, "develop": {"b": {"path": "here"}}})"}},
        {"setup-cfg", specs, {R"([metadata]
name = p
[options]
python_requires = >=3.9
install_requires =
    a; os_name == "posix"
[options.extras_require]
e = file: more
f = b; c
g: p[e]
h =
    %(g)s
)"}},
        {"script-block", specs, {R"(# /// script
# dependencies = ["a", "torch"]
# [tool.uv]
# extra-build-dependencies.a = ["b", {requirement = "torch", match-runtime = true}]
# extra-build-variables.a.B = "$c"
# dependency-metadata = [{name = "a", version = "1", requires-dist = ["b"]}]
# no-build-isolation-package = ["a"]
# ///
import a
)"}}};
}

} // namespace lockstep::fuzz
