"""What pip, uv and conda are told on this machine, besides the address of the main index."""

import re
import ssl
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tests.support import Channel, Index, conda_python, faults, wheel
from tests.support.server import make_certificate

PIP_CONF = ".config/pip/pip.conf"
IGNORE = 'pip-sources = "ignore"'


def configure(project, place, text):
    if place.isupper():
        project.env[place] = text
    else:
        (project.home / place).parent.mkdir(parents=True, exist_ok=True)
        (project.home / place).write_text(text)


def prepend(project, lines):
    project.manifest_path.write_text("\n".join([*lines, project.manifest_path.read_text()]))


def printed_lines(message):
    return re.findall(r"^\s*([\w.-]+ = .*)$", message, re.MULTILINE)


@pytest.fixture
def lab(project, server):
    """A private index that the manifest does not name. PyPI has a namesake of its project."""
    project.pypi.add(wheel("flame", "9.0", requires=["helper"]), wheel("helper"))
    project.manifest(pypi=["flame"])
    return Index(server, "lab").add(wheel("flame", "1.0", requires=["helper"]))


@pytest.mark.parametrize(
    ("place", "text"),
    [
        (PIP_CONF, "[global]\nextra-index-url =\n  /absent\n  {index}"),
        (PIP_CONF, "[install]\nno-index = true\nfind-links = {folder}"),
        ("PIP_FIND_LINKS", "{page}"),
        (".config/uv/uv.toml", '[[index]]\nurl = "{index}"'),
    ],
)
def test_the_printed_lines_keep_a_private_package(project, server, lab, tmp_path, place, text):
    server.fault("/lab/*", faults.auth("ada", "s3cret"))
    index, page = (url.replace("://", "://ada:s3cret@") for url in (lab.url, lab.links_url))
    folder = lab.write(tmp_path / "lab").with_name("files")
    configure(project, place, text.format(index=index, page=page, folder=folder))
    message = project.run("lock", "-v", config=True, expect=2).stderr
    assert "`flame` would come from `pypi`" in message
    assert place in message
    assert "s3cret" not in message
    assert not project.lock_path.exists()
    *adding, ignoring = printed_lines(message)
    assert ignoring == IGNORE
    prepend(project, adding)
    result = project.run("sync", config=True)
    assert project.versions()["flame"] == "1.0"
    assert ("tells pip to use no index" in result.stderr) == ("no-index" in text)


def test_the_printed_lines_have_a_variable_for_a_secret(project, lab):
    project.env["PIP_FIND_LINKS"] = f"{lab.links_url}?token=s3cret"
    message = project.run("lock", "-v", config=True, expect=2).stderr
    assert "s3cret" not in message
    (name,) = re.findall(r"`export (\w+)=", message)
    prepend(project, printed_lines(message)[:-1])
    project.env[name] = "s3cret"
    project.run("lock", config=True)
    assert project.versions()["flame"] == "1.0"


@pytest.mark.parametrize("where", ["manifest", "configuration"])
def test_pips_sources_can_be_ignored(project, server, lab, where):
    project.run("lock")
    without_pip = project.lock_path.read_bytes()
    project.lock_path.unlink()
    project.env["PIP_EXTRA_INDEX_URL"] = lab.url
    if where == "manifest":
        prepend(project, [IGNORE])
    else:
        configure(project, ".config/lockstep/config.toml", IGNORE)
    project.run("lock", config=True)
    assert project.lock_path.read_bytes() == without_pip
    assert not server.requested("/lab/*")


def test_only_new_names_with_other_files_stop_a_lock(project, lab):
    project.run("lock")
    project.env["PIP_EXTRA_INDEX_URL"] = lab.url
    project.pypi.add(wheel("copied"), wheel("private"))
    lab.add(wheel("copied"), wheel("private", files={"private/ours": ""}))
    project.run("add", "copied", config=True)
    assert "its own `private`" in project.run("add", "private", config=True, expect=2).stderr
    assert "private" not in project.manifest_path.read_text()


def test_a_source_of_pips_that_is_down_stops_the_lock(project, server, lab):
    project.env["PIP_EXTRA_INDEX_URL"] = lab.url
    server.fault("/lab/*", faults.status(502))
    message = project.run("lock", config=True, expect=2).stderr
    assert "`PIP_EXTRA_INDEX_URL`" in message
    prepend(project, printed_lines(message))
    project.run("lock", config=True)


def test_pips_files_have_pips_order(project, tmp_path):
    project.pypi.add(wheel("flame"))
    project.manifest(pypi=["flame"])
    del project.mirrors["pypi"]
    configure(project, "named.conf", "[global]\nindex-url = /absent")
    configure(project, PIP_CONF, "[install]\nindex-url = /unread")
    configure(project, "venv/pip.conf", f"[install]\nindex-url = {project.pypi.url}")
    env = {"PIP_CONFIG_FILE": project.home / "named.conf"}
    assert "`/absent`" in project.run("lock", config=True, env=env, expect=2).stderr
    project.run("lock", config=True, env=env | {"VIRTUAL_ENV": project.home / "venv"})


