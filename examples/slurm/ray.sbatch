#!/usr/bin/env bash
# Starts Ray on the job's nodes, and runs a study that has `cluster = "ray"` on them.
# Arguments after the study go to `run`.
#
#     sbatch --nodes=4 --gres=gpu:8 ray.sbatch study.toml
#
#SBATCH --job-name=hustings
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gres=gpu:4
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=12:00:00
#SBATCH --no-kill
#SBATCH --requeue
#SBATCH --signal=B:USR1@180
#SBATCH --open-mode=append
set -euo pipefail

# Whoever can join a Ray cluster can run programs as you, so each job has a token of its own.
RAY_AUTH_TOKEN=$(python3 -c 'import secrets; print(secrets.token_hex(32))')
RAY_ADDRESS=$(hostname):$((20000 + SLURM_JOB_ID % 10000))
export RAY_AUTH_TOKEN RAY_ADDRESS RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0
export RAY_TMPDIR=/tmp/ray-$SLURM_JOB_ID HEAD_NODE=$SLURMD_NODENAME

# Not `ray symmetric-run`, which ends by stopping every Ray of yours on the node.
node() {
    role=(--address="$RAY_ADDRESS")
    if [ "$SLURMD_NODENAME" = "$HEAD_NODE" ]; then
        role=(--head --port="${RAY_ADDRESS##*:}" --include-dashboard=false)
    fi
    exec ray start --block "${role[@]}" --object-store-memory=1000000000 \
        --num-cpus="$SLURM_CPUS_ON_NODE" --num-gpus="${SLURM_GPUS_ON_NODE:-0}"
}
export -f node
srun --no-kill --kill-on-bad-exit=0 --wait=0 --cpus-per-task="$SLURM_CPUS_ON_NODE" bash -c node &
nodes=$!
trap 'kill "$nodes" 2>/dev/null || true' EXIT

timeout 300 python3 -c 'import os, time, ray
ray.init(logging_level="ERROR")
while len(ray.nodes()) < int(os.environ["SLURM_JOB_NUM_NODES"]):
    time.sleep(1)' || echo "Not every node has joined. Those that come later will be used." >&2

# TERM comes with pre-emption or scancel, and USR1 shortly before the time limit. HUP asks the run
# to stop: a second TERM, after Slurm's own, would drop the calls in flight.
late=
trap 'kill -HUP "$!" || true' TERM
trap 'late=1; kill -HUP "$!" || true' USR1
hustings run "$@" &
run=$!
while kill -0 "$run" 2>/dev/null; do wait "$run" || true; done
code=0
wait "$run" || code=$?
if [ -n "$late" ] && ((code)); then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit "$code"
