"""The lock as a whole: when it changes, and what never changes it."""

import base64
import shutil

import pytest

from tests.support import faults, record, wheel

ARM = {"platform": "linux-aarch64"}
X86 = {"platform": "linux-64"}


def publish_tangle(project):
    """Packages whose solve backtracks, across both kinds of source."""
    for n in range(1, 13):
        project.pypi.add(
            wheel("client", str(n), requires=[f"core=={n}", "store[http]"]),
            wheel("core", str(n), requires=["web>=2" if n > 5 else "web"]),
            wheel("store", str(n), extras={"http": [f"web<={n}"]}),
        )
    project.pypi.add(wheel("web", "1"), wheel("web", "2"), wheel("old", requires=["web<2"]))
    project.conda_forge.add(
        *(record("web", v, depends=["python"]) for v in "12"), record("viewer", depends=["web"])
    )
    project.manifest(pypi=["client", "old"], targets={"a": {"conda": ["viewer"]}, "b": {}})


def fresh_lock(project, *args):
    project.lock_path.unlink(missing_ok=True)
    project.run("lock", *args)
    return project.lock_path.read_bytes()


def test_the_lock_does_not_depend_on_the_cache(project):
    publish_tangle(project)
    cold = fresh_lock(project)
    assert project.versions("a")["client"] == "5"
    assert fresh_lock(project) == cold
    assert fresh_lock(project, "--offline") == cold
    for step in (2, 3):
        for path in sorted(p for p in project.cache.rglob("*") if p.is_file())[::step]:
            path.unlink()
        assert fresh_lock(project) == cold


def test_the_lock_does_not_depend_on_the_order_of_replies(project):
    publish_tangle(project)
    expected = fresh_lock(project)
    for seed in range(3):
        shutil.rmtree(project.cache)
        project.pypi.listings = dict(reversed(project.pypi.listings.items()))
        project.server.clear_faults()
        project.server.fault("*", faults.shuffle(seed, longest=0.02))
        assert fresh_lock(project) == expected


def test_the_lock_does_not_depend_on_the_mirror(project, make_project):
    other = make_project(tls=True)
    other.pypi.metadata = other.pypi.hashes = other.pypi.sizes = other.conda_forge.zstd = False
    publish_tangle(project)
    publish_tangle(other)
    assert fresh_lock(other) == fresh_lock(project)
    assert b"127.0.0.1" not in project.lock_path.read_bytes()


def test_every_failing_target_is_named_and_the_lock_is_left_alone(project):
    project.pypi.add(wheel("app"), wheel("fast", tag="py3-none-manylinux_2_17_x86_64"))
    targets = {"arm": ARM, "cpu": X86, "mac": {"platform": "osx-arm64"}}
    project.manifest(pypi=["app"], interpreter="system", targets=targets)
    before = fresh_lock(project)
    project.manifest(pypi=["app", "fast"], interpreter="system", targets=targets)

    result = project.run("lock", "--json", expect=1)

    assert "no set of packages fits targets `arm` and `mac`" in result.stderr
    assert result.json["error"]["code"] == "no-solution"
    assert project.lock_path.read_bytes() == before

    project.run("lock", "--target", "cpu")
    assert "fast" in project.versions("cpu")
    assert project.versions("arm") == {"app": "1.0"}
    project.run("lock", "--check", "--target", "cpu")
    assert "in target `arm`" in project.run("lock", "--check", expect=1).stderr


def test_a_fresh_section_is_copied_without_asking_its_sources(project):
    project.pypi.add(wheel("app"))
    project.manifest(pypi=["app"])
    before = fresh_lock(project)
    shutil.rmtree(project.cache)
    asked = len(project.server.requested())
    project.manifest(pypi=["App "])

    assert project.run("lock", "--json").json["changed"] is False

    assert project.lock_path.read_bytes() == before
    assert len(project.server.requested()) == asked


def test_pins_stay_until_they_are_upgraded(project):
    project.pypi.add(
        wheel("app", "1", requires=["lib"]), wheel("lib", "1"), wheel("new", requires=["lib"])
    )
    project.conda_forge.add(record("tool", "1"))
    project.manifest(pypi=["app"], conda=["tool"])
    project.run("lock")
    project.pypi.add(
        wheel("app", "2", requires=["lib"]), wheel("lib", "2"), wheel("lib", "1", build="3")
    )
    project.conda_forge.add(record("tool", "2"))

    def pins():
        return [project.versions()[name] for name in ("app", "lib", "tool")]

    project.manifest(pypi=["app", "new"], conda=["tool"])
    project.run("lock")
    assert pins() == ["1", "1", "1"]
    assert project.packages()["lib"]["file"] == "lib-1-py3-none-any.whl"
    project.run("lock", "--upgrade", "--dry-run")
    assert pins() == ["1", "1", "1"]
    project.run("lock", "--upgrade-package", "LIB")
    assert pins() == ["1", "2", "1"]
    project.run("lock", "--upgrade")
    assert pins() == ["2", "2", "2"]
    assert "holds no such package" in project.run("lock", "-P", "typo", expect=2).stderr


