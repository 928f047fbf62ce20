"""What `export` writes for containers. tests/real/test_images.py builds from it."""

import re

import pytest

from tests.support import wheel
from tests.support.pyprojects import write_pyproject

FORMATS = ("dockerfile", "apptainer")


def recipe(project, kind, *args, expect=0):
    result = project.run("export", "--format", kind, *args, expect=expect)
    return result.stderr if expect else result.stdout


def with_wheels_in(project, folder, written=None):
    app = wheel("app")
    (project.root / folder).mkdir(exist_ok=True)
    (project.root / folder / app.filename).write_bytes(app.data)
    project.manifest(pypi=["app"], find_links=[written or folder])
    project.run("lock")


def test_the_base_has_the_targets_glibc_and_python(project):
    targets = {
        "old": {"glibc": "2.17"},
        "new": {"glibc": "2.31"},
        "venv": {"interpreter": "system"},
        "future": {"glibc": "2.99"},
        "mac": {"platform": "osx-arm64", "interpreter": "system"},
    }
    project.manifest(python="3.12", targets=targets)
    project.run("lock")
    bases = {"old": "almalinux:8", "new": "almalinux:9", "venv": "python:3.12-slim"}
    for name, base in bases.items():
        assert f"\nFROM {base}\n" in recipe(project, "dockerfile", "--target", name)
        assert f"Bootstrap: docker\nFrom: {base}\n" in recipe(
            project, "apptainer", "--target", name
        )
    for kind in FORMATS:
        assert "`--base`" in recipe(project, kind, "--target", "future", expect=2)
        assert "Linux" in recipe(project, kind, "--target", "mac", expect=2)


def test_a_base_is_a_name_and_nothing_more(project):
    project.manifest()
    project.run("lock")
    for base, header in {
        "docker://lab.example:5000/os:1": "docker\nFrom: lab.example:5000/os:1",
        "oci-archive:base.tar": "oci-archive\nFrom: base.tar",
        "base.sif": "localimage\nFrom: base.sif",
    }.items():
        assert f"Bootstrap: {header}\n" in recipe(project, "apptainer", "--base", base)
    for kind in FORMATS:
        for base in ("a\nRUN b", "a AS b", "{{ a }}", "$a"):
            assert "cannot name a base image" in recipe(project, kind, "--base", base, expect=2)


def test_local_files_are_copied_and_variables_declared(project):
    with_wheels_in(project, "my wheels", "./my wheels/")
    assert 'COPY ["my wheels", "/opt/lockstep-project/my wheels"]' in recipe(project, "dockerfile")
    assert '"my wheels" "/opt/lockstep-project/my wheels"' in recipe(project, "apptainer")
    project.env["WHEELS"] = project.root / "my wheels"
    with_wheels_in(project, "my wheels", "${WHEELS}")
    assert "\nARG WHEELS\n" in recipe(project, "dockerfile")
    assert "APPTAINERENV_WHEELS" in recipe(project, "apptainer")


def test_of_a_folder_of_wheels_nothing_else_is_copied(project):
    with_wheels_in(project, "wheels")
    (project.root / "wheels/.netrc").write_text("machine lab.example password mine")
    copied = [line for line in recipe(project, "dockerfile").splitlines() if "wheels" in line]
    file = f"wheels/{wheel('app').filename}"
    assert copied == [f'COPY ["{file}", "/opt/lockstep-project/{file}"]']


@pytest.mark.parametrize("form", ["{}://me:${{PW}}@{}", "{}://{}?token=${{PW}}"])
def test_a_secret_is_no_build_argument(project, form):
    app = wheel("app")
    scheme, _, rest = project.pypi.add(app).file_url(app).partition("://")
    project.manifest(pypi=[f"app @ {form.format(scheme, rest)}"])
    project.run("lock", env={"PW": "hunter2-hunter2"})
    text = recipe(project, "dockerfile")
    assert "ARG PW" not in text
    assert " --secret id=PW,env=PW .\n" in text
    assert "\nRUN --mount=type=secret,id=PW,required=true cd " in text
    assert 'export PW="$(cat /run/secrets/PW)"' in text
    assert "APPTAINERENV_PW" in recipe(project, "apptainer")


@pytest.mark.parametrize(
    ("folder", "cause"), [("../wheels", "outside the project"), ('a"$(b)', "cannot quote")]
)
def test_a_path_that_a_build_cannot_take_is_refused(project, folder, cause):
    with_wheels_in(project, folder)
    for kind in FORMATS:
        assert cause in recipe(project, kind, expect=2)


def test_a_folder_in_the_home_is_outside_the_project(project):
    with_wheels_in(project, project.home / "wheels", "~/wheels")
    assert "outside the project" in recipe(project, "dockerfile", expect=2)


def test_a_recipe_installs_only_the_groups_that_are_asked_for(project):
    project.pypi.add(wheel("check"), wheel("pages"))
    groups = {"dev": {"pypi": ["check"]}, "docs": {"pypi": ["pages"]}}
    project.manifest(groups=groups)
    project.run("lock")

    def installed(kind, *args):
        (options,) = re.findall(
            r"lockstep sync .* --prefix \S+([^\\\n]*)", recipe(project, kind, *args)
        )
        return {each["name"] for each in project.run("list", "--json", *options.split()).json}

    for kind in FORMATS:
        assert installed(kind) == {"python"}
        assert installed(kind, "--group", "docs") == {"python", "pages"}
    project.manifest(groups=groups, default_groups="all")
    project.run("lock")
    assert installed("dockerfile", "--dev") == {"python", "check"}
    assert installed("dockerfile", "--dev", "--group", "docs") == {"python", "check", "pages"}


def test_a_recipe_installs_a_built_copy_of_the_project(project):
    write_pyproject(project, package=True)
    project.run("lock")
    (options,) = re.findall(r"lockstep (sync .* --prefix) ", recipe(project, "dockerfile"))
    assert options in recipe(project, "apptainer")
    prefix = project.home / "env"
    project.run(*options.split(), prefix)
    code = ("python", "-c", "import mine; print(mine.__file__)")
    found = project.run("run", "--no-sync", "--prefix", prefix, *code, cwd=project.home).stdout
    assert found.endswith("site-packages/mine.py\n")
    project.run("verify", "--prefix", prefix)
