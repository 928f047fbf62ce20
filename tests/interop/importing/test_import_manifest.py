"""What `import` does to a manifest, and what `init` offers."""

import os
import pty
import signal

import pytest

from tests.support import HOST_SUBDIR, PYTHON, wheel
from tests.support.imports import import_text, write_files, written

A, B = (f"sha256:{digit * 64}" for digit in "ab")
MANIFEST = """\
# top
python = "3.12"  # mine
pypi = [
  "Rich[jupyter]==1",  # colours
  "six==1",
]
indexes = [
  "pypi",  # public
]

[targets.cpu]  # login node
platform = "linux-64"

[targets.gpu]
platform = "linux-64"
indexes = ["ibm-power"]
"""


def test_comments_order_and_line_ends_are_kept(project):
    project.manifest_path.write_bytes(MANIFEST.replace("\n", "\r\n").encode())
    result = import_text(project, "rich==2\nsix\nnew\n--extra-index-url https://h/s")
    expected = (
        MANIFEST.replace("Rich[jupyter]==1", "rich[jupyter]==2")
        .replace('"six==1",\n', '"six==1",\n  "new",\n')
        .replace("# public\n]", '# public\n  "https://h/s",\n]\nindex-strategy = "merged"')
        .replace('["ibm-power"]', '["ibm-power", "https://h/s"]')
    )
    assert project.manifest_path.read_bytes() == expected.replace("\n", "\r\n").encode()
    assert "replaces `Rich[jupyter]==1` with `rich[jupyter]==2`" in result.stderr
    assert "Kept lockstep.toml" in project.run("import", "input.txt").stderr


def test_a_target_gets_the_import_on_top_of_what_it_had(project):
    project.manifest(constraints=["a<1"], targets={"cpu": {}, "gpu": {}})
    write_files(project, {"c.txt": "b<2"})
    import_text(project, f"x==1 --hash={A}\n-c c.txt", "--target", "gpu")
    manifest = written(project)
    assert set(manifest) == {"python", "constraints", "targets"}
    assert manifest["targets"] == {
        "cpu": {"platform": HOST_SUBDIR},
        "gpu": {
            "platform": HOST_SUBDIR,
            "pypi": ["x==1"],
            "constraints": ["a<1", "b<2"],
            "pypi-pins": {"x": {"version": "1", "hashes": [A]}},
        },
    }
    assert not project.run("import", "input.txt", "--target", "gpu", "--json").json["changed"]


def test_the_files_of_one_command_all_count(project):
    write_files(project, {"a.txt": "x>=1\n-i https://h/s", "b.txt": "x<2"})
    result = project.run("import", "a.txt", "b.txt", "--json").json
    assert [one["file"] for one in result["files"]] == ["a.txt", "b.txt"]
    assert written(project)["pypi"] == ["x>=1", "x<2"]
    import_text(project, "x==3\n--extra-index-url https://h/t")
    assert written(project)["pypi"] == ["x==3"]
    assert written(project)["indexes"] == ["https://h/s", "https://h/t"]


def test_the_default_index_stays_for_requests_that_rely_on_it(project):
    project.manifest(pypi=["six"])
    import_text(project, "-i https://download.pytorch.org/whl/cpu\ntorch")
    assert written(project)["indexes"] == ["pytorch-cpu", "pypi"]


@pytest.mark.parametrize(
    "pins",
    [
        '[pypi-pins]\nX = "0"\n"a.b" = "5"',
        'pypi-pins = { X = "0", "a.b" = "5" }',
        'pypi-pins.X = "0"\npypi-pins."a.b" = "5"',
        '[Pypi_Pins]\n"a.b" = "5"\n[Pypi_Pins.X]\nversion = "0"',
    ],
)
def test_pins_join_a_table_however_it_is_written(project, pins):
    project.manifest(f'targets = {{ cpu = {{ platform = "linux-64" }} }}\n{pins}\n')
    import_text(project, f"x==1 --hash={A}\ny==2 --hash={A} --hash={B}")
    manifest = written(project)
    table = manifest.get("pypi-pins") or manifest["Pypi_Pins"]
    assert (table["X"]["version"], table["X"]["hashes"], table["a.b"]) == ("1", [A], "5")
    assert table["y"] == {"version": "2", "hashes": [A, B]}
    assert not project.run("import", "input.txt", "--json").json["changed"]
    import_text(project, f"z==1 --hash={A}", "--target", "cpu")
    assert list(written(project)["targets"]["cpu"]["pypi-pins"]) == ["z"]


