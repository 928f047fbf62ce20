"""After `import`, `lock` picks the files of the other tool's lock, though newer ones exist."""

import codecs
import re
import tomllib

import pytest

from tests.support import HOST_SUBDIR, PYTHON, conda, conda_python, wheel
from tests.support.mixed_project import lock_mixed
from tests.support.other_locks import (
    CHANNELS,
    FILES,
    conda_lock,
    explicit,
    needs_built_in_addresses,
    pixi_lock,
    pylock,
    pylock_package,
    url_of,
    uv_lock,
    uv_package,
    uv_project,
)

pytestmark = needs_built_in_addresses

APP = wheel("app", "1.0", requires=["lib"])
LIB = wheel("lib", "1.0")
TOOL = conda("tool", "1.0", depends=["libz >=1"])
LIBZ = conda("libz", "1.0", build="a_0")
INTERPRETER = conda_python()
CONDA = [TOOL, LIBZ, INTERPRETER]
UV = [uv_project("app>=1"), uv_package(APP, dependencies=[{"name": "lib"}]), uv_package(LIB)]
SAMPLES = {
    "uv": (uv_lock(*UV), [APP, LIB, INTERPRETER]),
    "pylock": (pylock(pylock_package(APP), pylock_package(LIB)), [APP, LIB, INTERPRETER]),
    "pixi-6": (pixi_lock(HOST_SUBDIR, *CONDA, APP, LIB), [*CONDA, APP, LIB]),
    "pixi-7": (pixi_lock(HOST_SUBDIR, *CONDA, APP, LIB, version=7), [*CONDA, APP, LIB]),
    "conda-lock": (conda_lock(HOST_SUBDIR, *CONDA, APP, LIB), [*CONDA, APP, LIB]),
    "explicit": (f"# platform: {HOST_SUBDIR}\n" + explicit(*CONDA), CONDA),
}


@pytest.fixture(autouse=True)
def sources(project):
    project.pypi.add(APP, LIB, wheel("app", "2.0"), wheel("lib", "2.0"), wheel("lib", build="1"))
    newer = [conda("tool", "2.0"), conda("libz", "1.0", build="b_1", build_number=1)]
    project.conda_forge.add(*CONDA, *newer)


def imported(project, text, *options, expect=0):
    """The name tells nothing of the format."""
    (project.root / "theirs").write_bytes(text if isinstance(text, bytes) else text.encode())
    return project.run("import", "theirs", *options, expect=expect).stderr


def manifest(project):
    return tomllib.loads(project.manifest_path.read_text())


def locked(project, target=None):
    project.run("lock")
    return {(one["file"], one["sha256"]) for one in project.listed(target)}


def files(*packages):
    return {(one.filename, one.sha256) for one in packages}


@pytest.mark.parametrize("format", SAMPLES)
def test_the_same_files_are_locked(project, format):
    text, packages = SAMPLES[format]
    imported(project, text)
    assert locked(project) == files(*packages)
    assert manifest(project)["python"] == PYTHON
    assert ".example" not in project.manifest_path.read_text()
    project.run("diff", "theirs", "lockstep.lock")


@pytest.mark.parametrize("format", SAMPLES)
def test_a_lock_as_people_save_it_gives_the_same_manifest(project, format):
    text = SAMPLES[format][0]
    imported(project, text)
    clean = manifest(project)
    shouted = re.sub(r"[0-9a-f]{32,}|(?<=name)[ =:\"]+\w+", lambda found: found[0].upper(), text)
    for variant in [
        text.replace("\n", "\r\n").encode("utf-16"),
        codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
        codecs.BOM_UTF8 + text.replace("\n", "\r\n\r\n").encode(),
        text.replace("\n", "\t# why\n"),
        text.replace(" = ", "\t=\t").replace(": ", ":\t"),
        shouted.replace("@EXPLICIT", "@explicit").replace("version", "Version"),
    ]:
        project.manifest_path.unlink()
        imported(project, variant)
        assert manifest(project) == clean


@pytest.mark.parametrize("format", SAMPLES)
def test_a_file_that_changed_since_is_not_locked(project, format):
    imported(project, SAMPLES[format][0])
    project.pypi.add(wheel("app", "1.0", requires=["lib"], files={"app.py": "changed"}))
    project.conda_forge.add(conda("tool", "1.0", depends=["libz >=1"], files={"a": "changed"}))
    assert "hash" in project.run("lock", expect=1).stderr


@pytest.mark.parametrize("format", ["pylock", "requirements", "conda-lock", "conda-explicit"])
def test_an_export_does_not_differ_from_its_lock(project, format):
    lock_mixed(project)
    project.run("export", "--format", format, "--out", "exported")
    found = project.run("diff", "exported", "lockstep.lock", "--json", "--exit-zero").json
    is_conda = format == "conda-explicit"
    left_out = {
        name
        for name, one in project.packages().items()
        if format != "conda-lock" and (one["kind"] == "conda") != is_conda
    }
    assert {change["name"] for change in found["changes"]} <= left_out


