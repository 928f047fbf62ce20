"""A secret is planted wherever a user can give one, and no command may pass it on."""

import base64
import gzip
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from scripts.reference import sections
from tests.bench.speed_support import launcher, node
from tests.bench.support import HERE as BENCH_FOLDER
from tests.support import Project, Server, conda, faults, wheel
from tests.support.images import oci_files, system_layer, tar_of, write_archive
from tests.support.leaks import leaks_below, leaks_in, secret
from tests.support.project import PROGRAM
from tests.support.repositories import commit, git, write_files
from tests.support.server import Reply, Request
from tests.support.source_projects import project_files, source_package

LAUNCHER = shlex.join(
    [
        "env",
        f"A_TOKEN={secret('launcher')}",
        sys.executable,
        "-S",
        str(BENCH_FOLDER / "stand_in.py"),
        "{}",
    ]
)
TIMER = shlex.quote(f"env A_TOKEN={secret('launcher')} {launcher(node(2, 2))}")
FORMATS = ("pylock", "requirements", "conda-explicit", "environment", "conda-lock")

# The arguments of each run, in the order of the runs. A command that is not here is run without
# any, and must succeed like that.
RUNS: dict[str, list[str]] = {
    "lock": ["", "--check", "--upgrade", f"--upgrade --mirror spare=https://a:{secret('cli')}@h"],
    "add": ["spare", "--dev ipykernel"],
    "remove": ["spare"],
    "init": ["spare"],
    "import": ["--lock ../requirements.txt"],
    "probe": ["", "--add other --dry-run"],
    "fetch": [""],
    "sync": [""],
    "run": ["true"],
    "edit": ["direct", "--undo direct"],
    "why": ["direct"],
    "diff": ["--exit-zero ../pinned.txt :cpu", "--exit-zero .lockstep/cpu :cpu"]
    + [f"--exit-zero ../pinned.txt :cpu --out diff.{to}" for to in ("md", "html", "json")],
    "explain": [
        f"links path --index {index} --out explained.{to}"
        for index in (
            "http://HOST/key/${PATH_TOKEN}/simple",
            f"http://HOST/key/{secret('path')}/simple",
        )
        for to in ("html", "md", "json")
    ]
    + [f"typed --index http://me:{secret('typed')}@HOST/typed/simple"],
    "bench": [f"--launcher {shlex.quote(LAUNCHER)} --only gelu --out {to}.json" for to in "ab"],
    "bench speed": [
        f"--launcher {TIMER} --out c.json",
        f"--launcher {TIMER} --out d.json --script lockstep.toml -- --token {secret('argument')}",
    ],
    "bench compare": [
        "a.json b.json --html bench.html --csv bench.csv",
        "c.json d.json --html speed.html --csv speed.csv",
    ],
    "export": [f"--format {name} --mirror-addresses" for name in FORMATS]
    + [
        f"--format {name}" for name in ("requirements", "conda-explicit", "dockerfile", "apptainer")
    ],
    "pack": ["--out env.pack"],
    "mirror": [f"mirror --url https://me:{secret('url')}@lab.example/mirror"],
    "image": ["--format oci --base ../base.tar --out env.tar"],
    "submit": ["--dry-run true", "--no-wait --program lockstep true"],
    "completions": [],
    "completions suggest": ["remove d"],
    "cache prune": ["--dry-run"],
}


def all_commands() -> list[str]:
    """Those of RUNS, then every other that the program's help lists."""
    listed = [text.partition("\n")[0][3:] for text in sections(str(PROGRAM), [])][1:]
    assert RUNS.keys() <= set(listed)
    return [*RUNS, *(name for name in listed if name not in RUNS)]


def with_login(url: str, password: str) -> str:
    return url.replace("://", f"://me:{password}@")


def serve_repository(server: Server, folder: Path, path: str) -> None:
    git(folder, "update-server-info")

    def answer(request: Request) -> Reply:
        file = folder / ".git" / request.path.removeprefix(path)
        return Reply(file.read_bytes()) if file.is_file() else Reply(status=404)

    server.mount(path, answer)


