"""Files for a GPU, and what conda and pip export from an environment of Anaconda's."""

import re

import pytest
import yaml

from tests.support import HOST_SUBDIR, PYTHON, conda, conda_python, wheel
from tests.support.imports import comments, import_text, written
from tests.support.other_locks import needs_built_in_addresses, pixi_lock

GPU_FILE = "dependencies:\n- pytorch\n- cuda-version=12.6"


@pytest.fixture
def builds_of_torch(project):
    project.conda_forge.add(
        conda("cuda-version", "12.6"),
        conda("pytorch", "2.10.0", build="cpu_0"),
        conda("pytorch", "2.10.0", build="cuda126_0", depends=["__cuda", "cuda-version 12.6"]),
    )


@pytest.mark.parametrize(("options", "name"), [([], "gpu"), (["--target", "a-gpu"], "a-gpu")])
def test_a_file_for_a_gpu_gets_a_target_with_cuda(project, builds_of_torch, options, name):
    import_text(project, GPU_FILE, "--lock", "--python", PYTHON, *options)
    assert {key: one["cuda"] for key, one in written(project)["targets"].items()} == {name: "12.6"}
    assert "cuda126" in project.packages(name)["pytorch"]["file"]


@pytest.mark.parametrize(
    ("text", "cuda"),
    [
        ("torch==2.1.0+cu121", "12.1"),
        ("a @ https://lab.example/a-1%2Bcu118torch2.1-py3-none-any.whl", "11.8"),
        ("-i https://lab.example/whl/cu118/\ntorch", "11.8"),
        ("--extra-index-url https://lab.example/whl/cu118\ntorch", "12.8"),
        ("--extra-index-url https://lab.example/whl/cu118\ntorch==2.1.0+cpu", None),
        ("torch==2.1.0+cu121; python_version < '3'\ntorch", None),
        ("dependencies:\n- cudatoolkit=11.3\n- pip:\n  - torch==2.1.0+cu121", "12.1"),
    ],
)
def test_cuda_wheels_give_a_new_project_a_target_with_cuda(project, text, cuda):
    import_text(project, text)
    targets = written(project)["targets"]
    assert {name: one.get("cuda") for name, one in targets.items()} == {
        "gpu" if cuda else "cpu": cuda
    }


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize("version", ["1.12.1+cu113", "2.1.0+cu121"])
def test_a_cuda_wheel_is_locked_in_any_project(project, version, is_new):
    torch = wheel("torch", version)
    (project.root / torch.filename).write_bytes(torch.data)
    project.pypi.add(wheel("torch", "2.10.0"))
    if not is_new:
        project.manifest()
    import_text(project, f"-f .\ntorch=={version}", "--lock", "--python", PYTHON)
    assert project.versions("gpu" if is_new else "cpu")["torch"] == version


def test_a_project_without_cuda_is_told_the_line_that_it_lacks(project, builds_of_torch):
    project.manifest()
    said = import_text(project, GPU_FILE, expect=2).stderr
    line, heading = re.findall(r"input.txt:3: .* add `(.*)` under `(.*)`", said)[0]
    project.manifest(project.manifest_path.read_text().replace(heading, f"{heading}\n{line}"))
    import_text(project, GPU_FILE, "--lock")
    assert "cuda126" in project.packages("cpu")["pytorch"]["file"]


def test_a_cpu_target_beside_one_with_cuda_is_only_warned_of(project):
    project.manifest(targets={"cpu": {}, "big": {"cuda": "12.8"}})
    assert "`--target big`" in import_text(project, GPU_FILE).stderr


@needs_built_in_addresses
@pytest.mark.parametrize("has_plain", [False, True])
def test_a_cuda_platform_of_pixi_becomes_a_target(project, has_plain):
    lock = yaml.safe_load(pixi_lock(HOST_SUBDIR, conda("a", "1"), conda("a", "2"), version=7))
    plain, fast = lock["environments"]["default"]["packages"][HOST_SUBDIR]
    lock["platforms"] += [{"name": "p", "subdir": HOST_SUBDIR, "virtual-packages": ["__cuda=12.9"]}]
    lists = {"p": [fast], **({HOST_SUBDIR: [plain]} if has_plain else {})}
    lock["environments"]["default"]["packages"] = lists
    project.conda_forge.add(conda("a", "1"), conda("a", "2"))
    import_text(project, yaml.safe_dump(lock), "--lock")
    targets = written(project)["targets"]
    assert {
        name: (one.get("cuda"), project.versions(name)["a"]) for name, one in targets.items()
    } == {
        "gpu": ("12.9", "2"),
        **({"cpu": (None, "1")} if has_plain else {}),
    }