def test_only_what_nothing_needs_is_asked_for(project):
    ring = [conda("a", depends=["b"]), conda("b", depends=["a"])]
    project.conda_forge.add(*ring)
    imported(project, pixi_lock(HOST_SUBDIR, *CONDA, *ring))
    assert sorted(manifest(project)["conda"]) == ["a", "tool"]
    assert locked(project) == files(*CONDA, *ring)


@pytest.mark.parametrize("site", [None, "lib/python3.13t/site-packages"])
def test_fault_21_a_noarch_package_before_python_lands_in_its_site_packages(project, site):
    code = {"site-packages/greet.py": "def main():\n    print('hello')\n"}
    greet = conda(
        "greet",
        noarch="python",
        depends=["python"],
        files=code,
        entry_points=["greet = greet:main"],
    )
    python = conda_python("3.13.1", python_site_packages_path=site) if site else INTERPRETER
    project.conda_forge.add(greet, python)
    imported(project, explicit(greet, python))
    assert project.run("run", "greet").stdout == "hello\n"
    assert (project.prefix() / (site or f"lib/python{PYTHON}/site-packages") / "greet.py").exists()


def test_a_lock_for_cuda_says_what_the_target_lacks(project):
    packages = [conda("kernel", depends=["__cuda", "cuda-version"]), conda("cuda-version", "12.9")]
    project.conda_forge.add(*packages)
    project.manifest(python=None)
    assert 'add `cuda = "12.9"` under `[targets.cpu]`' in imported(
        project, conda_lock(HOST_SUBDIR, *packages), expect=2
    )
    text = project.manifest_path.read_text()
    project.manifest(text.replace("[targets.cpu]", '[targets.cpu]\ncuda = "12.9"'))
    project.run("import", "theirs")
    assert locked(project) == files(*packages)


def test_a_list_without_python_gets_none(project):
    imported(project, explicit(LIBZ))
    assert locked(project) == files(LIBZ)


def test_a_package_stays_with_its_channel_and_no_token_is_kept(project):
    theirs = conda("libz", "0.9")
    lab = project.channel("lab").add(theirs)
    del project.mirrors["lab"]
    url = f"{lab.url}/{theirs.subdir}/{theirs.filename}".replace("//", "//me:secret@")
    imported(
        project, explicit(INTERPRETER, conda("tool", "2.0")) + f"{url}#sha256:{theirs.sha256}\n"
    )
    assert "secret" not in project.manifest_path.read_text()
    project.env["HOST_127_0_0_1_PASSWORD"] = "secret"
    assert locked(project) == files(INTERPRETER, conda("tool", "2.0"), theirs)
    assert project.packages()["libz"]["source"] == "lab"


def test_a_package_stays_with_its_index(project):
    own = wheel("lib", "0.5")
    lab = project.index("lab").add(own)
    imported(project, uv_lock(*UV[:2], uv_package(own, index=lab.url)))
    assert locked(project) == files(APP, own, INTERPRETER)


@pytest.mark.parametrize("variant", ["", "cpu", "cu128"])
def test_torch_stays_where_the_lock_took_it_from(project, variant):
    tag = "py3-none-any"
    builds = {
        one: wheel("torch", f"2.10.0+{one}".strip("+"), tag=tag) for one in ("", "cpu", "cu128")
    }
    for name, build in builds.items():
        (project.index(f"pytorch-{name}") if name else project.pypi).add(build)
    index = {"index": f"https://download.pytorch.org/whl/{variant}"} if variant else {}
    imported(
        project, uv_lock(uv_project("torch", "lib"), uv_package(builds[variant], **index), UV[2])
    )
    assert manifest(project)["torch-backend"] == (variant or "pypi")
    assert locked(project) == files(builds[variant], LIB, INTERPRETER)


def test_forks_are_pinned_per_target_and_the_rest_is_named_by_line(project):
    project.manifest(targets={"cpu": {}, "mac": {"platform": "osx-arm64"}})
    project.conda_forge.add(conda_python(subdir="osx-arm64"))
    text = pylock(
        pylock_package(LIB, marker="sys_platform == 'linux'"),
        pylock_package(wheel("lib", "2.0"), marker="sys_platform == 'darwin'"),
        pylock_package(wheel("lib", "3.0"), marker="sys_platform == 'win32'"),
        pylock_package(APP, marker="'tools' in extras"),
        extras=["tools"],
    )
    line = text.splitlines().index('version = "3.0"') - 1
    assert f"theirs:{line}: `lib 3.0` is not pinned" in imported(project, text)
    assert manifest(project)["pypi-pins"].keys() == {"app"}
    project.run("lock")
    assert [project.versions(name)["lib"] for name in ("cpu", "mac")] == ["1.0", "2.0"]
    assert "app" not in project.versions("cpu")


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ([], {"base"}),
        (["--extra", "A", "--extra", "b"], {"base", "both"}),
        (["--extra", "a"], {"base"}),
        (["--all-extras", "--group", "docs"], {"base", "both"}),
    ],
)
def test_extras_and_groups_of_a_pylock(project, options, names):
    text = pylock(
        pylock_package(wheel("base"), marker="'default' in dependency_groups"),
        pylock_package(wheel("both"), marker="'a' in extras and 'b' in extras"),
        pylock_package(wheel("docs"), marker="'docs' in dependency_groups"),
        extras=["a", "b"],
        dependency_groups=["docs"],
        default_groups=["default"],
    )
    imported(project, text, *options)
    assert set(manifest(project)["pypi"]) == names
    assert manifest(project)["groups"]["docs"] == {"pypi": ["docs"]}
    assert manifest(project).get("default-groups") == (["docs"] if "docs" in options else None)


