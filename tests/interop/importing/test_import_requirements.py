"""`import` of pip's requirements files."""

import pytest

from tests.support import PYTHON, wheel
from tests.support.imports import comments, import_text, skip_as_told, write_files, written
from tests.support.source_projects import source_package, write_project

A, B, C = (f"sha256:{digit * 64}" for digit in "abc")
TWO_TARGETS = {"cpu": {"platform": "linux-64"}, "mac": {"platform": "osx-arm64"}}


@pytest.mark.parametrize(
    ("line", "request_"),
    [
        ("Foo_Bar [X, y] >= 1 , <2  # why", "foo-bar[x,y]>=1,<2"),
        ("foo \\\n  ==1.\\\n0", "foo==1.0"),
        ("foo==1;os_name=='a -b'", 'foo==1; os_name == "a -b"'),
        ("foo @ https://h/f;1.zip; os_name=='nt'", 'foo @ https://h/f;1.zip ; os_name == "nt"'),
        ("https://h/Foo_B-1-py3-none-any.whl", "foo-b @ https://h/Foo_B-1-py3-none-any.whl"),
        ("https://h/foo-bar-1.2.tar.gz", "foo-bar @ https://h/foo-bar-1.2.tar.gz"),
        ("https://h/o/foo/archive/main.zip", "foo @ https://h/o/foo/archive/main.zip"),
        ("git+https://h/o/Foo.git@a/b", "foo @ git+https://h/o/Foo.git@a/b"),
        ("git+ssh://git@h/o/foo.git", "foo @ git+ssh://git@h/o/foo.git"),
        ("git+https://h/r#egg=foo[x]&subdirectory=s", "foo[x] @ git+https://h/r#subdirectory=s"),
        ("dist\\foo-1-py3-none-any.whl[x]", "foo[x] @ ./dist/foo-1-py3-none-any.whl"),
        ("./my foo", "my-foo @ file:./my%20foo"),
        ("${SDK}/foo-1-py3-none-any.whl", "foo @ ${SDK}/foo-1-py3-none-any.whl"),
        ("foo==${VERSION}", "foo==7"),
        (f"https://h/foo-1.zip --hash {A}", f"foo @ https://h/foo-1.zip#sha256={'a' * 64}"),
    ],
)
def test_a_line_becomes_a_request(project, line, request_):
    import_text(project, line, env={"VERSION": "7", "SDK": "/sdk"})
    assert written(project)["pypi"] == [request_]
    assert "build" not in written(project)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("-i https://h/simple/", {"indexes": ["https://h/simple"]}),
        ("--index-url=https://download.pytorch.org/whl/cu126/", {"indexes": ["pytorch-cu126"]}),
        (
            "--extra-index 'https://download.pytorch.org/whl/nightly/cpu'",
            {"indexes": ["pypi", "pytorch-nightly-cpu"], "index-strategy": "merged"},
        ),
        ("--no-index\n-i https://h/\n-fwheels", {"indexes": [], "find-links": ["./wheels"]}),
        ("-f ${SDK} --pre", {"find-links": ["${SDK}"], "prerelease": "allow"}),
        ("--no-binary a,:none:,B_c", {"build": {"b-c": {"from-source": True}}}),
        ("--only-binary=:all:", {"only-binary": ["*"]}),
        ("-e git+https://h/r@v1#egg=foo", {"build": {"foo": {"editable": True}}}),
        ("a -C x.y=1", {"build": {"a": {"config-settings": {"x.y": "1"}}}}),
        ("python==3.11", {"python": "3.11", "pypi": []}),
        ("# conda list -e\nzlib=1.3=h_0\nsix=1.16=pypi_0", {"pypi": ["six==1.16"]}),
    ],
)
def test_options_become_settings(project, text, settings):
    import_text(project, text)
    assert {key: written(project)[key] for key in settings} == settings


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        ("--no-binary :all:", "--no-binary :all:"),
        ("--prefer-binary", "--prefer-binary"),
        ("hg+https://h/foo#egg=foo", "hg+https://h/foo#egg=foo"),
        ("foo==${UNSET}", "foo==${UNSET}"),
        ("-e .", "-e ."),
        ("-r absent.txt", "-r absent.txt"),
        ("-c https://h/constraints.txt", "-c https://h/constraints.txt"),
        (f"foo==1 --hash=sha512:{'d' * 128}", "d" * 128),
    ],
)
def test_a_loss_stops_the_import_or_is_kept_as_a_comment(project, line, kept):
    refusal = import_text(project, f"six\n\n{line}\n", expect=2)
    assert "cause: input.txt:3: " in refusal.stderr
    assert not project.manifest_path.exists()
    assert "warning: input.txt:3: " in skip_as_told(project, refusal).stderr
    assert kept in comments(project)
    assert "six" in written(project)["pypi"]
    assert not project.run("import", "input.txt", "--skip-unsupported", "--json").json["changed"]


