"""`add`, `init` and `import` write a name for a secret, and `lock` refuses a literal one."""

import re
import tomllib

import pytest

from tests.support import HOST_SUBDIR, Project, Result, conda, conda_python, faults, wheel
from tests.support import other_locks as locks
from tests.support.images import oci_files, system_layer, write_archive
from tests.support.leaks import leaks_below, leaks_in, secret
from tests.support.lock_edits import reseal
from tests.support.server import Reply

SECRET = secret("typed")
APP = wheel("app")
TOOL = conda("tool")


def assert_no_leak(project: Project, result: Result, *typed_into: str) -> None:
    typed = [project.root / name for name in typed_into]
    found = leaks_in("the output", result.stdout + result.stderr)
    assert "\n".join(found + leaks_below(project.root.parent, typed)) == ""


def names_to_set(result: Result) -> list[str]:
    return re.findall(r"`export (\w+)=\.\.\.`", result.stderr)


def sync_elsewhere(project: Project, result: Result, value: str = SECRET) -> None:
    """Follows the advice, with nothing cached."""
    told = dict.fromkeys(names_to_set(result), value)
    assert told
    project.run("sync", env={**told, "LOCKSTEP_CACHE_DIR": project.home / "cold"})


def private_index(project: Project) -> str:
    """The address of an index that needs a login, with `{}` for the password."""
    project.index("lab").add(APP)
    del project.mirrors["lab"]
    return project.server.url.replace("://", "://me:{}@") + "/lab"


@pytest.mark.parametrize("password", [SECRET, f"p/#{SECRET}", f"p@{SECRET}"])
@pytest.mark.parametrize(("command", "name"), [("add", "app @ "), ("add", ""), ("init", "app @ ")])
def test_a_password_on_the_command_line_gets_a_name(project, command, name, password):
    url = f"{private_index(project).format(password)}/files/{APP.filename}"
    project.server.fault("/lab/*", faults.auth("me", password))
    if command == "add":
        project.manifest()
    result = project.run("-v", command, name + url)
    assert names_to_set(result) == ["HOST_127_0_0_1_PASSWORD"]
    assert "//me:${HOST_127_0_0_1_PASSWORD}@" in project.manifest_path.read_text()
    refused = project.run("sync", env={"LOCKSTEP_CACHE_DIR": project.home / "empty"}, expect=2)
    sync_elsewhere(project, refused, password)
    assert_no_leak(project, result)


def test_a_conda_token_gets_a_name(project):
    channel = project.channel(f"t/{SECRET}/lab").add(TOOL)
    project.mirrors.popitem()
    project.manifest()
    result = project.run("-v", "add", "--conda", f"{channel.url}::tool")
    sync_elsewhere(project, result)
    assert_no_leak(project, result)


def test_each_secret_has_its_own_name_and_a_variable_that_holds_one_lends_its_name(project):
    files = [wheel(name) for name in ("a", "b", "c")]
    project.pypi.add(*files)
    refuse = Reply(status=403)
    for file in files:
        query = f"?raw=1&sig={secret(file.name)}"
        project.server.fault(
            f"*/{file.filename}",
            lambda request, reply, query=query: reply if request.target.endswith(query) else refuse,
        )
    project.manifest()
    env = {"MY_TOKEN": secret("c")}
    for file in (*files, files[0]):
        url = f"{project.pypi.file_url(file)}?raw=1&sig={secret(file.name)}"
        result = project.run("add", url, env=env)
        env |= dict.fromkeys(names_to_set(result), secret(file.name))
        assert_no_leak(project, result)
    names = re.findall(r"sig=\$\{(\w+)\}", project.manifest_path.read_text())
    assert names == ["HOST_127_0_0_1_TOKEN", "HOST_127_0_0_1_2_TOKEN", "MY_TOKEN"]
    project.run("sync", env={**env, "LOCKSTEP_CACHE_DIR": project.home / "cold"})


