"""`lockstep image` on generated packages. tests/real/test_images.py runs the results."""

import gzip
import json
import os
import random
import shutil
import signal
import subprocess
import time

import pytest

from tests.support import (
    HOST_SUBDIR,
    PLACEHOLDER,
    File,
    Symlink,
    conda,
    conda_python,
    snapshot,
    wheel,
)
from tests.support.environments import edit
from tests.support.images import (
    ARCHITECTURE,
    ARCHITECTURES,
    OciArchive,
    add_blob,
    digest,
    libc,
    oci_files,
    system_layer,
    tar_of,
    write_archive,
)
from tests.support.source_projects import source_package, write_project

FOREIGN = "linux-ppc64le" if HOST_SUBDIR != "linux-ppc64le" else "linux-64"
LONG = "deep/" * 30 + "name.txt"


def publish(project, **settings):
    files = {"app/__init__.py": "def main(): print('app')\n", f"app/{LONG}": "far"}
    project.pypi.add(wheel("app", files=files, scripts={"app": "app:main"}))
    native = {
        "etc/native.conf": File(f"root={PLACEHOLDER}\n", prefix="text"),
        "lib/libnative.so.1": File(f"{PLACEHOLDER}/lib\0code", 0o755, prefix="binary"),
        "lib/libnative.so": Symlink("libnative.so.1"),
        "include/native.h": "int native();",
    }
    project.conda_forge.add(conda("native", files=native))
    project.manifest(**{"pypi": ["app"], "conda": ["native"], **settings})


def build(project, *args, base=None, expect=0, out="env.tar", **options):
    if not isinstance(base, os.PathLike):
        base = write_archive(project.home / "base.tar", base or oci_files([system_layer()]))
    command = ["image", "--format", "oci", "--base", base, "--out", out, "--json", *args]
    return project.run(*command, expect=expect, **options)


def refusal(project, *args, **options):
    project.run("lock")
    before = sorted(project.root.iterdir())
    result = build(project, *args, expect=2, **options)
    assert sorted(project.root.iterdir()) == before
    return result.stderr + result.stdout


def tool(project, name, script):
    path = project.home / "bin" / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return {"PATH": f"{path.parent}:{project.env['PATH']}"}


@pytest.mark.parametrize("slim", [[], ["--slim"]])
def test_the_image_holds_the_tree_of_a_native_sync(project, tmp_path, slim):
    publish(project)
    project.run("lock")
    result = build(project, *slim).json
    assert not list((project.cache / "packages-v1/work").iterdir())
    assert sorted(path.name for path in project.root.iterdir())[0] == "env.tar"
    inside = OciArchive(project.root / "env.tar").unpack(tmp_path / "root") / "opt/lockstep/cpu"
    project.run("sync", "--compile", *slim)
    native = project.run("verify", "--json").json
    verified = project.run("verify", "--json", "--prefix", inside).json
    assert result["digest"] == verified["digest"] == native["digest"]
    assert result["files"] == native["files"]
    assert "sha256:" + result["sha256"] == digest((project.root / "env.tar").read_bytes())
    assert (inside / "etc/native.conf").read_text() == "root=/opt/lockstep/cpu\n"
    assert (inside / "bin/app").read_text().startswith("#!/opt/lockstep/cpu/bin/python")
    assert (inside / "include/native.h").exists() == (not slim)
    assert list(inside.rglob("app/__pycache__/*.pyc"))

    def shape(tree):
        """A wheel's sources have other times in an image."""
        entries = snapshot(tree, write_bit=False).items()
        return {
            path: (entry.kind, entry.mode, path.endswith(".py") or entry.mtime_ns)
            for path, entry in entries
            if "lockstep" not in path
        }

    assert shape(inside) == shape(project.prefix())
    assert (inside / "etc/native.conf").stat().st_mode & 0o777 == 0o644


def test_fault_34_bytecode_of_one_image_never_passes_for_the_next_ones(project, tmp_path):
    variables = {"PYTHONPYCACHEPREFIX": tmp_path / "bytecode", "PYTHONDONTWRITEBYTECODE": None}
    for version in ("1", "2"):
        project.pypi.add(wheel("lib", version))
        project.manifest(pypi=[f"lib=={version}"])
        project.run("lock")
        build(project)
        shutil.rmtree(tmp_path / "root", ignore_errors=True)
        root = OciArchive(project.root / "env.tar").unpack(tmp_path / "root")
        command = [root / "opt/lockstep/cpu/bin/python", "-c", "import lib; print(lib.__version__)"]
        seen = subprocess.check_output(command, env=project.environment(variables), text=True)
        assert seen == f"{version}\n"