def test_what_changes_no_package_is_only_warned_of(project):
    result = import_text(
        project, "--trusted-host h\nsix -i https://h/simple\n--pre torch", "--json"
    )
    remarks = result.json["remarks"]
    assert [(one["line"], one["imported"]) for one in remarks] == [(1, True), (2, True), (3, True)]
    assert result.stderr.count("warning:") == 3


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("foo bar", "an entry of its own"),
        ("foo=1", "=="),
        ("--index-ulr x", "did you mean `--index-url`"),
        ("-r", "needs a value"),
        ("-r input.txt", "includes itself"),
        ("foo==1 --hash=sha256:abc", "64 hexadecimal digits"),
        (f"foo>1 --hash={A}", "no exact version"),
        (f"six==1 --hash={B}", "other hashes"),
        ("<<<<<<< HEAD", "merge conflict"),
        ("from setuptools import setup", "setuptools"),
    ],
)
def test_an_invalid_line_is_refused_with_its_cause(project, line, cause):
    result = import_text(project, f"six==1 --hash={A}\n{line}\n", expect=2)
    assert "input.txt:2: " in result.stderr
    assert cause in result.stderr
    assert not project.manifest_path.exists()


def test_includes_start_at_their_file_and_are_read_once(project):
    write_files(
        project,
        {
            "r/dev.txt": "-r base.txt\n-c ../limits.txt\n-r sub/more.txt\nnumpy<3",
            "r/base.txt": "numpy>=1\n-f wheels",
            "r/wheels/keep": "",
            "r/sub/more.txt": "-r ../base.txt\n--bad",
            "limits.txt": f"six[x]==1 --hash={A}\n-r r/extra.txt",
            "r/extra.txt": "rich",
        },
    )
    assert "r/sub/more.txt:2: " in project.run("import", "r/dev.txt", expect=2).stderr
    write_files(project, {"r/sub/more.txt": "-r ../dev.txt"})
    chain = "r/dev.txt -> r/sub/more.txt -> r/dev.txt"
    assert chain in project.run("import", "r/dev.txt", expect=2).stderr
    write_files(project, {"r/sub/more.txt": "-r ../base.txt"})
    project.run("import", "r/dev.txt")
    manifest = written(project)
    assert manifest["pypi"] == ["numpy>=1", "numpy<3", "rich"]
    assert manifest["constraints"] == ["six==1"]
    assert manifest["find-links"] == ["./r/wheels"]
    assert manifest["pypi-pins"] == {"six": {"version": "1", "hashes": [A]}}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", "[project]\nname = 'My.Lib'"),
        ("pyproject.toml", "[tool.poetry]\nname = 'my-lib'"),
        ("setup.cfg", "[metadata]\nname = my_lib"),
        ("setup.py", "name = other()\nsetup(name='my-lib', version='1')"),
    ],
)
def test_a_folder_is_named_by_its_files_and_found_where_pip_looks(project, name, text):
    write_files(project, {name: text})
    import_text(project, "-e .[dev]", name="requirements/dev.txt")
    assert written(project)["pypi"] == ["my-lib[dev] @ ."]
    assert written(project)["build"] == {"my-lib": {"editable": True}}


def test_paths_are_rebased_on_the_project(project):
    project.manifest()
    write_files(project, {"a/r.txt": "../lib\n-f w", "lib/PKG-INFO": "Name: core"})
    project.run("import", "r.txt", cwd=project.root / "a")
    assert written(project)["pypi"] == ["core @ ./lib"]
    assert written(project)["find-links"] == ["./a/w"]


def test_markers_choose_each_targets_pin(project):
    project.manifest(targets=TWO_TARGETS)
    result = import_text(
        project,
        f"x==1; sys_platform == 'linux' --hash={A}\n"
        f"x==2; sys_platform == 'darwin' --hash={B}\n"
        f"x==3; python_version < '3.9' --hash={C}\n",
    )
    targets = written(project)["targets"]
    assert len(written(project)["pypi"]) == 3
    assert targets["cpu"]["pypi-pins"] == {"x": {"version": "1", "hashes": [A]}}
    assert targets["mac"]["pypi-pins"] == {"x": {"version": "2", "hashes": [B]}}
    assert "input.txt:3: " in result.stderr
    assert C in comments(project)