def importable_files(lab: str, channel: str) -> dict[str, str]:
    """Each asks for `app` from the index at `lab`, or for `tool` from `channel`."""
    index, file = f"{lab}/simple", f"{lab}/files/{APP.filename}"
    project = '[project]\nname = "mine"\nversion = "1"\ndependencies = ["app"]\n'
    own = f'name = "own"\nurl = "{index}"\n'
    uv_direct = {**locks.uv_package(APP), "source": {"url": file}}
    packages = (conda_python(), TOOL)

    def moved(text: str) -> str:
        return text.replace(locks.url_of(TOOL), f"{channel}/{TOOL.subdir}/{TOOL.filename}")

    return {
        "index.txt": f"--index-url {index}\napp\n",
        "extra.txt": f"--extra-index-url={index}\napp\n",
        "links.txt": f"-f {lab}/files/\napp\n",
        "direct.txt": f"{file}\n",
        "channel.yml": f"channels: [conda-forge, '{channel}']\ndependencies: [tool]\n",
        "request.yml": f"dependencies:\n- {channel}::tool\n- pip:\n  - app @ {file}\n",
        "uv/pyproject.toml": f"{project}[[tool.uv.index]]\n{own}",
        "poetry/pyproject.toml": f"{project}[[tool.poetry.source]]\n{own}",
        "index/uv.lock": locks.uv_lock(locks.uv_project("app"), locks.uv_package(APP, index=index)),
        "direct/uv.lock": locks.uv_lock(locks.uv_project("app"), uv_direct).replace(
            f"{locks.FILES}/{APP.filename}", file
        ),
        "pylock.toml": locks.pylock(locks.pylock_package(APP, index=index)),
        "explicit.txt": moved(locks.explicit(*packages)),
        "pixi.lock": moved(locks.pixi_lock(HOST_SUBDIR, *packages)),
        "conda-lock.yml": moved(locks.conda_lock(HOST_SUBDIR, *packages)),
    }


@locks.needs_built_in_addresses
@pytest.mark.parametrize("name", importable_files("", ""))
def test_an_import_writes_a_name_and_the_sources_stay_within_reach(project, name):
    channel = project.channel(f"t/{SECRET}/own").add(TOOL)
    project.mirrors.popitem()
    lab = private_index(project).format(SECRET)
    project.server.fault("/lab/*", faults.auth("me", SECRET))
    (project.root / name).parent.mkdir(exist_ok=True)
    (project.root / name).write_text(importable_files(lab, channel.url)[name])
    project.manifest()
    result = project.run("-v", "import", "--json", "--lock", name)
    assert result.json["variables"] == names_to_set(result)
    sync_elsewhere(project, result)
    assert {"app", "tool"} & project.versions().keys()
    assert not project.run("import", "--json", name).json["changed"]
    env = dict.fromkeys(names_to_set(result), SECRET)
    compared = project.run("diff", "--exit-zero", name, ":cpu", env=env, expect=None)
    assert_no_leak(project, result, name)
    assert_no_leak(project, compared, name)


def test_imported_variables_and_settings_get_names(project):
    (project.root / "environment.yml").write_text(f"""
variables:
  HF_TOKEN: {SECRET}
  DB_PASSWORD: p${SECRET}
  DATABASE: postgres://me:p${SECRET}@db.example/runs
  ALIAS_TOKEN: $OTHER_TOKEN
  TOKENIZERS_PARALLELISM: many
  HF_HUB_DISABLE_IMPLICIT_TOKEN: 1
channels:
  - https://conda.lab.example/t/$CONDA_TOKEN/lab
secrets:
  WANDB_API_KEY: {SECRET}
dependencies:
  - pip:
    - app --config-settings=api-key={SECRET}
""")
    result = project.run("import", "environment.yml")
    manifest = tomllib.loads(project.manifest_path.read_text())
    assert manifest["variables"] == {
        "HF_TOKEN": "${HF_TOKEN}",
        "DB_PASSWORD": "${DB_PASSWORD}",
        "DATABASE": "postgres://me:${DB_EXAMPLE_PASSWORD}@db.example/runs",
        "ALIAS_TOKEN": "${OTHER_TOKEN}",
        "TOKENIZERS_PARALLELISM": "many",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
    }
    assert "https://conda.lab.example/t/${CONDA_TOKEN}/lab" in manifest["channels"]
    assert manifest["build"]["app"]["config-settings"] == {"api-key": "${API_KEY}"}
    assert {*names_to_set(result)} == {"HF_TOKEN", "DB_PASSWORD", "DB_EXAMPLE_PASSWORD", "API_KEY"}
    assert_no_leak(project, result, "environment.yml")


