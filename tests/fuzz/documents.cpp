// Targets for text files: what indexes send, and what users and lockstep write.

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "lockfiles/lock/lock.hpp"
#include "lockfiles/manifest/manifest.hpp"
#include "lockfiles/manifest/pyproject.hpp"
#include "packages/pypi/metadata.hpp"
#include "packages/pypi/name.hpp"
#include "packages/pypi/project_page.hpp"
#include "tests/fuzz/targets.hpp"

#include <algorithm>

namespace lockstep::fuzz {
namespace {

const std::string digest(64, 'a');

constexpr std::string_view manifest_seed = R"(python = "3.12"
pypi = ["torch==2.10.0", "a[x] @ https://host/a-1-py3-none-any.whl ; os_name == 'posix'"]
conda = ["lab::ffmpeg>=7"]
indexes = ["pypi", "lab"]
constraints = ["b<2"]
exclude-newer = 2026-01-21
prerelease = "allow"
[sources]
lab = "https://me:pw@host/simple"
[package-index]
b = "lab"
[conda-names]
c = "d"
[targets.cpu]
platform = "osx-arm64"
macos = "14.0"
without = ["ffmpeg"]
[targets.gpu]
platform = "linux-64"
glibc = "2.28"
cuda = "12.8"
gpu = ["7.0", "8.0"]
torch-backend = "cu126"
find-links = ["${SDK}"]
)";

constexpr std::string_view pyproject_seed = R"([build-system]
requires = ["hatchling"]
[project]
name = "me"
requires-python = ">=3.10"
dependencies = ["torch", "a[x]>=1; os_name == 'posix'"]
optional-dependencies = { cpu = ["torch"], gpu = ["torch"], all = ["me[cpu]", "b"] }
[dependency-groups]
test = ["pytest", "me[all]"]
dev = [{ include-group = "test" }]
[tool.uv]
default-groups = "all"
constraint-dependencies = ["b<2"]
conflicts = [[{ extra = "cpu" }, { extra = "gpu" }]]
index = [{ name = "lab", url = "https://me:pw@host/simple", explicit = true }]
[tool.uv.sources]
torch = [{ index = "lab", extra = "cpu", marker = "sys_platform == 'linux'" }]
a = { git = "https://host/a.git", tag = "v1" }
b = { path = "b", editable = true }
[tool.lockstep]
python = "3.12"
ignore-uv = ["resolution"]
groups.dev.conda = ["gdb"]
[tool.lockstep.targets.cpu]
platform = "linux-64"
groups.gpu = false
)";

template <auto parse>
void page(std::string_view input) {
    for (const pypi::IndexFile& file : parse(input, "https://host/simple/a/")) {
        const std::string& name = file.filename;
        require(!name.empty() && name != ".." &&
                    name.find_first_of(std::string_view("/\\\n\x1b\0", 5)) == std::string::npos,
                "a file name is no path");
        require(to_lower(file.url.reveal()).starts_with("http"),
                "a remote page names no local file");
        require(file.url.reveal().find_first_of("# \r\n") == std::string::npos,
                "a URL fits a request line");
    }
}

void metadata(std::string_view input) {
    const auto parsed = pypi::Metadata::parse(input);
    require(pypi::is_valid_name(parsed.name), "metadata names a project");
    require(std::is_sorted(parsed.provides_extra.begin(), parsed.provides_extra.end()),
            "extras are sorted");
}

void json(std::string_view input) {
    require_stable(Json::parse(input).dump(),
                   [](const std::string& text) { return Json::parse(text).dump(); });
}

void text(std::string_view input) {
    require_stable(printable(input), printable);
    require(decode_text(input, "file").find('\r') == std::string::npos, "line ends become LF");
}

Lock empty_lock_of(const Manifest& manifest) {
    Lock lock;
    for (const TargetSpec& spec : manifest.targets) {
        lock.targets.push_back({.spec = spec});
    }
    return lock;
}

void require_readable(const Lock& lock) {
    require_stable(render_lock(lock), [](const std::string& written) {
        return render_lock(parse_lock(written, "lockstep.lock"));
    });
}

/// Whatever a manifest may say, a lock must be able to hold.
void manifest(std::string_view input) {
    require_readable(empty_lock_of(parse_manifest(input, "lockstep.toml")));
}

void pyproject(std::string_view input) {
    const bool is_manifest = has_lockstep_table(input);
    require_readable(empty_lock_of(parse_manifest(input, "pyproject.toml")));
    require(is_manifest, "what reads as a manifest is found as one");
}

void lock(std::string_view input) {
    try {
        parse_lock_section(input, "lockstep.lock", "gpu");
    } catch (const Error&) {
        // ignored: the whole lock is judged below, by another path
    }
    require_readable(parse_lock(input, "lockstep.lock"));
}

std::string lock_seed() {
    Lock seed = empty_lock_of(parse_manifest(manifest_seed, "lockstep.toml"));
    seed.targets.back().python = pypi::Version::parse("3.12.1");
    const Sha256 hash = Sha256::parse(digest);
    seed.targets.back().packages = {
        {.name = PackageName::of_project("a"),
         .version = {Ecosystem::pypi, "1+cpu"},
         .source = SourceName("pypi"),
         .extras = {"x"},
         .requirements = {LockedRequirement("b>=1")},
         .details = LockedWheel{{"a-1+cpu-py3-none-any.whl", hash, 7, Timestamp{1}}}},
        {.name = PackageName::of_conda("b"),
         .version = {Ecosystem::conda, "1"},
         .source = SourceName("conda-forge"),
         .details = LockedConda{.file = {"b-1-0.conda", hash, 7},
                                .subdir = "noarch",
                                .build = "0",
                                .depends = {LockedMatchSpec("python >=3")},
                                .noarch = conda::Noarch::python,
                                .provides = PackageName::of_project("b")}},
    };
    return render_lock(seed);
}

} // namespace

std::vector<Target> document_targets() {
    return {
        {"html-page",
         page<pypi::parse_html_page>,
         {"<!-- c --><script></script><base href=/f/><meta name=pypi:repository-version "
          "content=1.0><a href='../a%2B.whl#sha256=" +
          digest +
          "' data-requires-python=\"&gt;=3&#x2c;\" data-yanked data-core-metadata=true "
          "data-size=7 data-upload-time=2026-01-21T16:22:05Z>"}},
        {"json-page",
         page<pypi::parse_json_page>,
         {R"({"meta": {"api-version": "1.1"}, "files": [{"filename": "a.whl", "url": "../a.whl",
             "size": 7, "yanked": "why", "upload-time": "2026-01-21T16:22:05Z",
             "requires-python": ">=3", "core-metadata": true, "hashes": {"sha256": ")" +
          digest + R"("}}]})"}},
        {"metadata",
         metadata,
         {"Metadata-Version: 2.4\nName: a\nVersion: 1\nRequires-Python: >=3\nDynamic: x\n"
          "Provides-Extra: x\nRequires-Dist: b (>=1) ;\n extra == 'x'\n\nbody"}},
        {"json", json, {R"({"a": [1, -2.5e3, true, null, "\u00e9\n"], "b": {}})"}},
        {"text", text, {"\xef\xbb\xbfx\r\n\xc3\xa9\x1b", std::string("\xff\xfex\0\r\0\n\0", 8)}},
        {"manifest", manifest, {std::string(manifest_seed)}},
        {"pyproject", pyproject, {std::string(pyproject_seed)}},
        {"lock", lock, {lock_seed()}},
    };
}

} // namespace lockstep::fuzz