def test_the_bytes_depend_on_no_folder_cache_clock_umask_or_core_count(make_project):
    first, second = make_project(), make_project()
    for project in (first, second):
        data = {"big/data.bin": random.Random(1).randbytes(1000) * 3500}
        project.pypi.add(wheel("big", files=data))
        publish(project, pypi=["app", "big"])
    build(first)
    second.run("sync", "--compile")
    time.sleep(1)

    def restrict():
        os.umask(0o077)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

    build(second, preexec_fn=restrict, env={"TZ": "Asia/Tokyo", "SOURCE_DATE_EPOCH": "5"})
    assert (first.root / "env.tar").read_bytes() == (second.root / "env.tar").read_bytes()
    OciArchive(first.root / "env.tar")


def test_an_update_changes_only_the_layers_of_what_changed(project):
    for name, version, size in [("huge", "1", 12), ("large", "1", 11), ("large", "2", 11)]:
        files = {f"{name}/data": bytes(size * 1_000_000), f"{name}/__init__.py": f"v = {version}"}
        project.pypi.add(wheel(name, version, files=files))

    def layers(*wheels):
        publish(project, pypi=["huge", *wheels])
        project.run("lock")
        return {
            " ".join(each["packages"]): each["sha256"] for each in build(project).json["layers"]
        }

    before = layers("large==1")
    assert list(before) == ["huge", "large", "native python", ""]
    after = layers("large==2")
    assert [name for name in before if before[name] != after[name]] == ["large", ""]
    assert layers("large==2", "app").items() >= {k: after[k] for k in ("huge", "large")}.items()

    crowded = oci_files([system_layer(), *[{"etc": 0o755}] * 96])
    shared = [each["packages"] for each in build(project, base=crowded).json["layers"]]
    assert shared == [["huge"], ["app", "large", "native", "python"], []]
    assert len(OciArchive(project.root / "env.tar").layers) == 100


def test_the_configuration_activates_the_environment(project):
    declared = {"etc/conda/env_vars.d/a.json": json.dumps({"DATA": "a b", "MINE": "theirs"})}
    project.conda_forge.add(conda("declares", files=declared))
    publish(project, conda=["declares"], numerics="strict", variables={"MINE": "it's mine"})
    variables = ["PATH=/base/bin", "PYTHONPATH=/x", "KEPT=a=b", "MKL_DOMAIN_NUM_THREADS=4"]
    settings = {"Env": variables, "Entrypoint": ["/start"], "User": "ada", "Labels": {"a": "b"}}
    base = oci_files([{**system_layer(), "tmp": 0o1777}], config=settings)
    result = build(project, "--prefix", "/tmp/my env/", "--tag", "lab/torch", base=base).json
    image = OciArchive(project.root / "env.tar")

    hook = project.run("shell-hook", "--json", env={"PATH": "/base/bin"}).json["variables"]
    del hook["LOCKSTEP_VARIABLES"]  # for the start-up hook, which an image lacks
    hook["PATH"] = ":".join(part for part in hook["PATH"].split(":") if "_lockstep_" not in part)
    prefix = str(project.prefix())
    native = {k: v.replace(prefix, "/tmp/my env") for k, v in hook.items() if v is not None}
    assert image.variables == {**native, "KEPT": "a=b"}
    assert (image.variables["MINE"], image.variables["OMP_NUM_THREADS"]) == ("it's mine", "1")
    config = image.config["config"]
    assert (config["User"], config["Cmd"], config.get("Entrypoint")) == ("ada", ["python"], None)
    assert config["Labels"].items() >= {"a": "b", "lockstep.digest": result["digest"]}.items()
    assert image.members(-1)["tmp"].mode == 0o1777
    (for_docker,) = json.loads(image.files["manifest.json"])
    assert for_docker["RepoTags"] == ["lab/torch:latest"]
    assert {for_docker["Config"], *for_docker["Layers"]} <= image.files.keys()


