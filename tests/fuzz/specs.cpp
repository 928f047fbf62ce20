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
          "sources.c={path='c',editable=true,marker='os_name==\"posix\"'}\n"}}};
}

} // namespace lockstep::fuzz
