"""Where sources are: mirrors, configuration, folders, find-links, SDKs and direct URLs."""

import gzip
import shutil
from urllib.parse import quote

import pytest

from tests.support import Channel, Index, conda, conda_python, faults, tar_bytes, wheel

PYTORCH_CPU = "https://download.pytorch.org/whl/cpu"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


LAYERS = ["option", "variable", "user", "system", "manifest", "pip-variable", "pip-file"]


@pytest.mark.parametrize("winner", LAYERS)
def test_the_first_layer_wins(project, server, tmp_path, winner):
    layers = LAYERS[LAYERS.index(winner) :]
    urls = {layer: Index(server, layer).add(wheel("flame")).url for layer in layers}
    del project.mirrors["pypi"]
    if "variable" in urls:
        project.mirrors["pypi"] = urls["variable"]
    for layer, folder in {"user": project.home / ".config", "system": tmp_path / "etc"}.items():
        if layer in urls:
            write(folder / "lockstep/config.toml", f'[mirrors]\npypi = "{urls[layer]}"')
    write(project.home / ".config/pip/pip.conf", f"[global]\nindex-url = {urls['pip-file']}")
    sources = {"pypi": urls["manifest"]} if "manifest" in urls else None
    project.manifest(pypi=["flame"], sources=sources)
    option = ["--mirror", f"pypi={urls['option']}"] if "option" in urls else []
    env = {"XDG_CONFIG_DIRS": tmp_path / "etc", "PIP_INDEX_URL": urls.get("pip-variable")}
    project.run("sync", *option, env=env, config=True)
    assert {request.path.split("/")[1] for request in server.requested("*flame*")} == {winner}


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("UV_DEFAULT_INDEX", "main={}"),
        ("UV_INDEX_URL", "{}"),
        (".pip/pip.conf", "[global]\nindex-url = /absent\n[install]\nindex_url: {}"),
        (".config/uv/uv.toml", '[[index]]\nurl = "/absent"\n[[index]]\nurl = "{}"\ndefault = true'),
        (".config/uv/uv.toml", '[pip]\nindex-url = "{}"'),
    ],
)
def test_pypi_follows_pip_and_uv(project, place, text):
    text = text.format(project.pypi.add(wheel("flame")).url)
    del project.mirrors["pypi"]
    if place.isupper():
        project.env[place] = text
    else:
        write(project.home / place, text)
    project.manifest(pypi=["flame"])
    project.run("lock", config=True)
    assert "flame" in project.versions()


@pytest.mark.parametrize(
    ("place", "text"),
    [
        ("CONDA_CHANNEL_ALIAS", "{}"),
        (".condarc", "channel_alias: {}"),
        (".condarc", "channel_alias: /absent\ncustom_channels:\n  lab: {}"),
        (".mambarc", "mirrored_channels:\n  lab: [{}/lab]"),
    ],
)
def test_channels_follow_conda(project, server, place, text):
    Channel(server, "lab").add(conda_python())
    if place.isupper():
        project.env[place] = text.format(server.url)
    else:
        write(project.home / place, text.format(server.url))
    project.manifest(channels=["lab"])
    project.run("lock", config=True)
    assert project.packages()["python"]["source"] == "lab"


def test_no_config_skips_the_files(project, server):
    write(project.home / ".config/lockstep/config.toml", '[mirrors]\nlab = "s3cret')
    project.manifest(pypi=["flame"], indexes=["lab"], sources={"lab": project.pypi.url})
    project.pypi.add(wheel("flame"))
    result = project.run("lock", config=True, expect=2)
    assert "config.toml`, line 2" in result.stderr
    assert "s3cret" not in result.stderr
    project.run("lock")


def test_a_mirror_without_a_name_is_refused(project):
    project.manifest()
    assert "NAME=URL" in project.run("lock", "--mirror", project.pypi.url, expect=2).stderr


def test_a_label_follows_the_mirror_of_its_channel(project, server):
    Channel(server, "rocketce/label/r1").add(conda("codec"))
    project.manifest(conda=["codec"], channels=["rocketce/label/r1", "conda-forge"])
    project.run("sync")
    assert project.packages()["codec"]["source"] == "rocketce/label/r1"