def test_the_entry_point_sources_activation_scripts_once(project, tmp_path):
    script = 'echo noise; read -r; set -- x; cd /; [[ 1 ]] && export N="$N+" OMP_NUM_THREADS=9'
    project.conda_forge.add(conda("scripted", files={"etc/conda/activate.d/s.sh": script}))
    publish(project, conda=["scripted"], numerics="strict")
    prefix = tmp_path / "it's here"
    build(project, "--prefix", prefix)
    image = OciArchive(project.root / "env.tar")
    (image.unpack(tmp_path / "root") / prefix.relative_to("/")).rename(prefix)
    (entry,) = image.config["config"]["Entrypoint"]
    show = 'cat; echo "$N $OMP_NUM_THREADS ${PYTHONPATH-none} $PWD $0"; app'
    shown = subprocess.check_output(
        [entry, entry, "sh", "-c", show, "a b"],
        env={"PATH": project.env["PATH"], "PYTHONPATH": "/x"},
        input="in\n",
        text=True,
        cwd=tmp_path,
    )
    assert shown == f"in\n+ 1 none {tmp_path} a b\napp\n"
    assert project.run("run", "--no-sync", "--prefix", prefix, "app").stdout == "app\n"
    no_shell = oci_files([{"lib64/libc.so.6": libc()}])
    assert "has no `/bin/sh`" in refusal(project, base=no_shell)


def test_a_value_that_apptainer_would_expand_is_left_to_the_entry_point(project):
    publish(project, variables={"ODD": "$(id)"})
    build(project)
    image = OciArchive(project.root / "env.tar")
    assert "ODD" not in image.variables
    assert image.config["config"]["Entrypoint"] == ["/opt/lockstep/cpu/.lockstep-run"]
    assert image.layers[-1].count(b"export ODD='$(id)'") == 2


def test_each_form_of_base_is_read(project, tmp_path):
    publish(project)
    layer = tar_of(system_layer())
    files = oci_files([layer])
    expected = build(project, base=files).json["sha256"]
    shutil.unpack_archive(project.home / "base.tar", tmp_path / "layout", filter="data")
    (tmp_path / "base.tgz").write_bytes(gzip.compress(tar_of(files)))
    (own,) = json.loads(files["index.json"])["manifests"]
    absent = {"digest": digest(b""), "platform": {"os": "linux", "architecture": "s390x"}}
    nested = dict(files)
    several = add_blob(nested, "index.v1+json", {"manifests": [absent, own, own]})
    nested["index.json"] = json.dumps({"manifests": [several]}).encode()
    for base in (tmp_path / "layout", tmp_path / "base.tgz", nested):
        assert build(project, base=base).json["sha256"] == expected

    rootfs = {"diff_ids": [digest(layer)] * 2}
    listing = [{"Config": "c.json", "Layers": ["a/layer.tar", "b/layer.tar"]}]
    docker = {
        "a/layer.tar": layer,
        "b/layer.tar": "../a/layer.tar",
        "c.json": json.dumps(
            {"os": "linux", "architecture": ARCHITECTURE, "rootfs": rootfs}
        ).encode(),
        "manifest.json": json.dumps(listing).encode(),
    }
    build(project, base=docker)
    assert OciArchive(project.root / "env.tar").layers[:2] == [layer, layer]

    sandbox = {**system_layer(), "bin": "usr/bin", ".singularity.d/runscript": b"old"}
    root = tmp_path / "root"
    shutil.unpack_archive(write_archive(tmp_path / "root.tar", sandbox), root, filter="data")
    (root / "usr/bin/sh").chmod(0o4755)
    build(project, base=root)
    members = OciArchive(project.root / "env.tar").members(0)
    assert (members["bin"].linkname, members["usr/bin/sh"].mode) == ("usr/bin", 0o755)
    assert ".singularity.d" not in members


def damaged(files):
    name = next(name for name, data in files.items() if data != 0o755 and data[:2] == b"\x1f\x8b")
    return {**files, name: files[name][:-1] + b"!"}


def twice():
    one, other = oci_files([system_layer()]), oci_files([system_layer("2.40")])
    manifests = [json.loads(each["index.json"])["manifests"][0] for each in (one, other)]
    return {**one, **other, "index.json": json.dumps({"manifests": manifests}).encode()}


