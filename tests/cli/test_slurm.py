import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "examples/slurm"
STAND_INS = {
    "srun": "exec sleep 60",
    "timeout": "",
    "hustings": "trap 'exit 3' HUP; kill -USR1 $PPID; for _ in $(seq 600); do sleep 0.1; done",
    "scontrol": 'echo "$@" >requeued',
}


@pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")
@pytest.mark.parametrize(("script", "job"), [("hustings.sbatch", "70_8"), ("ray.sbatch", "70")])
def test_a_job_that_is_out_of_time_requeues_itself_and_no_other(tmp_path, script, job):
    for name, body in STAND_INS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm = {"JOB_ID": "70", "ARRAY_JOB_ID": "70", "ARRAY_TASK_ID": "8", "ARRAY_TASK_COUNT": "8"}
    env = {f"SLURM_{name}": value for name, value in slurm.items()}
    env |= {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LOCAL_DISK": str(tmp_path)}
    env |= {"SLURMD_NODENAME": "node", "SLURM_CPUS_ON_NODE": "2"}
    # Under nohup, bash could not trap the signal.
    command = ["env", "--default-signal=HUP", "bash", SCRIPTS / script, "study.toml"]
    subprocess.run(command, cwd=tmp_path, env=env, timeout=120)
    assert (tmp_path / "requeued").read_text() == f"requeue {job}\n"