def test_one_mirror_serves_a_family(project, server):
    Channel(server, "all/pytorch").add(conda("codec"))
    server.files["/whl/cpu/flame/"] = f'<a href="{project.pypi.file_url(wheel("flame"))}">'.encode()
    project.pypi.add(wheel("flame"))
    del project.mirrors["pytorch-cpu"]
    project.mirrors |= {"conda:*": f"{server.url}/all", "pytorch-*": f"{server.url}/whl"}
    project.manifest(
        pypi=["flame"],
        conda=["codec"],
        indexes=["pytorch-cpu"],
        channels=["pytorch", "conda-forge"],
    )
    project.run("sync")
    assert project.packages()["codec"]["source"] == "pytorch"
    assert project.packages()["flame"]["source"] == "pytorch-cpu"


@pytest.mark.parametrize("form", ["path", "relative path", "url", "loose files"])
def test_a_folder_is_a_mirror_that_works_offline(project, server, tmp_path, form):
    project.pypi.dates = False
    project.pypi.add(wheel("flame", requires=["helper"]), wheel("helper"))
    project.manifest(pypi=["flame"])
    project.run("lock")
    over_http = project.lock_path.read_bytes()
    project.lock_path.unlink()
    simple = project.pypi.write(project.root / "the index")
    channel = project.conda_forge.write(tmp_path / "channel")
    server.close()
    place = {
        "path": simple,
        "relative path": "the index/simple",
        "url": simple.as_uri(),
        "loose files": simple.with_name("files"),
    }[form]
    mirrors = ["--mirror", f"pypi={place}", "--mirror", f"conda-forge={channel}"]
    project.run("sync", "--offline", *mirrors, env={"LOCKSTEP_CACHE_DIR": tmp_path / "empty"})
    assert project.lock_path.read_bytes() == over_http


def test_a_missing_folder_is_not_an_empty_index(project, tmp_path):
    project.mirrors["pypi"] = tmp_path / "typo"
    project.manifest(pypi=["flame"])
    result = project.run("lock", expect=2)
    assert "typo` does not exist" in result.stderr
    assert "LOCKSTEP_MIRRORS" in result.stderr


def test_a_find_links_page(project, server):
    links = Index(server, "links").add(wheel("flame", requires=["flame-vis"]), wheel("Flame_Vis"))
    project.manifest(pypi=["flame"], indexes=[], find_links=[links.links_url])
    project.run("sync")
    assert set(project.versions()) == {"flame", "flame-vis", "python"}
    assert len(server.requested("/links/files/")) == 1


def sdk_members(version="3.4.0+114286_3d9956d403_rhel_8"):
    top = "poplar_sdk-rhel_8-3.4.0+1507"
    poptorch = wheel("poptorch", version, metadata={"Version": "3.4.0+114286"})
    nested = wheel("poptorch", "9.0")
    return poptorch, {
        f"{top}/{poptorch.filename}": poptorch.data,
        f"{top}/examples/{nested.filename}": nested.data,
        f"{top}/enable": "",
    }


@pytest.mark.parametrize("synced_from", ["folder", "tarball", "server"])
@pytest.mark.parametrize("locked_from", ["folder", "tarball", "server"])
def test_an_sdk_may_be_anywhere_in_any_form(project, server, tmp_path, locked_from, synced_from):
    poptorch, members = sdk_members()
    tarball = tmp_path / "sdk.tar.gz"
    tarball.write_bytes(gzip.compress(tar_bytes(members)))
    shutil.unpack_archive(tarball, tmp_path / "opt", filter="data")
    server.files["/direct"] = tarball.read_bytes()
    places = {
        "folder": next((tmp_path / "opt").iterdir()),
        "tarball": tarball,
        "server": f"{server.url}/direct?package=1&file=sdk.tar.gz",
    }
    project.manifest(pypi=["poptorch"], indexes=[], find_links=["${SDK}"])
    project.run("lock", env={"SDK": places[locked_from]})
    assert project.packages()["poptorch"]["sha256"] == poptorch.sha256
    assert str(tmp_path) not in project.lock_path.read_text()
    project.run("sync", env={"SDK": places[synced_from], "LOCKSTEP_CACHE_DIR": tmp_path / "empty"})
    assert (project.site_packages() / "poptorch").is_dir()


def test_another_sdk_is_refused(project, tmp_path):
    for name, members in {"a": sdk_members()[1], "b": sdk_members("3.3.0")[1]}.items():
        (tmp_path / f"{name}.tar").write_bytes(tar_bytes(members))
    project.manifest(pypi=["poptorch"], indexes=[], find_links=["${SDK}"])
    project.run("lock", env={"SDK": tmp_path / "a.tar"})
    env = {"SDK": tmp_path / "b.tar", "LOCKSTEP_CACHE_DIR": tmp_path / "empty"}
    assert "does not hold it" in project.run("sync", env=env, expect=2).stderr