BAD_BASES = {
    "it has glibc 2.17, and target `cpu` needs 2.28": oci_files([system_layer("2.17")]),
    "it has glibc 2.20": oci_files([system_layer(), system_layer("2.20")]),
    "it has no glibc": oci_files([{"lib/ld-musl.so.1": b"", "opt/x/lib/libc.so.6": libc()}]),
    "no glibc": oci_files([system_layer(), {"usr/.wh.lib64": b""}]),
    "has no glibc": oci_files([system_layer(), {"usr/.wh..wh..opq": b""}]),
    "it is for `linux/s390x`": oci_files([system_layer()], architecture="s390x"),
    "its glibc is for": oci_files([system_layer(architecture=ARCHITECTURES[FOREIGN])]),
    "`/opt` is no plain folder": oci_files([{**system_layer(), "opt": "var/opt"}]),
    "already has `/opt/lockstep/cpu/a`": oci_files(
        [{**system_layer(), "./opt/lockstep/cpu/a": b""}]
    ),
    "is damaged": damaged(oci_files([system_layer()])),
    "it holds 2 images": twice(),
    "it lacks `blobs": {"index.json": oci_files([])["index.json"]},
    "its configuration 0": oci_files([system_layer()], rootfs={"diff_ids": []}),
    "neither `index.json` nor": system_layer(),
}


def test_a_base_that_will_not_do_is_refused_before_any_download(project):
    publish(project)
    for message, base in BAD_BASES.items():
        assert message in refusal(project, base=base)
    assert not (project.cache / "packages-v1").exists()


def test_a_missing_base_is_answered_with_the_commands_that_fetch_one(project):
    publish(project, targets={"cpu": {"glibc": "2.34"}})
    for base in ([], ["--base", "almalinux:9"]):
        error = project.run("image", "--format", "sif", "--out", "a", *base, expect=2).stderr
        assert f"--override-arch {ARCHITECTURE} docker://almalinux:9 oci-archive:base.tar" in error
        assert "--sandbox base docker://almalinux:9" in error


def test_what_cannot_be_in_an_image_is_named(project):
    project.conda_forge.add(conda("hooked", scripts={"post-link": "true"}))
    project.pypi.add(wheel("odd", files={"odd/.wh.x": ""}))
    for message, settings in {
        "uses this machine's Python": {"interpreter": "system", "conda": []},
        "link script of `hooked`": {"conda": ["hooked"], "allow_link_scripts": ["hooked"]},
        "cannot hold `lib/": {"pypi": ["odd"]},
    }.items():
        publish(project, **settings)
        assert message in refusal(project)
    publish(project)
    for option, values in {
        "--prefix": ["relative", "/", "/a:b", ""],
        "--tag": ["Upper", "a b", "a:", "a//b"],
        "--out": [".", "absent/env.tar", "/dev/null"],
    }.items():
        for value in values:
            given = {"out": value} if option == "--out" else {}
            error = refusal(project, *([] if given else [option, value]), **given)
            assert f"`{value or option}`" in error


def test_a_local_file_leaves_no_trace_of_its_folder(project):
    app = wheel("app")
    (project.root / app.filename).write_bytes(app.data)
    project.manifest(pypi=[f"app @ ./{app.filename}"])
    build(project)
    layers = b"".join(OciArchive(project.root / "env.tar").layers)
    assert b"direct_url.json" in layers
    assert os.fsencode(project.root.parent) not in layers


def test_source_packages_go_in_as_built_and_so_do_editables(project):
    project.pypi.add(source_package("fast"))
    write_project(project.root / "lib", "lib")
    project.manifest(pypi=["fast", "lib @ ./lib"])
    result = build(project).json
    names = {name.rpartition("/")[2] for name in OciArchive(project.root / "env.tar").members(1)}
    assert {"fast.py", "lib.py"} <= names
    project.run("sync", "--compile")
    assert project.run("verify", "--json").json["digest"] == result["digest"]
    assert '"lib/pyproject.toml", ' in project.run("export", "--format", "dockerfile").stdout
    project.manifest(pypi=["lib @ ./lib"], build={"lib": {"editable": True}})
    project.run("lock")
    build(project)
    names = {name.rpartition("/")[2] for name in OciArchive(project.root / "env.tar").members(1)}
    assert "lib.py" in names
    assert "lib-1.0.pth" not in names


