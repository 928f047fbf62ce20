"""Hints for slips of the hand lead to what was meant, and never to something else."""

import re

import pytest

from tests.support import wheel


def hint(result):
    return result.stderr.partition("hint: ")[2].strip()


@pytest.mark.parametrize(
    ("present", "asked"), [("cpu", "gpu"), ("a100", "h100"), ("x-gpu", "x-cpu")]
)
def test_other_hardware_is_no_misspelling_of_a_target(project, present, asked):
    project.manifest(targets={present: {}})
    said = hint(project.run("sync", "--target", asked, expect=2))
    assert said == f"to add it, run `lockstep probe --add {asked}` on one of its machines"


def test_the_hint_for_a_missing_target_adds_it_and_a_misspelt_one_is_named(project):
    project.manifest(targets={"a100": {}, "laptop": {}})
    assert hint(project.run("lock", "--target", "latpop", expect=2)) == "did you mean `laptop`?"
    said = hint(project.run("lock", "--target", "node2", expect=2))
    project.run(*re.search("`lockstep (.*)`", said)[1].split())
    project.run("lock", "--target", "node2")


def test_a_name_is_found_before_a_version_and_not_under_another_processor(project):
    project.pypi.add(wheel("lib"), wheel("faiss-cpu"))
    project.manifest(pypi=["lib", "faiss-cpu"])
    project.run("sync")
    for command in ("why", "edit"):
        assert hint(project.run(command, "lib==1.0", expect=2)) == "did you mean `lib`?"
    for command in ("why", "edit", "remove"):
        assert "faiss-cpu" not in hint(project.run(command, "faiss-gpu", expect=2))


@pytest.mark.parametrize(
    ("written", "mended"),
    [
        ("pypi = [numpy]", ['pypi = ["numpy"]']),
        ("pypi = ['a', b[c,d], e>=1,<2]  # x", ["""pypi = ['a', "b[c,d]", "e>=1,<2"]  # x"""]),
        ("pypi = [\n  numpy==2.0,\n  torch\n]", ['"numpy==2.0",', '"torch"']),
        ("numerics = strict # why", ['numerics = "strict" # why']),
        ("[targets.a+b]", None),
        ("threads = 2,", None),
        ("variables = { A = ${HOME}/x, D = 4 }", ['variables = { A = "${HOME}/x", D = 4 }']),
        ("[slurm]\ntime = 2:00:00\nmem = 32G", ['time = "2:00:00"', 'mem = "32G"']),
        ("align = False", ["align = false"]),
        ("pypi = [numpy torch]", None),
        ("pypi = numpy, torch", None),
        ('pypi = [numpy"]', None),
        ("pypi = ['a',", None),
    ],
)
def test_missing_quotes_are_answered_with_the_line_to_write(project, written, mended):
    project.manifest(f"{written}\n[targets.cpu]\nplatform = 'linux-64'\n")
    said = hint(project.run("lock", expect=2))
    assert (re.findall("`(.*?)`", said) if ": write " in said else None) == mended


def test_the_quoted_line_locks_and_shows_no_secret(project):
    project.pypi.add(wheel("app"))
    project.manifest()
    rest = re.sub("(?m)^pypi = .*\n", "", project.manifest_path.read_text())
    project.manifest(f"pypi = [app]\n{rest}")
    said = hint(project.run("lock", expect=2))
    assert said.startswith("put quotes around")
    project.manifest(f"{said.split('`')[1]}\n{rest}")
    project.run("lock")
    assert "app" in project.versions()
    for line in ("HF_TOKEN = hunter2hunter2", "A = https://me:hunter2hunter2@lab.example/x"):
        project.manifest(f"{rest}\n[variables]\n{line}\n")
        said = project.run("lock", expect=2).stderr
        assert "put quotes around" in said and "hunter2" not in said


@pytest.mark.parametrize(
    ("name", "command"), [("lockstep.toml", ["lock"]), ("environment.yml", ["import"])]
)
def test_a_windows_1252_byte_is_blamed_on_its_own_file(project, name, command):
    project.manifest()
    (project.root / name).write_bytes("# one\n# café\n".encode("cp1252"))
    result = project.run(*command, *([name] if command == ["import"] else []), expect=2)
    assert f"{name}:2:" in result.stderr
    assert hint(result) == "save the file as UTF-8"
