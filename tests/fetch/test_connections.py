"""Credentials, redirects, TLS and proxies."""

import base64
from dataclasses import replace
from urllib.parse import urlsplit

import pytest

from tests.support import Index, faults, wheel

PASSWORD = "s3cret/p@ss"
ESCAPED = "s3cret%2Fp%40ss"


def with_app(project):
    project.pypi.add(wheel("flame"))
    project.manifest(pypi=["flame"])
    return project


def with_login(url, login=f"ada:{ESCAPED}"):
    return url.replace("://", f"://{login}@")


def log_in(project, way):
    if way == "url":
        project.mirrors["pypi"] = with_login(project.pypi.url)
    elif way == "variables":
        project.env |= {"LOCKSTEP_PYPI_USERNAME": "ada", "LOCKSTEP_PYPI_PASSWORD": PASSWORD}
    else:
        netrc = f'machine 127.0.0.1 login ada password "{PASSWORD}"\ndefault login a password b\n'
        (project.home / ".netrc").write_text(netrc)


WAYS = pytest.mark.parametrize("way", ["url", "variables", "netrc"])


@WAYS
def test_credentials_are_sent_and_kept_nowhere(project, server, way):
    log_in(with_app(project), way)
    server.fault("/pypi/*", faults.auth("ada", PASSWORD))
    result = project.run("sync", "-v")
    assert "s3cret" not in result.stdout + result.stderr
    for path in [*project.cache.rglob("*"), *project.root.rglob("*")]:
        assert not path.is_file() or b"s3cret" not in path.read_bytes()


@WAYS
def test_refused_credentials_are_not_shown(project, server, way):
    log_in(with_app(project), way)
    server.fault("/pypi/*", faults.auth("ada", "another"))
    result = project.run("lock", "-v", expect=2)
    assert "were not accepted" in result.stderr
    assert "s3cret" not in result.stderr


@WAYS
@pytest.mark.parametrize("by", ["link", "redirect"])
def test_credentials_go_only_to_their_host(project, server, make_server, way, by):
    log_in(with_app(project), way)
    other = make_server()
    Index(other).add(wheel("flame"))
    elsewhere = other.url.replace("127.0.0.1", "localhost") if way == "netrc" else other.url
    if by == "link":
        project.pypi.add(wheel("flame"), url=f"{elsewhere}/pypi/files/{wheel('flame').filename}")
    else:
        server.fault("/pypi/files/*", faults.redirect(elsewhere + "{path}"))
    project.run("sync")
    assert other.requested("*.whl")
    assert not [request for request in other.requests if "authorization" in request.headers]


def test_the_cache_is_keyed_without_credentials(project):
    log_in(with_app(project), "url")
    project.run("lock")
    project.lock_path.unlink()
    project.mirrors["pypi"] = project.pypi.url
    project.run("lock", "--offline")


def test_two_sources_on_one_host_have_their_own_logins(project, server):
    project.pypi.add(wheel("helper"))
    lab = project.index("my-lab").add(wheel("flame", requires=["helper"]))
    project.manifest(pypi=["flame"], indexes=["my-lab", "pypi"], sources={"my-lab": lab.url})
    log_in(project, "url")
    project.run("sync", env={"LOCKSTEP_MY_LAB_TOKEN": "t0ken"})
    assert {r.headers["authorization"] for r in server.requested("/my-lab/*")} == {"Bearer t0ken"}
    assert {r.headers["authorization"][:5] for r in server.requested("/pypi/*")} == {"Basic"}


def test_a_conda_token_is_not_shown(project, server):
    with_app(project).mirrors["conda-forge"] = f"{server.url}/t/s3cret/conda-forge"
    result = project.run("lock", "-v", expect=2)
    assert server.requested("/t/s3cret/conda-forge/noarch/*")
    assert "s3cret" not in result.stderr