def test_another_architecture_needs_no_compile(project):
    project.conda_forge.add(conda_python(subdir=FOREIGN))
    publish(project, conda=[], targets={"far": {"platform": FOREIGN}})
    architecture = ARCHITECTURES[FOREIGN]
    base = oci_files([system_layer(architecture=architecture)], architecture=architecture)
    assert "`--no-compile`" in refusal(project, "--target", "far", base=base)
    build(project, "--target", "far", "--no-compile", base=base)
    image = OciArchive(project.root / "env.tar")
    assert image.config["architecture"] == architecture
    assert "opt/lockstep/far/bin/app" in image.members(1)
    assert not [name for name in image.members(1) if name.endswith(".pyc")]


def test_an_edit_in_the_cache_never_reaches_an_image(project):
    publish(project)
    expected = build(project).json["sha256"]
    old = (project.root / "env.tar").read_bytes()
    edit(next(project.cache.rglob("native.h")), keep_time=True)
    assert "`include/native.h` has been changed in the cache" in refusal(project)
    assert (project.root / "env.tar").read_bytes() == old
    project.run("cache", "check", expect=1)
    assert build(project).json["sha256"] == expected


def test_a_dry_run_writes_nothing(project):
    publish(project)
    result = build(project, "--dry-run")
    assert (result.json["prefix"], result.json["packages"]) == ("/opt/lockstep/cpu", 3)
    assert [path.name for path in project.root.iterdir()] == ["lockstep.toml"]


def test_a_missing_old_or_failing_tool_is_named(project):
    publish(project)
    project.run("lock")
    base = write_archive(project.home / "base.tar", oci_files([system_layer()]))
    squashfs = ["image", "--format", "squashfs", "--out", "env"]
    sif = ["image", "--format", "sif", "--out", "env", "--base", base]
    for command, package in ((squashfs, "squashfs-tools"), (sif, "apptainer")):
        error = project.run(*command, env={"PATH": project.home}, expect=2).stderr
        assert f"-c conda-forge {package}" in error
    tool(project, "mksquashfs", "echo mksquashfs version 4.3-git")
    error = project.run(*squashfs, env={"PATH": project.home / "bin"}, expect=2).stderr
    assert "4.5 or newer" in error
    failing = '[ "$1" != -version ] || exec echo mksquashfs version 4.10; echo it broke; exit 3'
    for command, name in ((squashfs, "mksquashfs"), (sif, "apptainer")):
        error = project.run(*command, env=tool(project, name, failing), expect=2).stderr
        assert all(part in error for part in (f"`{name}` failed", "status 3", "it broke"))
    assert sorted(path.name for path in project.root.iterdir()) == [
        "lockstep.lock",
        "lockstep.toml",
    ]


def test_an_interrupt_leaves_the_old_image_and_nothing_else(project):
    publish(project)
    project.run("lock")
    (project.root / "env").write_text("old")
    before = snapshot(project.root)
    script = '[ "$1" != -version ] || exit; echo half >"$2"; kill -TERM $PPID; exec sleep 100'
    env = tool(project, "mksquashfs", script)
    result = project.run("image", "--format", "squashfs", "--out", "env", env=env, expect=None)
    assert result.code in (-signal.SIGTERM, 128 + signal.SIGTERM)
    assert snapshot(project.root) == before


def test_run_says_what_is_wrong_with_an_image(project):
    write_archive(project.root / "env.tar", oci_files([]))
    (project.root / "env.sqfs").write_bytes(b"hsqs")
    (project.root / "env.sif").write_bytes(bytes(32) + b"SIF_MAGIC")
    for arguments, message in [
        (["absent"], "`absent`"),
        (["env.tar"], "docker load"),
        (["env.sqfs"], "-c conda-forge squashfuse"),
        (["env.sif"], "-c conda-forge apptainer"),
        (["env.sqfs", "--prefix", "a"], "does not go with `--image`"),
    ]:
        command = ["run", "--image", *arguments, "true"]
        assert message in project.run(*command, env={"PATH": project.home}, expect=125).stderr