SIGNED = f"https://me:{SECRET}@lab.example/t/{SECRET}/a?token={SECRET}"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("lockstep.toml", f"[variables]\nHF_TOKEN = {SECRET}\n"),
        ("lockstep.toml", f'[variables]\nHF_TOKEN = "{SECRET}\n'),
        ("lockstep.toml", f'[variables]\nHF_TOKEN = "a${SECRET}"\n[targets.linux-64]\n'),
        ("lockstep.toml", f'[variables]\nHF_TOKEN = "${{A:-{SECRET}}}"\n[targets.linux-64]\n'),
        ("lockstep.toml", f'[variables]\nHF_TOKEN = {{ valeu = "{SECRET}" }}\n'),
        ("lockstep.toml", f'HF_TOKEN = "{SECRET}"\n'),
        ("lockstep.toml", f'pypi = ["a[ @ {SIGNED}"]\n'),
        ("lockstep.toml", f'pypi = ["{SIGNED}"]\n'),
        ("lockstep.toml", f'conda = ["{SIGNED}::a b c d"]\n'),
        ("lockstep.toml", f'numerics = "{SIGNED}"\n'),
        ("requirements.txt", f"a @ {SIGNED} ; bad\n"),
        ("requirements.txt", f"-r {SIGNED}\n"),
        ("requirements.txt", f"--proxy {SIGNED}\n--password {SECRET}\n"),
        ("requirements.txt", f"HF_TOKEN={SECRET}\n"),
        ("requirements.txt", f"hg+{SIGNED}\n"),
        ("environment.yml", f"dependencies:\n- {SIGNED}\n- a=1=2=3 {SIGNED}\n"),
        ("environment.yml", f"variables:\n  HF_TOKEN: [{SECRET}\n"),
        ("environment.yml", f"dependencies: []\nHF_TOKEN: {SECRET}\n"),
        ("environment.yml", f"variables:\n  HF_TOKEN: {SECRET}  # [win]\n"),
        ("environment.yml", f"variables:\n- HF_TOKEN={SECRET}\n"),
        (
            "pyproject.toml",
            f'[project]\n[tool.uv]\npublish-password = "{SECRET}"\nx = "{SIGNED}"\n',
        ),
        ("explicit.txt", f"@EXPLICIT\n{SIGNED}\n"),
    ],
)
def test_a_line_that_is_quoted_loses_its_secret(project, name, text):
    (project.root / name).write_text(text)
    command = ["lock"] if name == "lockstep.toml" else ["import", name]
    assert_no_leak(project, project.run("-v", "--json", *command, expect=None), name)


