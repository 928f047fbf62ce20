"""Secrets in unusual forms are found, and values that only resemble one are left alone."""

import pytest

from tests.support import wheel

SECRET = "Zq7MARKED"


def imported(project, name, value):
    (project.root / "environment.yml").write_text(
        f"dependencies: [python]\nvariables:\n  {name}: '{value}'\n"
    )
    result = project.run("import", "environment.yml")
    return project.manifest_path.read_text(), result.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("https_proxy", f"me:{SECRET}@proxy.example:3128"),
        ("AUTH", f"${{HF_TOKEN:-{SECRET}}}"),
        ("DB_PASSWORD", f"${SECRET.upper()}"),
        ("DJANGO_SECRET_KEY", SECRET),
    ],
)
def test_an_imported_secret_is_named(project, name, value):
    manifest, told = imported(project, name, value)
    assert f'{name} = "${{{name}}}"' in manifest
    assert SECRET.upper() not in (manifest + told).upper()


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("EOS_TOKEN", "</s>", "</s>"),
        ("MAX_TOKEN", "512", "512"),
        ("REPO", "https://alice@forge.example/x.git", "https://alice@forge.example/x.git"),
        ("HF_TOKEN", "$LAB_TOKEN", "${LAB_TOKEN}"),
        ("LD_PRELOAD", "/usr/$LIB/x.so", "/usr/$$LIB/x.so"),
    ],
)
def test_another_value_is_imported_and_locked_as_it_is(project, name, value, written):
    assert f'{name} = "{written}"' in imported(project, name, value)[0]
    project.run("lock")
    project.run("lock", "--check")
    (target,) = project.read_lock()["target"].values()
    assert target["variables"][name] == written


def test_a_password_may_hold_a_backtick(project):
    app = wheel("app")
    url = project.pypi.add(app).file_url(app).replace("://", f"://me:a`{SECRET}@")
    project.manifest()
    result = project.run("add", f"app @ {url}")
    written = project.manifest_path.read_text() + project.lock_path.read_text()
    assert SECRET not in written + result.stdout + result.stderr
