"""The manifest's `[variables]`."""

import re
import subprocess

import pytest

from tests.support import conda
from tests.support.images import OciArchive, oci_files, system_layer, write_archive
from tests.support.lock_edits import reseal
from tests.support.project import Project

GIVEN = {"SCRATCH": "/s c'r$x", "EMPTY": "", "SET": "/old"}
# Each name has its text, and the value that it gets with GIVEN. `@` is the environment.
EXPANSIONS = {
    "HF_HOME": ("${SCRATCH}/hf", "/s c'r$x/hf"),
    "A_LATER": ("${Z_EARLIER}/a", "/s c'r$x/hf/z/a"),
    "Z_EARLIER": ("${HF_HOME}/z", "/s c'r$x/hf/z"),
    "DEFAULTS": ("${NONE:-a b}|${EMPTY:-c}|${SET:-d}|${EMPTY}|${NONE:-}", "a b|c|/old||"),
    "NESTED": ("${NONE:-${SET}/x}|${SET:-${NONE}}", "/old/x|/old"),
    "DOLLARS": ("$$5 $${SET} $(id) 5$", "$5 ${SET} $(id) 5$"),
    "INSIDE": ("${PREFIX}/share", "@/share"),
    "FRONT": ("x:${FRONT}", "x"),
    "BACK": ("${BACK} -O2", "-O2"),
    "MIDDLE": ("a:${MIDDLE}:b", "a:b"),
    "SET": ("${SET}", "/old"),
    "python": ({"value": "3"}, "3"),
}


def test_variables_win_over_packages_and_lose_to_strict_numerics(project):
    script = {"etc/conda/activate.d/native.sh": "export MODE=package OTHER=package\n"}
    project.conda_forge.add(conda("native", files=script))
    variables = {"MODE": "it's $$HOME", "OMP_NUM_THREADS": "9", "PYTHONPATH": "src"}
    project.manifest(conda=["native"], variables=variables, numerics="strict")
    shown = project.run("run", "printenv", *variables, "OTHER", env={"MODE": "mine"}).stdout
    assert shown.splitlines() == ["it's $HOME", "1", "src", "package"]
    assert "MODE" in project.run("shell-hook").stdout


def expected_lines(prefix: str) -> list[str]:
    return [value.replace("@", prefix) for _, value in EXPANSIONS.values()]


def test_values_are_expanded_when_the_environment_is_used(project):
    texts = {name: text for name, (text, _) in EXPANSIONS.items()}
    project.manifest(variables={**texts, "PATH": "/mine:${PATH}", "KEPT_UNSET": "${KEPT_UNSET}"})
    project.run("sync")
    assert project.read_lock()["target"]["cpu"]["variables"]["HF_HOME"] == "${SCRATCH}/hf"
    prefix = str(project.prefix().resolve())
    shown = project.run("run", "printenv", *EXPANSIONS, env=GIVEN).stdout
    assert shown.splitlines() == expected_lines(prefix)

    hook = project.run("shell-hook", "--json", env={**GIVEN, "MIDDLE": "m", "BACK": "-g"})
    changed = hook.json["variables"]
    assert (changed["MIDDLE"], changed["BACK"]) == ("a:m:b", "-g -O2")
    assert changed["PATH"].startswith(f"/mine:{project.prefix()}/bin:")
    assert "KEPT_UNSET" not in changed


def test_an_unset_name_stops_the_program_until_it_is_set(project):
    project.manifest(variables={"HF_HOME": "${SCRATCH}/hf"})
    error = project.run("run", "printenv", "HF_HOME", expect=125).stderr
    assert "`SCRATCH` is not set" in error
    assert "export SCRATCH=" in error
    assert project.run("run", "printenv", "HF_HOME", env={"SCRATCH": "/s"}).stdout == "/s/hf\n"


def test_an_image_expands_values_when_it_starts(project, tmp_path):
    texts = {name: text for name, (text, _) in EXPANSIONS.items()}
    project.manifest(variables={**texts, "OMP_NUM_THREADS": "${SET}"}, numerics="strict")
    write_archive(project.root / "base.tar", oci_files([system_layer()]))
    prefix = tmp_path / "env"
    options = ("--base", "base.tar", "--prefix", prefix, "--out", "env.tar")
    project.run("image", "--format", "oci", *options, env={"SCRATCH": "/at-home"})
    image = OciArchive(project.root / "env.tar")
    assert image.variables["INSIDE"] == f"{prefix}/share"
    assert "HF_HOME" not in image.variables
    (image.unpack(tmp_path / "root") / prefix.relative_to("/")).rename(prefix)
    (entry,) = image.config["config"]["Entrypoint"]

    command = [entry, "printenv", *EXPANSIONS, "OMP_NUM_THREADS"]
    shown = subprocess.check_output(command, env=GIVEN, text=True)
    assert shown.splitlines() == [*expected_lines(str(prefix)), "1"]
    hook = tmp_path / "root/.singularity.d/env/80-lockstep.sh"
    under_apptainer = ["/bin/sh", "-c", f". {hook}; /usr/bin/printenv HF_HOME"]
    assert subprocess.check_output(under_apptainer, env=GIVEN, text=True) == "/s c'r$x/hf\n"
    for start in (command, under_apptainer):
        unset = subprocess.run(start, env={}, text=True, capture_output=True, check=False)
        assert (unset.returncode, unset.stdout) == (125, "")
        assert "`SCRATCH` is not set" in unset.stderr