@pytest.mark.parametrize("place", ["request", "find-links", "source", "variable", "url", "build"])
def test_lock_refuses_a_literal_secret_with_the_line_that_settles_it(project, place):
    project.pypi.add(APP)
    query = f"?token={SECRET}"
    settings = {
        "request": {"pypi": [f"app @ {project.pypi.file_url(APP)}{query}"]},
        "find-links": {"find_links": [project.pypi.links_url + query]},
        "source": {"sources": {"lab": project.pypi.url + query}},
        "variable": {"targets": {"cpu": {"variables": {"HF_TOKEN": SECRET}}}},
        "url": {"variables": {"DB": f"postgres://me:{SECRET}@db/runs"}},
        "build": {"build": {"app": {"variables": {"AWS_SECRET_ACCESS_KEY": SECRET}}}},
    }
    project.manifest(**{"pypi": ["app"], **settings[place]})
    text = project.manifest_path.read_text()
    number, line = next(one for one in enumerate(text.splitlines(), 1) if SECRET in one[1])
    result = project.run("lock", expect=2)
    assert f"lockstep.toml:{number}:" in result.stderr
    assert not project.lock_path.exists()
    assert_no_leak(project, result, "lockstep.toml")

    remedy = re.findall(r"write `(.*?)` in its place", result.stderr)[0]
    old = re.findall(r'".*"', line)[0] if remedy.startswith('"') else line
    project.manifest(text.replace(old, remedy))
    project.run("lock", env=dict.fromkeys(names_to_set(result), SECRET))
    sync_elsewhere(project, result)
    assert_no_leak(project, result)


def test_a_secret_in_another_package_s_requirement_is_refused_with_an_override(project):
    url = f"{project.pypi.file_url(APP)}?token={SECRET}"
    project.pypi.add(APP, wheel("outer", requires=[f"app @ {url}"]))
    project.manifest(pypi=["outer"])
    result = project.run("lock", expect=2)
    remedy = re.findall(r"add `(.*?)` at the top", result.stderr)[0]
    project.manifest(f"{remedy}\n{project.manifest_path.read_text()}")
    sync_elsewhere(project, result)
    assert not leaks_in("the lock", project.lock_path.read_text() + result.stderr)


def test_a_public_value_and_a_switch_are_locked_and_shipped(project):
    values = {"EOS_TOKEN": "</s>", "DB": "postgres://guest:guest@db/runs"}
    plain = {"USE_TOKEN": "1", "TOKENIZERS_PARALLELISM": "many", "HOST": "ssh://git@lab/a"}
    public = {name: {"value": value, "public": True} for name, value in values.items()}
    project.manifest(variables={**public, **plain})
    project.run("pack", "--out", "env.pack")
    project.run("lock", "--check")
    project.manifest_path.unlink()
    project.run("sync", "--from", "env.pack")
    shown = project.run("run", "--frozen", "printenv", *values, *plain).stdout
    assert shown.splitlines() == [*values.values(), *plain.values()]


def test_a_lock_that_holds_a_secret_works_at_home_and_is_not_shipped(project):
    project.manifest(variables={"HF_NAME": SECRET})
    project.run("lock")
    for path in (project.manifest_path, project.lock_path):
        path.write_text(path.read_text().replace("HF_NAME", "HF_TOKEN"))
    reseal(project.lock_path)
    assert project.run("run", "printenv", "HF_TOKEN").stdout == SECRET + "\n"
    assert "spells out a secret" in project.run("lock").stderr
    base = write_archive(project.home / "base.tar", oci_files([system_layer()]))
    commands = [
        ["pack", "--out", "env.pack"],
        ["image", "--format", "oci", "--base", base, "--out", "env.tar"],
        ["export", "--format", "environment"],
        ["export", "--format", "dockerfile"],
    ]
    for command in commands:
        result = project.run(*command, expect=2)
        assert not leaks_in("the output", result.stderr)
    remedy = re.findall(r"write `(.*?)` in its place", result.stderr)[0]
    project.manifest(project.manifest_path.read_text().replace(SECRET, secret("next")))
    stale = project.run("lock", "--check", expect=1).stderr
    assert 'the secret of `HF_TOKEN = "***"` in `variables` changed' in stale
    project.manifest(re.sub("HF_TOKEN.*", remedy, project.manifest_path.read_text()))
    (project.home / "old.lock").write_text(project.lock_path.read_text())
    for command in (["lock", "--check"], ["lock"], ["diff", project.home / "old.lock", ":cpu"]):
        result = project.run(*command, expect=None)
        assert not leaks_in("the output", result.stdout + result.stderr)
    for command in commands:
        project.run(*command)