def test_a_cut_sdk_tarball_is_refused(project, tmp_path):
    (tmp_path / "sdk.tar.gz").write_bytes(gzip.compress(tar_bytes(sdk_members()[1]))[:-200])
    project.manifest(pypi=["poptorch"], indexes=[], find_links=[str(tmp_path / "sdk.tar.gz")])
    assert "not a whole tar archive" in project.run("lock", expect=2).stderr


@pytest.mark.parametrize("form", ["url", "hashed", "variable", "file", "path"])
def test_a_direct_url(project, server, tmp_path, form):
    file = wheel("flame", "2.0+cpu", requires=["helper"])
    project.pypi.add(wheel("helper"))
    server.files[f"/d/{file.filename}"] = file.data
    url = f"{server.url}/d/{quote(file.filename)}"
    written = {
        "url": url,
        "hashed": f"{url}#sha256={file.sha256}",
        "variable": f"${{PLACE}}/{quote(file.filename)}",
        "file": file.write(project.root / "wheels").as_uri(),
        "path": f"./wheels/{file.filename}",
    }[form]
    project.env["PLACE"] = f"{server.url}/d"
    project.manifest(pypi=[f"flame @ {written}"])
    project.run("lock")
    assert project.packages()["flame"]["sha256"] == file.sha256
    project.run("sync", env={"LOCKSTEP_CACHE_DIR": tmp_path / "empty"})
    assert project.python("import flame, helper; print(flame.__version__)") == "2.0+cpu"


def test_a_direct_url_is_held_to_its_fragment(project):
    file = wheel("flame")
    project.manifest(pypi=[f"flame @ {project.pypi.add(file).file_url(file)}#sha256={'0' * 64}"])
    assert file.sha256 in project.run("sync", expect=2).stderr


@pytest.mark.parametrize("layout", ["as the source", "its own"])
def test_a_dependency_by_url_moves_with_its_source(project, server, tmp_path, layout):
    torch = wheel("flame", "2.0.1+cpu")
    project.pypi.add(wheel("pop", requires=[f"flame @ {PYTORCH_CPU}/{quote(torch.filename)}"]))
    if layout == "as the source":
        server.files[f"/pytorch-cpu/simple/{torch.filename}"] = torch.data
    else:
        project.index("pytorch-cpu", missing=403).add(torch)
    project.manifest(pypi=["pop"])
    project.run("lock")
    assert project.packages()["flame"]["source"] == "pytorch-cpu"
    assert server.url not in project.lock_path.read_text()
    project.run("sync", env={"LOCKSTEP_CACHE_DIR": tmp_path / "empty"})


def test_a_dependency_cannot_read_variables(project, server):
    project.pypi.add(
        wheel("pop", requires=[f"flame @ {server.url}/${{KEY}}/flame-1-py3-none-any.whl"])
    )
    project.manifest(pypi=["pop"])
    assert project.run("lock", env={"KEY": "s3cret"}, expect=None).code != 0
    assert not server.requested("*s3cret*")


def test_links_into_a_mirrored_source_follow_the_mirror(project, server):
    file = wheel("flame")
    link = f"https://download-r2.pytorch.org/whl/cpu/{file.filename}"
    project.index("pytorch-cpu", metadata=False).add(file, url=link)
    server.files[f"/pytorch-cpu/simple/{file.filename}"] = file.data
    project.manifest(pypi=["flame"], indexes=["pytorch-cpu"])
    project.run("sync")
    assert (project.site_packages() / "flame").is_dir()


@pytest.mark.parametrize("name", ["url", "prefix"])
def test_any_direct_url_can_be_mirrored(project, tmp_path, name):
    file = wheel("flame")
    project.mirrors["url" if name == "url" else f"{project.dead_url}/d"] = file.write(
        tmp_path
    ).parent
    project.manifest(pypi=[f"flame @ {project.dead_url}/d/{file.filename}"])
    project.run("sync")
    assert project.packages()["flame"]["source"] == "url"


def test_a_declared_source_takes_its_login_from_variables(project, server, tmp_path):
    lab = Index(server, "lab").add(wheel("flame"))
    server.fault("/lab/*", faults.auth("ada", "s3cret"))
    url = lab.url.replace("://", "://ada:${LAB_KEY}@")
    project.manifest(pypi=["flame"], indexes=["lab"], sources={"lab": url})
    project.env["LAB_KEY"] = "s3cret"
    project.run("lock")
    assert "s3cret" not in project.lock_path.read_text()
    project.run("sync", env={"LOCKSTEP_CACHE_DIR": tmp_path / "empty"})