@pytest.mark.parametrize(
    "line",
    [
        "-i https://me:hunter2@h/simple",
        "-r https://me:hunter2@h/r.txt",
        "foo -f https://me:hunter2@h/",
        "git+https://hunter2@h/foo",
        "foo @ https://me:hunter2@h/a.zip ; bad",
        "foo https://me:hunter2@h/a.zip",
        "--index-urlhttps://me:hunter2@h/",
        "hg+https://me:hunter2@h/foo",
    ],
)
def test_a_password_reaches_no_message_or_comment(project, line):
    project.manifest()
    result = import_text(project, line, "--json", "-v", expect=None)
    assert "hunter2" not in result.stdout + result.stderr + project.manifest_path.read_text()


def test_hashes_bind_the_lock_and_the_install(project):
    app, lib = wheel("app", "1.0", requires=["lib"]), wheel("lib", "1.0")
    project.pypi.add(app, lib, wheel("lib", "2.0"))
    text = f"app==1.0 --hash=sha256:{app.sha256}\nlib==1.0 --hash={A} --hash=sha256:{lib.sha256}\n"
    import_text(project, text, "--python", PYTHON)
    assert not project.server.requests
    assert not project.lock_path.exists()
    project.run("lock")
    project.run("sync")
    assert project.python("import lib; print(lib.__version__)") == "1.0"

    before = project.manifest_path.read_bytes(), project.lock_path.read_bytes()
    result = import_text(project, f"lib==1.0 --hash={A}", "--lock", expect=1)
    assert "hash" in result.stderr
    assert (project.manifest_path.read_bytes(), project.lock_path.read_bytes()) == before
    project.run("import", "input.txt", "--no-lock")
    project.run("lock", expect=1)


def test_an_extra_index_competes_as_in_pip(project):
    project.pypi.add(wheel("lib", "1.0"))
    other = project.index("other").add(wheel("lib", "2.0"))
    import_text(project, f"--extra-index-url {other.url}\nlib", "--lock", "--python", PYTHON)
    assert project.versions()["lib"] == "2.0"


def test_fault_14_utf_16_gives_the_same_lock(project):
    project.pypi.add(wheel("app", "1.0"), wheel("app", "2.0"), wheel("lib", "1.0"))
    text = "app==1.0\nlib==1.0\n"
    locks = set()
    for saved in (
        text.encode(),
        text.encode("utf-8-sig"),
        ("\ufeff" + text.replace("\n", "\r\n")).encode("utf-16-le"),
    ):
        (project.root / "requirements.txt").write_bytes(saved)
        project.run("import", "requirements.txt", "--lock", "--python", PYTHON)
        assert project.versions()["app"] == "1.0"
        locks.add(project.lock_path.read_bytes())
        project.lock_path.unlink()
        project.manifest_path.unlink()
    assert len(locks) == 1


@pytest.mark.parametrize(
    ("text", "backend"),
    [
        (f"torch==2.7.1 --hash={A}", "pypi"),
        ("torch==2.7.1\nnvidia-cublas-cu12==12.6.4.1", "pypi"),
        ("torch==2.7.1", None),
        (f"torch==2.7.1+cpu --hash={A}", None),
        (f"-i https://h/simple\ntorch==2.7.1 --hash={A}", None),
    ],
)
def test_a_pinned_build_of_torch_keeps_its_source(project, text, backend):
    import_text(project, text)
    assert written(project).get("torch-backend") == backend


def test_the_hashes_of_pypis_torch_lock_on_a_cpu_target(project):
    torch = wheel("torch", "2.10.0")
    project.pypi.add(torch)
    project.index("pytorch-cpu").add(wheel("torch", "2.10.0+cpu"))
    project.manifest()
    import_text(project, f"torch==2.10.0 --hash=sha256:{torch.sha256}", "--lock")
    assert project.packages()["torch"]["sha256"] == torch.sha256


def test_source_packages_are_imported_and_installed(project):
    folder = write_project(project.root / "my code", "mine")
    archive = source_package("fast", "2.0")
    project.pypi.add(archive, wheel("fast", "2.0"))
    text = f"-e './my code'\n--no-binary fast\nfast==2.0 --hash=sha256:{archive.sha256}"
    import_text(project, text, "--lock", "--python", PYTHON)
    assert project.packages()["fast"]["kind"] == "sdist"
    project.run("sync")
    (folder / "late.py").write_text("value = 7\n")
    assert project.python("import fast, late; print(late.value)") == "7"
