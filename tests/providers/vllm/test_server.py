import asyncio
import os
import signal
import socket
import subprocess
import sys

import psutil
import pytest

from hustings.providers import Failure, Fault


async def test_models_are_served_in_turn_and_the_last_one_is_gone_first(fake):
    provider = fake.provider()
    assert fake.events("pids") == []
    calls = [fake.call("Hi", model=name) for name in ("one", "two", "one")]
    replies = await asyncio.gather(*map(provider.send, calls))
    assert [reply.text for reply in replies] == ["one", "two", "one"]
    assert len(fake.events("pids")) == 2
    assert fake.survivors(slice(0, 1), patience=0) == []


async def test_tasks_of_a_job_array_on_one_node_have_their_own_ports_and_logs(fake):
    tasks = {name: fake.provider({"SLURM_ARRAY_TASK_ID": name}) for name in "12"}
    sending = (task.send(fake.call("Hi", model=name)) for name, task in tasks.items())
    assert [reply.text for reply in await asyncio.gather(*sending)] == ["1", "2"]
    assert len({start["port"] for start in fake.events("port")}) == 2
    assert {log.name for log in fake.folder.glob("*.log")} == {"vllm-lab.1.log", "vllm-lab.2.log"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets two sockets share a port")
async def test_the_port_is_taken_while_the_server_has_yet_to_listen(fake):
    starting = asyncio.create_task(fake.provider().send(fake.call("Hi", model="stuck")))
    while not fake.events("port") and not starting.done():
        await asyncio.sleep(0.05)
    with socket.socket() as other, pytest.raises(OSError, match="in use"):
        other.bind(("127.0.0.1", int(fake.events("port")[0]["port"])))
    starting.cancel()


async def test_a_failed_start_shows_the_first_error_and_the_end_of_the_log(fake):
    provider = fake.provider()
    with pytest.raises(Failure) as caught:
        async with provider.serving(fake.call("", model="broken").model):
            pass
    assert caught.value.fault is Fault.MODEL
    for part in ("vllm-lab.log", "no room for the cache", "initialization failed", "status 1"):
        assert part in caught.value.message
    assert (await provider.send(fake.call("Hi"))).text == "good"


async def test_the_hubs_token_reaches_no_log(fake):
    given = "hf_" + "Secret" * 6
    provider = fake.provider({"HF_TOKEN": "a-Secret-1"}, args=["--hf-token", given])
    with pytest.raises(Failure) as caught:
        await provider.send(fake.call("Hi", model="indiscreet"))
    log = (fake.folder / "vllm-lab.log").read_bytes().decode()
    assert "50%\rDenied: [hidden]" in log and "Secret" not in log + caught.value.message


async def test_a_server_that_never_gets_ready_is_given_up(fake):
    with pytest.raises(Failure, match="startup_timeout"):
        await fake.provider(startup_timeout=0.5).send(fake.call("Hi", model="stuck"))


@pytest.mark.parametrize("blow", ["die", "linger"])
async def test_a_dead_server_is_an_outage_and_is_started_again(fake, blow):
    provider = fake.provider()
    with pytest.raises(Failure) as caught:
        await provider.send(fake.call(blow))
    assert caught.value.outage
    replies = await asyncio.gather(*(provider.send(fake.call("Hi")) for _ in range(5)))
    assert {reply.text for reply in replies} == {"good"}
    assert len(fake.events("pids")) == 2
    assert fake.survivors(slice(0, 1), patience=0) == []


async def test_an_error_from_a_healthy_server_is_no_outage(fake):
    provider = fake.provider()
    with pytest.raises(Failure) as caught:
        await provider.send(fake.call("hiccup"))
    assert (caught.value.fault, caught.value.outage) == (Fault.RETRY, False)
    await provider.send(fake.call("Hi"))
    assert len(fake.events("pids")) == 1


async def test_restarts_are_bounded(fake):
    provider = fake.provider()
    faults = []
    for _ in range(6):
        with pytest.raises(Failure) as caught:
            await provider.send(fake.call("die"))
        faults.append(caught.value.fault)
    assert faults == [Fault.RETRY] * 4 + [Fault.MODEL] * 2
    assert "status 7" in caught.value.message


@pytest.mark.skipif(sys.platform == "win32", reason="needs process groups")
async def test_killing_the_supervisor_leaves_no_orphan_either(fake):
    provider = fake.provider()
    await provider.send(fake.call("Hi"))
    psutil.Process(fake.events("pids")[0]["pids"][0]).kill()
    await asyncio.sleep(0.2)
    await provider.send(fake.call("Hi"))
    assert fake.survivors(slice(0, 1)) == []


@pytest.mark.parametrize("whole_group", [False, True])
async def test_kill_9_of_the_run_leaves_no_orphan(fake, whole_group):
    if whole_group and sys.platform == "win32":
        pytest.skip("needs process groups")
    program = f"""
import asyncio, pathlib
from hustings.providers import ModelSettings, ProviderSettings, connect

async def main():
    settings = ProviderSettings(kind="vllm", command={fake.command!r})
    async with connect("lab", settings, [], {{}}, pathlib.Path()).serving(
        ModelSettings(provider="lab", id="good")
    ):
        print("up", flush=True)
        await asyncio.sleep(60)

asyncio.run(main())
"""
    command = [sys.executable, "-c", program]
    with subprocess.Popen(
        command, cwd=fake.folder, stdout=subprocess.PIPE, start_new_session=True
    ) as run:
        assert run.stdout.readline().strip() == b"up"
        assert len(fake.survivors(patience=0)) == 3
        if whole_group:
            os.killpg(run.pid, signal.SIGKILL)
        else:
            run.kill()
    assert fake.survivors() == []