def plant_in_sources(project: Project) -> dict[str, object]:
    """The manifest's settings for sources whose secrets come by every route."""
    server = project.server
    names = ("typed", "named", "login", "bearer", "netrc", "configured", "links", "direct")
    indexes = {name: project.index(name).add(wheel(name)) for name in names}
    indexes["path"] = project.index(f"key/{secret('path')}").add(wheel("path"))
    channels = {
        name: project.channel(f"t/{secret(name)}/{name}", shards=True).add(conda(name))
        for name in ("ctyped", "cnamed", "cmirrored", "ccondarc")
    }
    for name in ("typed", "named", "login", "netrc", "configured", "direct"):
        server.fault(f"/{name}/*", faults.auth("me", secret(name) + "/@" * (name == "named")))
    # A server may repeat in its links what it was given.
    for name, url in {
        "typed": with_login(indexes["typed"].file_url(wheel("typed")), secret("typed")),
        "links": indexes["links"].file_url(wheel("links")) + f"?token={secret('links')}",
    }.items():
        indexes[name].add(wheel(name), url=url)
    built = source_package("built", code="import os; print(os.environ.get('HF_TOKEN'))")
    indexes["direct"].add(built)
    commit(project.home / "repository", project_files("cloned"))
    serve_repository(server, project.home / "repository", f"/git/{secret('git')}/cloned.git/")
    server.fault("/git/*", faults.auth("me", secret("gitlogin")))

    project.mirrors = {
        "pypi": with_login(project.pypi.url, secret("mirror")),
        "conda-forge": with_login(project.conda_forge.url, secret("mirror")),
        "cmirrored": channels["cmirrored"].url,
    }
    configured = with_login(indexes["configured"].url, secret("configured"))
    write_files(
        project.home,
        {
            ".netrc": f"machine localhost login me password {secret('netrc')}\n",
            ".config/lockstep/config.toml": f'[mirrors]\nconfigured = "{configured}"\n',
            ".config/pip/pip.conf": f"[global]\nindex-url = https://me:{secret('pip')}@h/simple\n",
            ".condarc": f"custom_channels:\n  ccondarc: {server.url}/t/{secret('ccondarc')}\n",
        },
    )
    project.env |= {
        "NAMED": secret("named") + "/@",
        "DIRECT": secret("direct"),
        "GIT_LOGIN": secret("gitlogin"),
        "LINKS": secret("links"),
        "QUERY": secret("query"),
        "CONDA": secret("cnamed"),
        "PATH_TOKEN": secret("path"),
        "REPOSITORY_TOKEN": secret("git"),
        "LOCKSTEP_LOGIN_USERNAME": "me",
        "LOCKSTEP_LOGIN_PASSWORD": secret("login"),
        "LOCKSTEP_BEARER_TOKEN": secret("bearer"),
    }
    direct = with_login(indexes["direct"].links_url, "${DIRECT}")
    repository = with_login(server.url, "${GIT_LOGIN}") + "/git/${REPOSITORY_TOKEN}/cloned.git"
    return {
        "sources": {
            "login": indexes["login"].url,
            "bearer": indexes["bearer"].url,
            "netrc": indexes["netrc"].url.replace("127.0.0.1", "localhost"),
            "configured": "https://configured.example/simple",
        },
        "package_index": {
            "typed": with_login(indexes["typed"].url, secret("typed")),
            "named": with_login(indexes["named"].url, "${NAMED}"),
            "path": server.url + "/key/${PATH_TOKEN}/simple",
            **{name: name for name in ("login", "bearer", "netrc", "configured")},
        },
        "find_links": [indexes["links"].links_url + "?token=${LINKS}"],
        "channels": [
            *("conda-forge", "cmirrored", "ccondarc", channels["ctyped"].url),
            server.url + "/t/${CONDA}/cnamed",
        ],
        "conda": list(channels),
        "pypi": [
            *(name for name in indexes if name != "direct"),
            "torch",
            "mine @ .",
            f"direct @ {direct}{wheel('direct').filename}?signature=${{QUERY}}",
            f"built @ {direct}{built.filename}",
            f"cloned @ git+{repository}@main",
        ],
    }