def test_python_is_one_that_the_lock_has_wheels_for(project):
    native = wheel("fast", tag="cp310-cp310-any")
    imported(
        project,
        pylock(
            pylock_package(wheel("fast", tag="py310-none-any"), native), requires_python="<3.11"
        ),
    )
    assert manifest(project)["python"] == "3.10"


def test_source_entries_become_source_requirements(project):
    commit, url = "a" * 40, f"{project.server.url}/x.git"
    sources = {
        "repo": {"git": f"{url}?subdirectory=py&branch=main#{commit}"},
        "local": {"directory": "libs/local"},
        "edited": {"editable": "../edited"},
        "direct": {"url": f"{FILES}/direct-1.0-py3-none-any.whl"},
    }
    packages = [{"name": name, "version": "1.0", "source": one} for name, one in sources.items()]
    imported(project, uv_lock(uv_project(*sources), *packages))
    assert sorted(manifest(project)["pypi"]) == [
        f"direct @ {FILES}/direct-1.0-py3-none-any.whl",
        "edited @ ../edited",
        "local @ ./libs/local",
        f"repo @ git+{url}@{commit}#subdirectory=py",
    ]
    assert manifest(project)["build"] == {"edited": {"editable": True}}


def test_a_wheel_of_no_known_index_is_taken_by_its_address(project):
    wheels = [{"url": project.pypi.file_url(LIB), "hashes": {"sha256": LIB.sha256}}]
    imported(project, pylock({"name": "lib", "wheels": wheels}))
    assert locked(project) == files(LIB, INTERPRETER)


def test_a_target_that_the_lock_does_not_serve_is_left_alone(project):
    project.manifest(targets={"cpu": {}, "mac": {"platform": "osx-arm64"}})
    project.conda_forge.add(conda_python(subdir="osx-arm64"))
    assert "`mac` gets nothing" in imported(project, SAMPLES["pixi-6"][0])
    assert locked(project, "cpu") == files(*CONDA, APP, LIB)
    assert project.versions("mac").keys() == {"python"}


BOMB = "".join(f"k{n}: &k{n} [*k{n - 1}, *k{n - 1}, *k{n - 1}]\n" for n in range(1, 28))
PIXI = "version: 6\nenvironments: {}\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PIXI + "packages: " + "[" * 50_000, "theirs:3: this YAML is nested over 32 deep"),
        (PIXI + "k0: &k0 x\n" + BOMB, "expand too far"),
        (PIXI + "a: &a [*a]\n", "within its own anchor"),
        (PIXI.replace("6", "8"), "version 8 of pixi.lock"),
        (PIXI.replace("6", "5"), "run a newer `pixi lock`"),
        (SAMPLES["pixi-6"][0].split("\n- pypi")[0], "is not defined under `packages`"),
        ("<<<<<<< HEAD\n" + SAMPLES["uv"][0], "merge"),
        (uv_lock(*UV[:2]), "the dependency `lib` fits none"),
        (uv_lock(*UV, version=2), "version 2 of uv.lock"),
        (uv_lock(*UV).replace(LIB.sha256, "abc"), "expected 64 digits, found 3"),
        (pylock(lock_version="2.0"), "version 2.0 of pylock.toml"),
        (pylock({"name": "a"}), "needs exactly one kind of source"),
        (pylock(pylock_package(LIB), pylock_package(LIB)), "`lib` is locked twice"),
        (pylock(environments=["sys_platform == 'win32'"]), "only for `sys_platform == 'win32'`"),
        ("@EXPLICIT\nnumpy=2\n", "theirs:2: `numpy=2` is no conda package"),
        (f"@EXPLICIT\n{url_of(LIBZ)}#12\n", "is no md5 digest"),
        (explicit(LIBZ) + f"{CHANNELS}/a/win-64/b-1-0.conda\n", "theirs:3: `b` is for win-64"),
    ],
    ids=range(17),
)
def test_a_bad_lock_is_refused_with_its_cause(project, text, cause):
    assert cause in imported(project, text, expect=2)
    assert not project.manifest_path.exists()


@pytest.mark.parametrize("option", ["--extra", "--group", "--environment"])
def test_a_part_that_the_lock_lacks_is_refused(project, option):
    assert f"has no {option[2:]} `x`" in imported(
        project, SAMPLES["pixi-7"][0], option, "x", expect=2
    )
