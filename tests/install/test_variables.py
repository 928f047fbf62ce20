"""The manifest's `[variables]`."""

from tests.support import conda


def test_variables_win_over_packages_and_lose_to_strict_numerics(project):
    script = {"etc/conda/activate.d/native.sh": "export MODE=package OTHER=package\n"}
    project.conda_forge.add(conda("native", files=script))
    variables = {"MODE": "it's $HOME", "OMP_NUM_THREADS": "9", "PYTHONPATH": "src"}
    project.manifest(conda=["native"], variables=variables, numerics="strict")
    shown = project.run("run", "printenv", *variables, "OTHER", env={"MODE": "mine"}).stdout
    assert shown.splitlines() == ["it's $HOME", "1", "src", "package"]
    assert "MODE" in project.run("shell-hook").stdout
