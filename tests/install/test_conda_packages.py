"""Installing conda packages."""

import json
import random
import shutil
import subprocess

import pytest

from tests.support import (
    PLACEHOLDER,
    PYTHON,
    File,
    Symlink,
    conda,
    conda_python,
    snapshot,
    wheel,
)

SITE = f"lib/python{PYTHON}/site-packages"


def sync(project, *packages, args=(), expect=0, **settings):
    project.conda_forge.add(*packages)
    project.manifest(conda=[one.record["name"] for one in packages], **settings)
    return project.run("sync", *args, expect=expect)


def output(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def project_files(name, module, version="1.0"):
    return {
        f"{SITE}/{module}/__init__.py": "conda = True\n",
        f"{SITE}/{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n",
    }


@pytest.mark.parametrize("format", ["conda", "tar.bz2"])
@pytest.mark.parametrize("size", [10, 1_500_000], ids=["small", "streamed"])
def test_files_links_folders_and_times(project, format, size):
    bulk = random.Random(1).randbytes(size)
    files = {
        "lib/libz.so.1": File(bulk, 0o755, mtime=1_600_000_000),
        "lib/libz.so": Symlink("libz.so.1"),
        "lib/dangling": Symlink("/nowhere"),
        "etc/naïve.cfg": File(f"a={PLACEHOLDER}/x:{PLACEHOLDER}", prefix="text"),
        "var/empty/": "",
    }
    sync(project, conda("z", files=files, format=format))
    prefix = project.prefix().resolve()
    tree = snapshot(prefix)
    assert (prefix / "lib/libz.so").read_bytes() == bulk
    assert tree["lib/libz.so.1"][2:] == (0o555, 1_600_000_000 * 10**9)
    assert tree["lib/dangling"][:2] == ("link", "/nowhere")
    assert tree["var/empty"].kind == "folder"
    assert (prefix / "etc/naïve.cfg").read_text() == f"a={prefix}/x:{prefix}"
    assert (prefix / "etc/naïve.cfg").stat().st_nlink == 1
    assert "info" not in tree
    project.run("verify")


def test_an_old_package_without_paths_json(project):
    default = "/opt/anaconda1anaconda2anaconda3"
    files = {
        "etc/plain": default,
        "etc/a b": PLACEHOLDER,
        "lib/x.so": f"{PLACEHOLDER}\0",
        "junk": "",
    }
    info = {
        "paths.json": None,
        "files": "etc/plain\netc/a b\nlib/x.so\n",
        "has_prefix": f'etc/plain\n"{PLACEHOLDER}" text "etc/a b"\n{PLACEHOLDER} binary lib/x.so\n',
    }
    sync(project, conda("old", files=files, info=info, format="tar.bz2"))
    prefix = project.prefix().resolve()
    assert (prefix / "etc/plain").read_text() == (prefix / "etc/a b").read_text() == str(prefix)
    assert (prefix / "lib/x.so").read_text() == str(prefix).ljust(256, "\0")
    assert not (prefix / "junk").exists()


@pytest.mark.parametrize("declared", [None, f"lib/python{PYTHON}t/site-packages"])
def test_fault_21_noarch_follows_the_interpreter(project, declared):
    project.conda_forge.clear().add(conda_python(python_site_packages_path=declared))
    files = {
        "site-packages/aaa.py": "def main(): print('ran')",
        "python-scripts/helper": File("#!/bin/sh\necho helped", 0o755),
    }
    package = conda(
        "aaa", noarch="python", depends=["python"], files=files, entry_points=["aaa = aaa:main"]
    )
    sync(project, package)
    assert (project.prefix() / (declared or SITE) / "aaa.py").exists()
    assert output(project.prefix() / "bin/aaa") == "ran\n"
    assert output(project.prefix() / "bin/helper") == "helped\n"


def test_fault_22_binary_prefixes(project, tmp_path):
    original = f"\x7fELF\0-L{PLACEHOLDER}/a:{PLACEHOLDER}/b\0tail".encode()
    package = conda("z", files={"lib/z.so": File(original, prefix="binary")})
    sync(project, package)
    prefix = project.prefix().resolve()
    expected = (
        f"\x7fELF\0-L{prefix}/a:{prefix}/b".encode().ljust(len(original) - 4, b"\0") + b"tail"
    )
    assert (prefix / "lib/z.so").read_bytes() == expected
    assert [path.read_bytes() for path in project.cache.rglob("z.so")] == [original]

    far = tmp_path / ("d" * 200) / "env"
    result = project.run("sync", "--prefix", far, expect=2)
    assert "`lib/z.so` has room for a prefix of 255 bytes" in result.stderr
    assert not list(far.parent.rglob("bin"))


@pytest.mark.parametrize(
    ("interpreter", "code"),
    [("python", "import sys; print(sys.argv[1])"), ("bash", 'echo "$1"'), ("perl", "print shift")],
)
def test_fault_23_conda_scripts_under_a_prefix_with_a_space(project, tmp_path, interpreter, code):
    files = {"bin/tool": File(f"#!{PLACEHOLDER}/bin/{interpreter}\n{code}\n", 0o755, "text")}
    if interpreter != "python":
        real = shutil.which(interpreter)
        files[f"bin/{interpreter}"] = Symlink(real)
    prefix = tmp_path / "a b/env"
    sync(project, conda("tool", files=files), args=["--prefix", prefix])
    assert output(prefix / "bin/tool", "x y", env={"PATH": "/nowhere"}).strip() == "x y"


@pytest.mark.parametrize("start", ['{} "$0" "$@"\n\' ', '"{}" -E "$0" "$@" #'])
def test_fault_23_a_shipped_trampoline_under_a_prefix_with_a_space(project, tmp_path, start):
    start = start.format(f"{PLACEHOLDER}/bin/python")
    script = f"#!/bin/sh\n'''exec' {start}'''\nimport sys\nprint(sys.prefix)\n"
    prefix = tmp_path / "a $b/env"
    package = conda("tool", files={"bin/tool": File(script, 0o755, "text")})
    sync(project, package, args=["--prefix", prefix])
    assert output(prefix / "bin/tool") == f"{prefix.resolve()}\n"


def test_fault_18_a_stand_in_may_hold_egg_info(project):
    files = {
        f"{SITE}/flame/__init__.py": "",
        f"{SITE}/Flame-2.0-py{PYTHON}.egg-info": "Name: Flame",
    }
    project.pypi.add(wheel("addon", requires=["flame>=2"]), wheel("flame", "2.0"))
    package = conda("pyflame", "2.0", depends=["python"], files=files)
    sync(project, package, pypi=["addon"], conda_names={"pyflame": "flame"})
    assert not list(project.site_packages().glob("flame*.dist-info"))


@pytest.mark.parametrize("held", ["", "other"])
def test_fault_18_a_stand_in_without_the_project_names_the_mending_line(project, held):
    files = project_files(held, held) if held else {"lib/libflame.so": ""}
    package = conda("flame", depends=["python"], files=files)
    project.pypi.add(wheel("addon", requires=["flame"]), wheel("flame"))
    result = sync(project, package, pypi=["addon"], expect=2)
    assert "[conda-names]" in result.stderr
    assert f'flame = "{held}"' in result.stderr
    project.manifest(conda=["flame"], pypi=["addon"], conda_names={"flame": held})
    project.run("lock")
    assert project.python("import flame; print(flame.__version__)") == "1.0"


@pytest.mark.parametrize("held", ["flame", "unrelated"])
def test_fault_18_a_collision_with_a_wheel_names_the_mending_line(project, held):
    package = conda("pyflame", depends=["python"], files=project_files(held, "flame"))
    project.pypi.add(wheel("flame"))
    result = sync(project, package, pypi=["flame"], expect=2)
    assert "the conda package `pyflame` collides with the wheel `flame`" in result.stderr
    assert 'pyflame = "flame"' in result.stderr
    assert not project.prefix().exists()
    project.manifest(conda=["pyflame"], pypi=["flame"], conda_names={"pyflame": "flame"})
    project.run("lock")
    assert project.python("import flame; print(flame.conda)") == "True"


def test_a_conda_package_and_a_wheel_may_differ_in_stray_files(project):
    strays = ["LICENSE", "tests/__init__.py"]
    in_data = {"scripts/tool": "wheel"}
    project.pypi.add(wheel("app", files=dict.fromkeys(strays, "wheel"), data=in_data))
    paths = ["bin/tool", *(f"{SITE}/{stray}" for stray in strays)]
    result = sync(project, conda("tool", files=dict.fromkeys(paths, "conda")), pypi=["app"])
    assert "`bin/tool` and 2 other files with different contents; `tool` wins" in result.stderr
    assert [(project.prefix() / path).read_text() for path in paths] == ["conda"] * 3
    project.run("verify")


def test_a_conda_package_and_a_wheel_may_not_differ_in_a_native_library(project):
    project.pypi.add(wheel("blas", data={"data/lib/libblas.so": "wheel"}))
    package = conda("libblas", files={"lib/libblas.so": "conda"})
    assert "collides with the wheel" in sync(project, package, pypi=["blas"], expect=2).stderr


def test_fault_19_a_package_moves_from_a_wheel_to_conda(project):
    project.pypi.add(wheel("geo-core", files={"geo/__init__.py": "", "geo/old.py": ""}))
    project.manifest(pypi=["geo-core"])
    project.run("sync")
    project.conda_forge.add(conda("geo", depends=["python"], files=project_files("geo", "geo")))
    project.manifest(conda=["geo"])
    project.run("lock", "--refresh")
    project.run("sync")
    updated = snapshot(project.prefix())
    shutil.rmtree(project.root / ".lockstep")
    project.run("sync")
    assert updated == snapshot(project.prefix())
    assert f"{SITE}/geo/old.py" not in updated


def test_a_file_behind_another_packages_symlink_lands_where_it_leads(project):
    links = conda("links", files={"lib64": Symlink("lib"), "lib/up": Symlink("../share")})
    sync(project, links, conda("a", files={"lib64/up/a.txt": "a", "lib64/b": Symlink("up")}))
    tree = snapshot(project.prefix())
    assert (tree["share/a.txt"].kind, tree["lib/b"].kind) == ("file", "link")
    project.run("verify")


def test_a_dependent_package_wins_a_collision(project):
    base = conda("zbase", files={"etc/x": "base"})
    result = sync(project, base, conda("addon", depends=["zbase"], files={"etc/x": "addon"}))
    assert (project.prefix() / "etc/x").read_text() == "addon"
    assert "`addon` wins" in result.stderr


HOOK = """
echo "$PKG_NAME $PKG_VERSION $PREFIX" > "$PREFIX/share/made"
chmod u+w "$PREFIX/share/kept"; echo more >> "$PREFIX/share/kept"; rm -f "$PREFIX/share/gone"
echo "read the manual" > "$PREFIX/.messages.txt"
"""


def test_link_scripts_run_only_when_allowed(project, tmp_path):
    files = {"share/kept": "kept\n", "share/gone": ""}
    hook = conda("hook", files=files, scripts={"post-link": HOOK})
    assert 'allow-link-scripts = ["hook"]' in sync(project, hook, expect=2).stderr
    assert not project.prefix().exists()

    project.manifest(conda=["hook"], allow_link_scripts=["hook"])
    project.run("lock")
    assert "read the manual" in project.run("sync").stderr
    assert (
        project.prefix() / "share/made"
    ).read_text() == f"hook 1.0 {project.prefix().resolve()}\n"
    assert [path.read_text() for path in project.cache.rglob("kept")] == ["kept\n"]
    project.run("sync", "--prefix", tmp_path / "other")
    here = project.run("verify", "--json").json
    assert (
        here["digest"]
        == project.run("verify", "--json", "--prefix", tmp_path / "other").json["digest"]
    )


def test_the_cache_that_fontconfig_fills_is_no_damage(project):
    sync(project, conda("fontconfig", files={"var/cache/fontconfig/.leave": ""}))
    digest = project.run("verify", "--json").json["digest"]
    (project.prefix() / "var/cache/fontconfig/0123-le64.cache-9").write_text("fonts")
    assert project.run("verify", "--json").json["digest"] == digest
    assert "warning" not in project.run("sync").stderr
    (project.prefix() / "var/cache/other").touch()
    project.run("verify", expect=1)


def test_a_failing_link_script_fails_the_install(project):
    hook = conda("hook", scripts={"post-link": "echo no licence; exit 3"})
    result = sync(project, hook, allow_link_scripts=["hook"], expect=2)
    assert "the link script of `hook` failed with status 3" in result.stderr
    assert "no licence" in result.stderr
    assert not project.prefix().exists()


def test_records_hold_no_address_or_path_of_this_machine(project):
    files = {"etc/cfg": File(PLACEHOLDER, prefix="text"), 'etc/"q"': ""}
    package = conda("cfg", files=files, license="MIT")
    sync(project, package)
    for path in (project.prefix() / "conda-meta").iterdir():
        for private in (project.server.url, project.cache, project.root):
            assert str(private) not in path.read_text()
    record = json.loads((project.prefix() / "conda-meta/cfg-1.0-h0_0.json").read_text())
    assert (record["sha256"], record["license"]) == (package.sha256, "MIT")
    assert record["files"] == ['etc/"q"', "etc/cfg"]
    assert [entry["_path"] for entry in record["paths_data"]["paths"]] == record["files"]


def test_micromamba_lists_what_was_installed(project):
    micromamba = shutil.which("micromamba") or pytest.skip("no micromamba")
    sync(project, conda("z", "1.3"), conda("geo", noarch="python", depends=["python"]))
    command = [
        micromamba,
        "list",
        "--no-rc",
        "--offline",
        "--no-pip",
        "--json",
        "-p",
        project.prefix(),
    ]
    listed = json.loads(output(*command, env=project.environment()))
    packages = listed["packages"] if isinstance(listed, dict) else listed
    assert {one["name"]: one["version"] for one in packages} == {
        "geo": "1.0",
        "python": f"{PYTHON}.0",
        "z": "1.3",
    }