@pytest.fixture
def planted(project: Project) -> list[Path]:
    """Gives the files into which the user typed a secret."""
    project.pypi.add(wheel("torch", "2.9.0"), wheel("spare"), wheel("ipykernel"))
    write_files(project.root, project_files("mine"))
    passed_on = {"HF_TOKEN": "${HF_TOKEN}"}
    project.manifest(
        **plant_in_sources(project),
        torch_backend="pypi",
        variables=passed_on,
        build={"built": {"variables": passed_on, "config-settings": {"api-key": "${HF_TOKEN}"}}},
    )
    project.env |= {
        "HF_TOKEN": secret("variable"),
        "CFLAGS": f"-DSERVER=https://me:{secret('flags')}@h/",
        "LOCKSTEP_TARGET": "cpu",
        "PATH": f"{project.home}/bin:{project.env['PATH']}",
        **{
            name: with_login(project.dead_url, secret("proxy"))
            for name in ("http_proxy", "https_proxy", "all_proxy")
        },
    }
    for name, script in {"sbatch": 'echo "$@" >"$0.log"; echo 41', "sacct": "exit 1"}.items():
        write_files(project.home, {f"bin/{name}": f"#!/bin/sh\n{script}\n"})
        (project.home / "bin" / name).chmod(0o755)
    write_archive(project.root.parent / "base.tar", oci_files([system_layer()]))
    signed = f"https://me:{secret('theirs')}@h/{wheel('direct').filename}?a=1&sig={secret('sig')}"
    others = {"requirements.txt": "spare\n", "pinned.txt": f"direct @ {signed}\nspare==0.1\n"}
    write_files(project.root.parent, others)
    configuration = (".netrc", ".condarc", ".config/lockstep/config.toml", ".config/pip/pip.conf")
    typed = [project.manifest_path, project.root.parent / "pinned.txt"]
    return typed + [project.home / name for name in configuration]


def leaks_of_every_command(project: Project, option: str, expect: int | None) -> list[str]:
    found = []
    host = project.server.url.removeprefix("http://")
    for command in all_commands():
        for arguments in RUNS.get(command, [""]):
            folder = project.root.parent / "new" if command == "init" else project.root
            folder.mkdir(exist_ok=True)
            words = [option, *command.split(), *shlex.split(arguments.replace("HOST", host))]
            result = project.run(*words, config=True, cwd=folder, expect=expect)
            found += leaks_in(f"{command} {arguments}", result.stdout + result.stderr)
    return found


@pytest.mark.parametrize("option", ["-v", "--json"])
def test_no_command_passes_a_secret_on(project, planted, option):
    project.run("lock", config=True)
    found = leaks_of_every_command(project, option, expect=0)
    assert "\n".join(found + leaks_below(project.root.parent, planted)) == ""


@pytest.mark.parametrize("fault", [faults.status(401), faults.status(404), faults.cut()])
def test_no_failure_shows_a_secret(project, planted, fault):
    project.run("lock", config=True)
    sources = {re.sub(r"((/t)?/[^/]+).*", r"\1", one.path) for one in project.server.requests}
    broken = set(sources)
    project.server.fault(
        "*",
        lambda request, reply: (
            fault(request, reply) if request.path.startswith(tuple(broken)) else reply
        ),
    )
    project.env |= {"LOCKSTEP_HTTP_RETRIES": "0", "LOCKSTEP_CACHE_DIR": project.home / "cold"}
    found = leaks_of_every_command(project, "-v", expect=None)
    # A command stops at its first failure, so each source also fails alone.
    for number, source in enumerate(sorted(sources)):
        broken.clear()
        broken.add(source)
        cold = {"LOCKSTEP_CACHE_DIR": project.home / f"cold{number}"}
        for words in (["lock", "--upgrade", "--dry-run"], ["fetch", "--frozen"]):
            result = project.run("-v", "--json", *words, config=True, env=cold, expect=None)
            found += leaks_in(f"{words} without {source}", result.stdout + result.stderr)
    assert "\n".join(found + leaks_below(project.root.parent, planted)) == ""


def test_the_search_finds_a_secret_in_any_form():
    text = f"me:{secret('a')}".encode()
    escaped = "".join(f"%{byte:02X}" for byte in text).encode()
    forms = [escaped, *(base64.b64encode(b"x" * n + text) for n in range(3))]
    for form in forms:
        assert leaks_in("here", gzip.compress(tar_of({"a.gz": gzip.compress(form)})))
    assert not leaks_in("here", json.dumps({"user": "me"}))
