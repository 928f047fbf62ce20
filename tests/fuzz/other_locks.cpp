// Targets for other tools' locks.

#include "base/text.hpp"
#include "base/text_encoding.hpp"
#include "compare/diff/comparison.hpp"
#include "compare/diff/side_files.hpp"
#include "interop/import/locks/importing.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

void other_lock(std::string_view input) {
    const TargetSpec here{.name = "a", .facts = {.glibc = Level{2, 28}}};
    const auto portable = diff::PortableFile::parse(input, "file");
    const auto sides =
        portable ? std::vector{portable->read(here, {})} : diff::parse_snapshots(input, "file");
    for (const diff::Snapshot& side : sides) {
        require(diff::compare({.origin = diff::Snapshot::Origin::foreign}, side).changes.size() <=
                    side.target.packages.size(),
                "each package changes at most once");
    }
    if (portable && portable->lock() != nullptr) {
        const auto import =
            interop::locks::import_lock(decode_text(input, "file"), "file", {.targets = {here}});
        for (const auto& pin : import.shared.conda_pins) {
            require(conda::Version::try_parse(pin.second.version).has_value(), "a pin is exact");
        }
    }
}

/// The input is both the lock and the pyproject.toml beside it.
void poetry_lock(std::string_view input) {
    const TargetSpec here{.name = "a", .facts = {.glibc = Level{2, 28}}};
    const std::string text = decode_text(input, "file");
    const auto import =
        interop::locks::import_lock(text, "file", {.targets = {here}, .all_extras = true}, text);
    for (const auto& pin : import.shared.pypi_pins) {
        require(pypi::Version::try_parse(pin.second.version).has_value(), "a pin is exact");
    }
}

std::string with_digests(std::string_view text) {
    return replace_all(text, "DIGEST", std::string(64, 'a'));
}

} // namespace

std::vector<Target> other_lock_targets() {
    return {{"uv-lock", other_lock, {with_digests(R"(version = 1
requires-python = ">=3.10"
conflicts = [[{package = "p", extra = "x"}, {package = "p", group = "g"}]]
[[package]]
name = "p"
source = {editable = "."}
dependencies = [{name = "a", extra = ["y"], marker = "extra != 'extra-1-p-x'"}]
dev-dependencies = {dev = [{name = "b"}]}
metadata = {requires-dist = [{name = "a", specifier = ">=1"}], provides-extras = ["x"]}
[[package]]
name = "a"
version = "1"
source = {registry = "https://host/simple"}
wheels = [{url = "https://host/a-1-py3-none-any.whl", hash = "sha256:DIGEST", size = 7}]
[[package]]
name = "b"
source = {git = "https://host/b?subdirectory=c#abc"}
)")}},
            {"pylock", other_lock, {with_digests(R"(lock-version = "1.0"
extras = ["x"]
[[packages]]
name = "a"
marker = "'x' not in extras"
sdist = {path = "a-1.tar.gz", hashes = {sha256 = "DIGEST"}, upload-time = 2026-01-21T16:22:05Z}
[[packages]]
name = "b"
vcs = {type = "git", url = "https://host/b", commit-id = "abc"}
)")}},
            {"poetry-lock",
             poetry_lock,
             {with_digests(R"([[package]]
name = "a"
version = "1"
groups = ["main", "dev"]
markers = {main = "extra == 'x'"}
files = [{file = "a-1-py3-none-any.whl", hash = "sha256:DIGEST"}]
source = {type = "git", url = "git@host:a", resolved_reference = "abc"}
[metadata]
lock-version = "2.1"
python-versions = "^3.10"
)"),
              with_digests(
                  R"(tool.poetry.dependencies.a = [{version = "^1", source = "s", extras = ["x"]}]
[[package]]
name = "a"
version = "1"
python-versions = ">=3.8 || <3"
source = {type = "legacy", url = "https://host/s", reference = "s"}
dependencies.a = {version = "<2", optional = true}
extras.x = ["a <2"]
[[package]]
name = "a"
version = "2"
python-versions = "*"
[metadata]
files.a = [{file = "a-1.zip", hash = "sha256:DIGEST"}]
)")}},
            {"pixi-lock", other_lock, {with_digests(R"(version: 7
platforms: [{name: p, subdir: linux-64, virtual-packages: [__cuda=12]}]
environments:
  default:
    channels: [url: "https://host/c"]
    packages:
      p: [conda: &a "https://host/c/noarch/python-3.12-0.conda", pypi: ./b]
packages:
- {conda: *a, sha256: DIGEST, depends: [b >=1], timestamp: 1700000000000}
- {pypi: ./b, name: b, requires_dist: [c]}
)")}},
            {"conda-lock", other_lock, {with_digests(R"(version: 1
metadata: {channels: [url: c], platforms: [linux-64]}
package:
- {manager: conda, platform: linux-64, url: c/noarch/a-1-0.conda, hash: {sha256: DIGEST}}
- {manager: pip, platform: linux-64, name: b, version: 1, url: b-1.zip, category: dev}
)")}},
            {"pinned-list",
             other_lock,
             {with_digests("# platform: linux-64\n@EXPLICIT\n$A/c/noarch/a-1-0.conda#DIGEST\n"),
              with_digests("-e .\na==1 ; os_name == 'posix' \\\n --hash=sha256:DIGEST\n")}}};
}

} // namespace lockstep::fuzz