@pytest.mark.parametrize("code", [301, 302, 303, 307, 308])
def test_links_start_from_where_a_redirect_leads(project, server, code):
    with_app(project).mirrors["pypi"] = f"{server.url}/old/and/deep"
    server.fault("/old/*", faults.redirect("/pypi/simple/flame/", code))
    project.run("sync")
    assert server.requested("/pypi/files/*.whl")


@pytest.mark.parametrize(
    ("to", "words"), [("{path}", "more than 20 times"), ("file:///dev/null", "`file:` address")]
)
def test_a_bad_redirect_is_refused(project, server, to, words):
    server.fault("/pypi/*", faults.redirect(to))
    assert words in with_app(project).run("lock", expect=2).stderr


def test_https_is_never_left_for_http(make_project, make_server):
    project, plain = with_app(make_project(tls=True)), make_server()
    project.server.fault("/pypi/*", faults.redirect(plain.url + "{path}"))
    assert "from HTTPS" in project.run("lock", expect=2).stderr
    assert not plain.requests


def test_a_certificate_is_trusted_through_ssl_cert_file(make_project):
    project = with_app(make_project(tls=True))
    project.run("sync")
    assert project.server.requested("*.whl")


def test_a_certificate_is_trusted_through_ssl_cert_dir(make_project, certificate, tmp_path):
    project = with_app(make_project(tls=True))
    # OpenSSL finds a certificate by the hash of its subject, here `CN=localhost`.
    (tmp_path / "ce275665.0").write_bytes(certificate.read_bytes())
    project.run("lock", env={"SSL_CERT_FILE": None, "SSL_CERT_DIR": tmp_path})


@pytest.mark.parametrize("bundle", [None, "absent.pem"])
def test_an_unknown_certificate_is_refused(make_project, bundle):
    project = with_app(make_project(tls=True))
    result = project.run("lock", env={"SSL_CERT_FILE": bundle}, expect=2)
    assert "cannot verify the TLS certificate" in result.stderr
    assert "SSL_CERT_FILE" in result.stderr
    assert not project.server.requests


@pytest.fixture
def proxy(server, make_server):
    """Answers for `server`, and for nothing else."""

    def forward(request):
        return server.answer(replace(request, path=urlsplit(request.path).path))

    proxy = make_server()
    proxy.mount(server.url, forward)
    return proxy


@pytest.mark.parametrize("name", ["http_proxy", "HTTP_PROXY", "all_proxy"])
def test_a_proxy_is_used(project, server, proxy, name):
    env = dict.fromkeys(["no_proxy", "http_proxy", "all_proxy"]) | {name: with_login(proxy.url)}
    with_app(project).run("sync", env=env)
    assert len(proxy.requests) == len(server.requests) > 0
    login = base64.b64encode(f"ada:{PASSWORD}".encode()).decode()
    assert {request.headers["proxy-authorization"] for request in proxy.requests} == {
        f"Basic {login}"
    }


def test_no_proxy_is_honoured(project, proxy):
    with_app(project).run("lock", env={"http_proxy": proxy.url})
    assert not proxy.requests


def test_a_proxy_that_wants_a_login_is_named(project, proxy):
    proxy.fault("*", faults.status(407))
    result = with_app(project).run(
        "lock", env={"no_proxy": None, "http_proxy": proxy.url}, expect=2
    )
    assert "the proxy answered 407" in result.stderr


@pytest.mark.parametrize("suffix", ["", "99999"])
def test_a_failing_proxy_does_not_show_its_password(make_project, suffix):
    project = with_app(make_project(tls=True))
    env = {"no_proxy": None, "https_proxy": with_login(project.dead_url) + suffix}
    result = project.run("lock", "-v", env=env, expect=2)
    assert "proxy" in result.stderr
    assert "s3cret" not in result.stderr
    assert not project.server.requests


def test_a_senseless_setting_is_named(project):
    result = with_app(project).run("lock", env={"LOCKSTEP_HTTP_TIMEOUT": "soon"}, expect=2)
    assert "invalid `LOCKSTEP_HTTP_TIMEOUT`" in result.stderr
