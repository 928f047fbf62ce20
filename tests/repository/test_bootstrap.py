"""What scripts/bootstrap says where it cannot get a compiler."""

import shutil
import subprocess

from tests.support import ROOT


def test_without_a_package_manager_it_says_how_to_get_micromamba(tmp_path):
    for tool in ("bash", "dirname", "realpath"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    done = subprocess.run(
        [ROOT / "scripts/bootstrap"], env={"PATH": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 2
    assert done.stderr.startswith("error: the build tools need micromamba, mamba, conda or apt-get")
    assert "hint: get micromamba, one file that needs no root" in done.stderr