VERSION = conda_python().record["version"]
EXPORTED = [
    "_libgcc_mutex=0.1=main",
    "_openmp_mutex=5.1=1_gnu",
    "libgcc-ng=11.2.0=h1234567_1",
    "libuuid=1.41.5=h5eee18b_0",
    "numpy-base=1.26.4=py312h0da6c21_0",
    "numpy=1.26.4=py312hc5e2394_0",
    f"python={VERSION}=h5148396_0",
    "tool=1.2=h5eee18b_1",
]


@pytest.mark.parametrize(
    "text",
    [
        f"channels: [defaults]\ndependencies: {EXPORTED}",
        f"channels: [defaults]\ndependencies: {[one.rpartition('=')[0] for one in EXPORTED]}",
        "\n".join(["# platform: linux-64", *EXPORTED]),
    ],
    ids=["env export", "no builds", "list export"],
)
def test_an_export_from_defaults_locks_with_its_versions(project, text):
    project.conda_forge.add(conda("numpy", "1.26.4"), conda("numpy", "2.0"))
    project.conda_forge.add(conda("tool", "1.2"), conda("tool", "1.3"))
    assert "conda-forge stands in" in import_text(project, text, "--lock").stderr
    assert project.versions() == {"numpy": "1.26.4", "tool": "1.2", "python": VERSION}
    assert "libuuid" in comments(project)


def test_defaults_stays_where_the_project_has_its_address(project):
    theirs = conda("tool", "1.2", build="h5eee18b_1")
    channel = project.channel("defaults").add(theirs, conda_python())
    del project.mirrors["defaults"]
    project.manifest(sources={"defaults": channel.url})
    import_text(project, "channels: [defaults]\ndependencies: [tool=1.2=h5eee18b_1]", "--lock")
    assert project.packages()["tool"]["file"] == theirs.filename


def test_python_is_found_beyond_the_channels_of_the_file(project):
    project.channel("lab").add(conda("tool"))
    import_text(project, f"channels: [lab]\ndependencies: [python={PYTHON}, tool]", "--lock")
    assert project.versions().keys() == {"python", "tool"}


def test_an_open_python_is_one_that_the_packages_were_built_for(project):
    project.conda_forge.add(conda_python("3.9.1"), conda("old", "1.0", depends=["python 3.9.*"]))
    import_text(project, "dependencies: [python>=3.8, old=1.0]", "--lock")
    assert project.versions()["python"] == "3.9.1"


def test_a_freeze_of_a_conda_environment_locks(project):
    project.pypi.add(*(wheel(name, version) for name in "abc" for version in ("1.0", "2.0")))
    text = """a @ file:///home/conda/feedstock_root/build_artifacts/a_1700000000000/work
b @ file:///C:/ci/b_1700000000000/work/src
c @ file:///croot/c_1700000000000/work/dist/c-1.0-py3-none-any.whl#sha256=00
"""
    import_text(project, text, "--lock", "--python", PYTHON)
    assert written(project)["pypi"] == ["a", "b", "c==1.0"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("dependencies:\n- a\n- pip:\n- b", "input.txt:3: `pip:` is not imported"),
        ("dependencies:\n- a\npip:\n- b", "input.txt:3: `pip` is not imported"),
        ("dependencies:\n- a\n- pip\n  - b", "write `- pip:`, with the colon"),
        ("dependencies:\n- pip:\n  - a\n    - b", "input.txt:3: the lines below `a`"),
        ("channels: [a]\ndependancies: [b]", "did you mean `dependencies`?"),
    ],
)
def test_a_misplaced_list_is_refused(project, text, words):
    assert words in import_text(project, text, expect=2).stderr
    assert not project.manifest_path.exists()