def write_with(project: Project, lines: str) -> None:
    """The lines start at line 4."""
    project.manifest()
    first, *rest = project.manifest_path.read_text().splitlines(keepends=True)
    project.manifest(f"{first}\n\n{lines}\n{''.join(rest)}")


@pytest.mark.parametrize(
    ("line", "choice", "value"),
    [
        ('A = "x:$SET"', 0, "x:/old"),
        ('A = "x:$SET"', 1, "x:$SET"),
        ('A = "${SET"', 0, "${SET"),
        ('A = "${SET-x} $B ${}"', 0, "${SET-x} $B ${}"),
        ('CUDA = "1"\npython = "2"', 0, "2"),
    ],
)
def test_an_unclear_line_is_refused_with_the_line_to_write(project, line, choice, value):
    write_with(project, f"[variables]\n{line}")
    error = project.run("lock", expect=2).stderr
    assert f"lockstep.toml:{4 + len(line.splitlines())}:" in error
    remedy = re.findall(r"`(\w+ = .*?)`", error.partition("hint:")[2])[choice]
    write_with(project, f"[variables]\n{remedy}")
    assert project.run("run", "printenv", remedy.split()[0], env=GIVEN).stdout == value + "\n"


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ('[variables]\nA = "${B}"\nB = "${A}"', "`A` needs `B` needs `A`"),
        ('[variables]\nnumerics = "strict"', "to the top of the file"),
        ('[variables]\ntorch-backend = "cpu"', "to the top of the file"),
        ('[variables]\npypi = ["app"]', "to the top of the file"),
        ('[sources]\nnumerics = "strict"', "to the top of the file"),
        ('[package-index]\nprerelease = "allow"', "to the top of the file"),
        ("[build.app.variables]\neditable = true", "directly below `[build.app]`"),
    ],
)
def test_a_cycle_or_a_misplaced_setting_is_refused(project, lines, words):
    write_with(project, lines)
    error = project.run("lock", expect=2).stderr
    assert "lockstep.toml:5:" in error
    assert words in error


def test_imported_values_refer_to_variables_and_exports_keep_what_conda_can_hold(project):
    values = {"PATH": "/x:$PATH", "B": "${SET}/b", "C": "$ORIGIN 5$ $$ ${", "python": "p"}
    lines = "".join(f"  {name}: '{value}'\n" for name, value in values.items())
    (project.root / "environment.yml").write_text(f"variables:\n{lines}")
    project.manifest()
    project.run("import", "environment.yml")
    assert 'PATH = "/x:${PATH}"' in project.manifest_path.read_text()
    path, *rest = project.run("run", "printenv", *values, env=GIVEN).stdout.splitlines()
    assert path.startswith("/x:")
    assert path.endswith(f":{project.env['PATH']}")
    assert rest == ["/old/b", values["C"], "p"]
    exported = project.run("export", "--format", "environment")
    assert "cannot hold the variable `B` or the variable `PATH`" in exported.stderr
    assert values["C"] in exported.stdout
    assert "PATH:" not in exported.stdout


def test_imported_values_that_look_like_a_terminals_lines_are_kept(project):
    values = {"PATTERN": "^a$", "WARNING": "on", "COMMAND": "pip freeze"}
    lines = "".join(f"  {name}: {value}\n" for name, value in values.items())
    (project.root / "environment.yml").write_text(f"$ conda env export\nvariables:\n{lines}$\n")
    project.manifest()
    project.run("import", "environment.yml")
    assert project.run("run", "printenv", *values).stdout.splitlines() == [*values.values()]


def test_a_lock_may_hold_text_that_a_manifest_may_not(project):
    project.manifest(variables={"A": "$$HOME $${", "B": "b", "C": "c"})
    project.run("lock")
    text = project.lock_path.read_text().replace("$$", "$")
    project.lock_path.write_text(text)
    reseal(project.lock_path)
    before = project.lock_path.read_bytes()
    project.run("lock", "--check")
    project.run("lock")
    assert project.lock_path.read_bytes() == before

    project.lock_path.write_text(text.replace('"b"', '"${C}"').replace('"c"', '"${B}"'))
    reseal(project.lock_path)
    shown = project.run("run", "--frozen", "printenv", "A", "B", "C").stdout
    assert shown.splitlines() == ["$HOME ${", "${C}", "${B}"]