def served_by(project, tool, server, settings):
    """Has the tool's file name `server` as the place of its source, along with `settings`."""
    project.pypi.add(wheel("flame"))
    project.manifest(pypi=["flame"])
    if tool == "pip":
        del project.mirrors["pypi"]
        url = Index(server).add(wheel("flame")).url
        configure(project, PIP_CONF, f"[global]\nindex-url = {url}\n{settings}")
    else:
        del project.mirrors["conda-forge"]
        Channel(server).add(conda_python())
        configure(project, ".condarc", f"channel_alias: {server.url}\n{settings}")


@pytest.mark.parametrize(
    ("tool", "settings"),
    [
        ("pip", "cert = {0}\nclient-cert = ~/both.pem"),
        ("conda", "ssl_verify: {0}\nclient_ssl_cert: {0}\nclient_ssl_cert_key: $HOME/both.pem"),
    ],
)
def test_certificates_come_with_the_address(
    project, make_server, certificate, tmp_path, tool, settings
):
    secure = make_server(tls=True)
    secure.tls.verify_mode = ssl.CERT_REQUIRED
    secure.tls.load_verify_locations(certificate)
    key = certificate.with_name("key.pem")
    configure(project, "both.pem", certificate.read_text() + key.read_text())
    served_by(project, tool, secure, settings.format(certificate))
    project.run("sync", config=True, env={"SSL_CERT_FILE": make_certificate(tmp_path)})
    assert secure.requested("*.whl" if tool == "pip" else "*.conda")


@pytest.mark.parametrize(
    ("tool", "settings"),
    [
        ("pip", "trusted-host = 127.0.0.1"),
        ("conda", "ssl_verify: false"),
        ("conda", 'ssl_verify: "<false>"'),
    ],
)
def test_only_the_tools_own_server_goes_unchecked(project, make_server, tool, settings):
    secure, other = make_server(tls=True), make_server(tls=True)
    served_by(project, tool, secure, settings)
    assert project.run("lock", config=True).stderr.count("is not checked") == 1
    secure.fault("*", faults.redirect(other.url + "{path}"))
    assert "cannot verify" in project.run("sync", config=True, expect=2).stderr


@pytest.mark.parametrize(
    ("tool", "settings"), [("pip", "proxy = {}"), ("conda", "proxy_servers:\n  http: {}")]
)
def test_a_proxy_comes_with_the_address_and_serves_no_other(project, make_server, tool, settings):
    far, proxy = make_server(), make_server()
    proxy.mount(far.url, lambda asked: far.answer(replace(asked, path=urlsplit(asked.path).path)))
    served_by(project, tool, far, settings.format(proxy.url))
    project.run("sync", config=True)
    assert len(proxy.requests) == len(far.requests) > 0


def test_a_missing_certificate_is_traced_to_its_setting(project, make_server):
    served_by(project, "pip", make_server(tls=True), "")
    result = project.run("lock", config=True, env={"PIP_CERT": "/absent.pem"}, expect=2)
    assert "`PIP_CERT` names it" in result.stderr


def test_a_bundle_may_be_a_folder(make_project, certificate, tmp_path):
    project = make_project(tls=True)
    project.manifest()
    # OpenSSL finds a certificate by the hash of its subject, here `CN=localhost`.
    (tmp_path / "ce275665.0").write_bytes(certificate.read_bytes())
    project.run("lock", env={"SSL_CERT_FILE": None, "REQUESTS_CA_BUNDLE": tmp_path})


@pytest.mark.parametrize("own", ["channel_alias: {}", "custom_channels:\n  conda-forge: {}"])
def test_an_installations_mirrors_do_not_beat_the_users_own(project, server, own):
    del project.mirrors["conda-forge"]
    project.manifest()
    stock = f"mirrored_channels:\n  conda-forge: [{project.dead_url}/conda-forge]"
    configure(project, "miniforge/.condarc", stock)
    configure(project, ".conda/condarc.d/site.yml", own.format(server.url))
    project.run("lock", config=True, env={"CONDA_PREFIX": project.home / "miniforge"})
    assert server.requested("/conda-forge/*")


def test_a_mirror_at_the_channels_own_host_is_none(project, server):
    del project.mirrors["conda-forge"]
    project.manifest()
    said = project.run("lock", "--offline", "-v", expect=2).stderr
    home = re.search(r"`conda-forge` is at (\S+), from", said)[1]
    stock = f"mirrored_channels:\n  conda-forge: [{home}]"
    configure(project, ".condarc", f"{stock}\nchannel_alias: {server.url}")
    said = project.run("lock", "--offline", "-v", config=True, expect=2).stderr
    assert f"`conda-forge` is at {server.url}/conda-forge" in said


@pytest.mark.parametrize("value", ["<system>", "<true>"])
def test_mambas_words_for_the_usual_certificates_are_no_paths(project, make_server, value):
    served_by(project, "conda", make_server(tls=True), f'ssl_verify: "{value}"')
    message = project.run("lock", config=True, expect=2).stderr
    assert "cannot verify" in message
    assert value not in message
