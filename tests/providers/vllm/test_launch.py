import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from hustings.providers import ModelSettings, ProviderSettings, SetupError, connect
from hustings.providers.vllm import launch

SERVE = [sys.executable, "serve"]


def tables(provider, model):
    return (
        ProviderSettings(**{"kind": "vllm", "command": SERVE, **provider}),
        ModelSettings(**{"provider": "p", "id": "org/m", **model}),
    )


def planned(folder, provider=(), model=(), env=()):
    return launch.plan(*tables(dict(provider), dict(model)), dict(env), folder)


@pytest.mark.parametrize(
    ("provider", "model", "expected"),
    [
        ({}, {}, "serve org/m --served-model-name org/m"),
        ({"command": [sys.executable, "-m", "api"]}, {}, "api --model org/m"),
        ({"args": ["--seed", "1"]}, {"args": ["--seed", "2"]}, "--seed 1 --seed 2"),
        ({}, {"precision": "bf16"}, "--dtype bfloat16"),
        ({}, {"precision": "4bit"}, "--quantization bitsandbytes"),
        ({}, {"precision": "8bit", "args": ["-q", "fp8"]}, "-q fp8"),
        ({}, {"revision": "v2"}, "--revision v2 --tokenizer-revision v2"),
        (
            {"tensor_parallel_size": 2, "data_parallel_size": 3},
            {"tensor_parallel_size": 4, "pipeline_parallel_size": 2},
            "--tensor-parallel-size 4 --pipeline-parallel-size 2 --data-parallel-size 3",
        ),
    ],
)
def test_settings_become_flags(tmp_path, provider, model, expected):
    command = " ".join(planned(tmp_path, provider, model).command)
    assert expected in command
    assert command.endswith("--host 127.0.0.1")


def test_each_start_draws_new_samples_unless_the_user_sets_the_seed(tmp_path):
    def seeds(**provider):
        found = planned(tmp_path, provider)
        commands = [" ".join(found.on(8000)) for _ in range(3)]
        return {seed for command in commands for seed in re.findall(r"--seed.(\d+)", command)}

    assert len(seeds()) == 3
    assert seeds(args=["--seed=7"]) == {"7"}
    assert seeds(args=["--nnodes", "2"], env={"VLLM_HOST_IP": "192.0.2.1"}) == set()


def test_a_folder_is_found_from_the_study_and_served_under_its_id(tmp_path):
    (tmp_path / "tuned").mkdir()
    command = planned(tmp_path, model={"id": "tuned"}).command
    assert command[2:5] == [str(tmp_path / "tuned"), "--served-model-name", "tuned"]


def test_the_server_reports_to_nobody_and_gets_no_other_providers_key(tmp_path):
    dotenv = {"HF_TOKEN": "hub", "LAB_KEY": "secret", "VLLM_HOST_IP": "192.0.2.1"}
    env = planned(tmp_path, {"env": {"VLLM_NO_USAGE_STATS": "0", "A": "b"}}, env=dotenv).env
    assert (env["VLLM_NO_USAGE_STATS"], env["VLLM_HOST_IP"]) == ("1", "127.0.0.1")
    assert (env["HF_TOKEN"], env["A"], env.get("LAB_KEY")) == ("hub", "b", None)


def test_several_nodes_keep_the_address_given_for_them(tmp_path):
    provider = {"args": ["--nnodes", "2", "-dp", "2"], "env": {"VLLM_HOST_IP": "192.0.2.1"}}
    found = planned(tmp_path, provider)
    assert (found.env["VLLM_HOST_IP"], found.engines) == ("192.0.2.1", 2)


@pytest.mark.parametrize(
    ("provider", "model", "message"),
    [
        ({"args": ["--host", "0.0.0.0"]}, {}, "loopback"),
        ({"args": ["--host 0.0.0.0"]}, {}, "a string of its own"),
        ({}, {"args": ["--hos=0.0.0.0"]}, "loopback"),
        ({"command": [*SERVE, "--port", "80"]}, {}, "loopback"),
        ({"env": {"VLLM_HOST_IP": "0.0.0.0"}}, {}, "loopback"),
        ({"args": ["--logprobs_mode", "processed_logprobs"]}, {}, "raw logprobs"),
        ({"args": ["--nnodes=2"]}, {}, "needs VLLM_HOST_IP"),
        ({"args": ["--dtype", "half"]}, {"precision": "fp32"}, "keep one"),
        ({"args": ["-tp", "2"]}, {"tensor_parallel_size": 4}, "keep one"),
        ({}, {"precision": "8bit"}, "8-bit checkpoint"),
        ({"command": ["no-such-vllm serve"]}, {}, "no program here"),
        ({"base_url": "http://127.0.0.1:1"}, {}, "already running"),
        ({}, {"extra_body": {"top_logprobs": 5}}, "spoil"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(
    tmp_path, monkeypatch, provider, model, message
):
    monkeypatch.delenv("VLLM_HOST_IP", raising=False)
    settings, model = tables(provider, model)
    with pytest.raises(SetupError, match=message):
        connect("p", settings, [model], {}, tmp_path)


def test_the_server_finds_the_tools_beside_it_after_the_users_own(tmp_path):
    path = planned(tmp_path, {"env": {"PATH": "mine"}}).env["PATH"]
    assert path.split(os.pathsep) == ["mine", str(Path(sys.executable).parent)]


@pytest.mark.parametrize(("platform", "extra"), [("linux", "vllm"), ("darwin", "local")])
def test_a_missing_extra_says_what_to_install(tmp_path, monkeypatch, platform, extra):
    monkeypatch.setattr(launch, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(launch.shutil, "which", lambda *_, **__: None)
    with pytest.raises(SetupError, match=rf'pip install "hustings\[{extra}\]"'):
        planned(tmp_path, {"command": None})


def test_a_server_that_we_start_dates_its_prompts_once(tmp_path):
    name = "VLLM_SYSTEM_START_DATE"
    assert planned(tmp_path).env[name] == "2024-07-26"
    assert planned(tmp_path, {"env": {name: "2026-01-01"}}).env[name] == "2026-01-01"