def test_a_removed_target_makes_the_lock_stale(project):
    project.manifest(targets={"a": {}, "b": {}})
    project.run("lock", "--check", expect=1)
    project.run("lock")
    project.manifest(targets={"a": {}})
    assert "`b` is no longer in the manifest" in project.run("lock", "--check", expect=1).stderr
    project.run("lock")
    assert project.read_lock()["targets"] == ["a"]


def test_a_target_is_found_in_any_letter_case(project):
    project.pypi.add(wheel("app"), wheel("new"))
    project.manifest(pypi=["app"])
    project.run("lock", "--target", "CPU")
    assert project.versions()["app"] == "1.0"
    project.manifest(pypi=["app", "new"])
    project.run("lock", "--check", "--target", "CPU", expect=1)


@pytest.mark.parametrize("kind", ["pypi", "conda"])
def test_a_new_request_gives_way_to_a_pin_and_says_so(project, kind):
    def publish(name, version, *needs):
        if kind == "pypi":
            project.pypi.add(wheel(name, version, requires=needs))
        else:
            project.conda_forge.add(record(name, version, depends=list(needs)))

    def relock(*requests, flags=()):
        project.manifest(**{kind: list(requests)})
        said = project.run("lock", *flags).stderr
        return [project.versions().get(name) for name in ("new", "lib")], said

    publish("tool", "1", "lib")
    publish("lib", "1")
    relock("tool")
    publish("lib", "2")
    publish("new", "1", "lib")
    publish("new", "2", "lib >=2")
    first = project.lock_path.read_bytes()

    versions, said = relock("new", "tool")
    assert versions == ["1", "1"]
    assert "`lockstep lock --upgrade-package new` moves them for new 2" in said
    assert relock("new", "tool", flags=["-P", "new"])[0] == ["2", "2"]
    project.lock_path.write_bytes(first)
    versions, said = relock("new >=2", "tool")
    assert versions == ["2", "2"]
    assert "--upgrade-package" not in said
    project.lock_path.write_bytes(first)
    assert relock("new")[0] == ["2", "2"]


def test_a_request_that_has_to_move_spares_the_other_pins(project):
    project.pypi.add(wheel("app", "1"), wheel("zed", "1"))
    project.manifest(pypi=["app", "zed"])
    project.run("lock")
    project.pypi.add(wheel("app", "2"), wheel("app", "3", requires=["zed>=2"]), wheel("zed", "2"))
    project.manifest(pypi=["app>=2", "zed"])
    project.run("lock")
    assert [project.versions()[name] for name in ("app", "zed")] == ["2", "1"]


@pytest.mark.parametrize("direct", [False, True])
def test_a_login_made_of_variables_also_serves_a_later_sync(project, direct):
    app = wheel("app")
    lab = project.index("lab").add(app)
    address = (lab.file_url(app) if direct else lab.url).replace("://", "://me:${WORD}@")
    settings = {"pypi": [f"app @ {address}"]} if direct else {"pypi": ["app"], "indexes": [address]}
    project.manifest(interpreter="system", **settings)
    project.env["WORD"] = "s3cret"
    project.run("lock")
    shutil.rmtree(project.cache)
    project.server.requests.clear()

    project.run("sync")

    logins = {request.headers.get("authorization") for request in project.server.requested()}
    assert logins == {"Basic " + base64.b64encode(b"me:s3cret").decode()}
    assert "s3cret" not in project.lock_path.read_text()


def test_an_upgrade_replaces_a_damaged_lock_but_never_a_newer_one(project):
    project.manifest()
    whole = fresh_lock(project)
    project.lock_path.write_bytes(whole[:-40])
    assert "replacing the lock" in project.run("lock", "--upgrade").stderr
    assert project.lock_path.read_bytes() == whole

    newer = whole.replace(b"version = 1", b"version = 2", 1)
    project.lock_path.write_bytes(newer)
    assert "upgrade lockstep" in project.run("lock", "--upgrade", expect=2).stderr
    assert project.lock_path.read_bytes() == newer
