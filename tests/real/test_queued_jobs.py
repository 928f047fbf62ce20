"""A user's own `sbatch` job on a real Slurm, while the project changes."""

import pytest

from tests.support.cluster import wait_until
from tests.support.environments import generations
from tests.support.programs import VERSION, Lab

pytestmark = [pytest.mark.real, pytest.mark.slurm]

JOB = f"""#!/bin/bash
srun python -c '{VERSION}' >first.part && mv first.part first
until [ -e go ]; do sleep 0.2; done
srun python -c '{VERSION}' >second.part && mv second.part second
"""


def test_fault_32_a_queued_job_gets_the_current_generation_and_keeps_it_to_its_end(
    project, cluster
):
    cluster.admit(project)
    lab = Lab(project)
    lab.install(1)
    (project.root / "job.sh").write_text(JOB)
    queued = lab.call("sbatch", "--parsable", "--hold", "--nodes=2", "job.sh", env=lab.activated())
    used = lab.install(2, 3)
    cluster.run("scontrol", "release", queued.stdout.strip())
    wait_until("the first step ends", (project.root / "first").exists)
    assert (project.root / "first").read_text() == "3\n3\n"

    lab.install(4)
    assert "node1 and node2" in project.run("sync", "--clean").stderr
    (project.root / "go").touch()
    wait_until("the job ends", lambda: not cluster.run("squeue", "--noheader"))
    assert (project.root / "second").read_text() == "3\n3\n"
    assert used in generations(lab.prefix)
    project.run("sync", "--clean")
    assert used not in generations(lab.prefix)