def test_a_pin_ends_when_its_request_goes_or_rules_it_out(project):
    project.manifest(targets={"cpu": {}, "gpu": {}})
    import_text(project, "\n".join(f"{name}==1 --hash={A}" for name in "abcde"))
    import_text(project, "a==2\ne>=1")
    project.run("add", "--no-lock", "b>1", "e==1")
    project.run("remove", "--no-lock", "c")
    project.run("add", "--no-lock", "--target", "gpu", "d==2")
    assert list(written(project)["pypi-pins"]) == ["d", "e"]
    assert written(project)["targets"]["gpu"]["pypi-pins"] == {"d": False}


def test_pins_stay_at_the_end(project):
    import_text(project, f"a==1 --hash={A}")
    import_text(project, "--no-binary b")
    project.run("probe", "--add", "other")
    assert project.manifest_path.read_text().splitlines()[-2] == "[pypi-pins]"
    assert list(written(project)["targets"])[1:] == ["other"]


def test_a_dry_run_writes_nothing(project):
    assert "Would import 1 request" in import_text(project, "six", "--dry-run").stderr
    assert not project.manifest_path.exists()


def test_a_mistyped_file_is_answered_with_those_that_are_there(project):
    write_files(project, {"requirements.txt": ""})
    assert "`requirements.txt`" in project.run("import", "requirement.txt", expect=2).stderr
    assert "is a folder" in project.run("import", ".", expect=2).stderr


def test_init_in_a_script_prints_the_commands_and_waits_for_nothing(project):
    write_files(project, {"requirements.txt": "six", "environment.yml": "", "notes.txt": ""})
    job = project.start("init", "--no-lock")
    assert job.wait(project.timeout) == 0
    offers = [line for line in project.finish(job).stderr.splitlines() if "lockstep import" in line]
    assert [line.split()[-1] for line in offers] == ["environment.yml", "requirements.txt"]
    assert written(project)["pypi"] == []


def start_on_terminal(project, *args):
    ours, theirs = pty.openpty()
    name = os.ttyname(theirs)
    job = project.start(
        *args, stdin=theirs, stderr=theirs, preexec_fn=lambda: os.close(os.open(name, os.O_RDWR))
    )
    os.close(theirs)
    shown = b""
    while b"Import" not in shown:
        shown += os.read(ours, 1000)
    return job, ours


@pytest.mark.parametrize(
    ("answer", "requests"), [(b"\n", ["a"]), (b"7\n1, 2\n", ["a", "b"]), (b"N\n", []), (b"\4", [])]
)
def test_init_asks_on_a_terminal(project, answer, requests):
    project.pypi.add(wheel("a"), wheel("b"), wheel("c"))
    write_files(project, {"requirements.txt": "a", "requirements-dev.txt": "b"})
    job, terminal = start_on_terminal(project, "init", "--python", PYTHON, "c")
    os.write(terminal, answer)
    project.finish(job)
    os.close(terminal)
    assert written(project)["pypi"] == [*requests, "c"]
    assert set(project.versions()) == {*requests, "c", "python"}


def test_ctrl_c_ends_the_question(project):
    write_files(project, {"requirements.txt": "a"})
    job, terminal = start_on_terminal(project, "init")
    job.send_signal(signal.SIGINT)
    assert project.finish(job, expect=None).code != 0
    os.close(terminal)
    assert not project.manifest_path.exists()
