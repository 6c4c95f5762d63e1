"""A run never buys by surprise: the remembered cap, free edits, and stopping to ask."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hustings.bench.simulator import Simulator
from hustings.engine.keys import Keyed
from hustings.studies import InputError, load
from hustings.studies.running.shards import Stores


@pytest.fixture
def study(trial):
    """24 conversations of one call, at $0.01 each."""
    trial.persons(24)
    trial.data |= {"protocol": "prompts", "stages": [{"name": "said", "prompt": "On {name}?"}]}
    del trial.data["languages"]
    trial.model.update(max_tokens=10, price={"input": 0, "output": 1000})
    return trial


@contextmanager
def serving(port=0):
    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.calls += 1
            choice = {"message": {"content": f"Real {server.calls}."}, "finish_reason": "stop"}
            usage = {"prompt_tokens": 5, "completion_tokens": 10}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                json.dumps({"model": "a", "choices": [choice], "usage": usage}).encode()
            )

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        server.calls, server.url = 0, f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def real_server():
    with serving() as server:
        yield server


def planned(study, capsys, *flags):
    capsys.readouterr()
    assert study.command("plan", "--json", *flags) == 0
    models = json.loads(capsys.readouterr().out)["models"]
    return {name: model["conversations"] for name, model in models.items()}


def rewrite(study, old, new):
    path = study.folder / "persons.csv"
    path.write_text(path.read_text().replace(old, new))


def test_the_store_remembers_its_cap_until_it_is_lifted(study, capsys):
    assert study.run("--shard", "1/2", "--budget", 0.1) == study.run("--shard", "2/2") == 3
    assert study.command("merge") == study.run() == 3
    assert "$0.1" in capsys.readouterr().err
    status = study.load().run()
    assert status.cost <= status.cap == 0.1
    assert study.run("--budget", "none", "--limit", 12) == study.run() == 0
    assert (study.stats.requests, study.load().status().cap) == (24, None)


def test_renames_and_a_new_key_cost_nothing(study):
    study.provider["extra_body"] = {"gateway": {"api_key": "made-up-first-0123456789"}}
    assert study.run("--limit", 20) == 0
    study.provider["extra_body"]["gateway"]["api_key"] = "made-up-other-0123456789"
    study.data["providers"], study.model["provider"] = {"campus": study.provider}, "campus"
    assert len(study.rows()) == 20
    study.path.unlink()
    study.path = study.folder / "final.toml"
    assert len(study.rows()) == 20
    assert study.run() == study.run() == 0
    assert study.stats.requests == 24
    assert [path.name for path in study.folder.glob("*.db")] == ["final.db"]


@pytest.mark.parametrize("renamed", ["alpha", "referee"])
def test_a_renamed_model_is_exported_before_the_next_run(study, renamed):
    models = study.data["models"]
    models["referee"] = study.model | {"id": "r-1", "respondent": False}
    study.data["stages"].append(later := {"name": "more", "prompt": "{said}?", "model": "referee"})
    assert study.run("--limit", 3) == 0
    before = study.rows()
    models["new"] = models.pop(renamed)
    later["model"] = "referee" if "referee" in models else "new"
    assert study.rows() == [
        row | {"model": "alpha" if "alpha" in models else "new"} for row in before
    ]
    assert len(before) == 3


def test_a_new_key_hides_no_row_of_a_store_whose_keys_hold_the_old(study, monkeypatch):
    study.provider["extra_body"] = {"api_key": "made-up-first-0123456789"}
    with monkeypatch.context() as earlier_release:
        keyed = {"alpha": Keyed("lab", secrets=True)}
        earlier_release.setattr(Stores, "keyed", lambda _: keyed)
        assert study.run() == 0
    study.sql("UPDATE terms SET terms = '{}'")
    before = study.rows()
    study.provider["extra_body"]["api_key"] = "made-up-other-0123456789"
    assert (study.rows(), len(before)) == (before, 24)
    assert (study.run(), study.stats.requests) == (2, 24)


def test_a_benchmark_keeps_to_the_remembered_cap(study):
    assert study.run("--limit", 1, "--budget", 0.1) == 0
    assert study.command("bench", "--concurrency", 1, "--seconds", 5) == 3
    assert study.stats.requests <= 1 + 10


def test_a_new_provider_with_a_former_name_gets_no_stored_answer(study):
    study.run("--limit", 2)
    study.data["providers"], study.model["provider"] = {"campus": study.provider}, "campus"
    study.data["providers"]["lab"] = study.provider | {"base_url": f"{study.simulator.origin}/v2"}
    study.data["models"]["beta"] = study.model | {"provider": "lab"}
    study.run("--limit", 2)
    del study.data["models"]["beta"], study.data["providers"]["lab"]
    study.run("--limit", 2)
    study.data["providers"]["lab"] = study.provider | {"base_url": f"{study.simulator.origin}/v3"}
    study.data["models"]["gamma"] = study.model | {"provider": "lab"}
    assert study.run("--limit", 2) == 0
    assert study.stats.requests == 4


def test_a_setting_that_is_only_named_like_a_key_still_counts(study):
    for words in (["tax"], ["war"]):
        study.model["extra_body"] = {"keywords": words}
        study.run("--limit", 1)
    assert study.stats.requests == 2


def test_a_copy_of_a_study_file_is_a_study_of_its_own(study):
    study.run("--limit", 2)
    study.path = study.folder / "copy.toml"
    assert (study.rows(), study.store.exists()) == ([], True)


AGAIN = {
    "models.alpha.max_tokens": lambda s: s.model.update(max_tokens=11),
    "models.alpha.id": lambda s: s.model.update(id="alpha-2"),
    "stages": lambda s: s.data["stages"][0].update(prompt="About {name}?"),
    "languages": lambda s: s.data.update(languages=["en"]),
    "an input file": lambda s: rewrite(s, "\np", "\nq"),
    "an input": lambda s: rewrite(s, "Person", "Citizen"),
}


@pytest.mark.long
@pytest.mark.parametrize("cause", AGAIN)
def test_buying_most_of_the_store_again_needs_a_yes(study, capsys, cause):
    study.run()
    AGAIN[cause](study)
    assert study.run() == 2
    said = capsys.readouterr().err
    assert all(words in said for words in (cause, "24 calls", "$0.2", "--yes")), said
    assert study.stats.requests == 24
    assert study.run("--yes", "--budget", 0.3) == 3
    assert study.run("--budget", "none") == 0  # Resuming does not ask again.
    assert study.stats.requests == 48


def test_a_pilot_of_an_edit_does_not_let_the_rest_through(study):
    study.run()
    study.model["max_tokens"] = 11
    assert study.run("--limit", 2) == 0
    with pytest.raises(InputError, match="22 calls"):
        study.load().run()
    assert study.load().run(yes=True).sent == 22


def judge(study, id):
    study.data["models"]["referee"] = study.model | {"id": id, "respondent": False}
    study.data["stages"][1:] = [{"name": "verdict", "prompt": "{said}?", "model": "referee"}]


@pytest.mark.long
def test_growing_renaming_and_judging_never_ask(study):
    for edit in (
        lambda: None,
        lambda: judge(study, "r-1"),
        lambda: judge(study, "r-2"),
        lambda: study.data["stages"][1].update(prompt="Judge {said}"),
        lambda: study.persons(50),
        lambda: study.data["models"].update(omega=study.data["models"].pop("alpha")),
        lambda: study.data["models"].update(beta=study.model | {"id": "beta-1"}),
    ):
        edit()
        assert study.run() == 0


@pytest.mark.parametrize(("flags", "price"), [(["--limit", 10], 1000), ([], 0)])
def test_rewording_a_small_pilot_or_a_free_study_never_asks(study, flags, price):
    study.model["price"]["output"] = price
    study.run(*flags)
    study.data["stages"][0]["prompt"] = "About {name}?"
    assert study.run() == 0


@pytest.mark.parametrize("shard", [[], ["--shard", "2/2"]])
def test_a_forgotten_or_mistyped_wave_stops(study, capsys, shard):
    study.run("--wave", "march", "--limit", 20, *(["--shard", "1/2"] if shard else []))
    sent = study.stats.requests
    assert study.run(*shard) == study.run("--wave", "marhc", *shard) == 2
    assert capsys.readouterr().err.count("use --wave march") == 2
    assert study.stats.requests == sent
    assert study.run("--wave", "march") == 0
    assert (study.run(), study.run("--wave", "april")) == (2, 0)


def test_a_rehearsal_does_not_mix_with_real_answers_or_use_up_their_cap(study, real_server, capsys):
    assert study.run("--budget", 0.3) == 0
    study.provider["base_url"] = real_server.url
    assert (study.run(), real_server.calls) == (2, 0)
    assert "24 calls" in capsys.readouterr().err
    assert study.run("--yes", "--limit", 20) == study.run() == 0
    assert {row["said"][:4] for row in study.rows()} == {"Real"}
    status = study.load().status()
    assert (status.simulated, status.cost) == (False, pytest.approx(0.24))
    study.provider["base_url"] = study.simulator.url
    assert study.run() == 2
    assert "--store rehearsal.db" in capsys.readouterr().err


def test_a_real_server_is_noticed_on_the_simulators_port(study):
    with Simulator().in_thread() as simulator:
        study.provider["base_url"] = simulator.url
        assert study.run("--limit", 1) == study.run("--limit", 1) == 0
    with serving(simulator.port) as real:
        assert (study.run(), real.calls) == (2, 0)


def test_a_store_that_may_be_a_renamed_studys_stops_the_run(study, real_server, capsys):
    study.provider["base_url"] = real_server.url
    study.run("--limit", 2)
    study.sql("UPDATE terms SET terms = '{}'")  # as after an upgrade from format 2
    study.path.unlink()
    study.path = study.folder / "final.toml"
    assert (study.run(), real_server.calls) == (2, 2)
    assert "rename it to final.db" in capsys.readouterr().err
    study.store.rename(study.folder / "final.db")
    assert (study.run("--limit", 3), real_server.calls) == (0, 3)


def test_a_merge_does_not_mix_a_rehearsed_shard_with_a_real_one(study, real_server, capsys):
    study.run("--shard", "1/2")
    study.provider["base_url"] = real_server.url
    assert (study.run("--shard", "2/2"), study.command("merge")) == (0, 2)
    assert "shard-1-of-2.db: its answers are the simulator's" in capsys.readouterr().err
    assert study.run("--shard", "1/2", "--yes") == study.command("merge") == 0
    assert [row["said"][:4] for row in study.rows()] == ["Real"] * 24


def test_run_and_plan_take_some_models(study, capsys):
    study.data["providers"]["far"] = study.provider | {"api_key_env": "HUSTINGS_NO_SUCH_KEY"}
    study.data["models"] |= {
        "beta": study.model | {"id": "beta-1"},
        "gamma": study.model | {"id": "gamma-1", "provider": "far"},
    }
    judge(study, "r-1")
    assert planned(study, capsys, "--model", "beta") == {"beta": 24, "referee": 24}
    assert study.run("--model", "alpha", "--model", "beta", "--limit", 2) == 0
    assert capsys.readouterr().err.strip().endswith("--model alpha --model beta")
    assert load(study.path).run(models=["beta"]).finished
    assert planned(study, capsys) == {"alpha": 22, "beta": 0, "gamma": 24, "referee": 46}
    assert study.run("--model", "referee") == study.run("--model", "alhpa") == 2
    assert "Did you mean 'alpha'?" in capsys.readouterr().err


def test_the_summary_of_one_model_gives_no_counts_for_the_others(study, capsys):
    study.data["models"]["beta"] = study.model | {"id": "beta-1"}
    assert study.run("--model", "alpha") == study.run("--model", "beta", "--model", "beta") == 0
    *_, said = "".join(capsys.readouterr()).split("done  failed")
    assert "Finished beta. " in said
    (row,) = (line.split() for line in said.splitlines() if line.startswith("alpha "))
    assert len(row) == 4 and int(row[1]) == study.stats.requests / 2


def test_plan_counts_what_shards_hold_and_what_is_a_shards(study, capsys):
    first, second = (planned(study, capsys, "--shard", f"{n}/2")["alpha"] for n in (1, 2))
    study.run("--shard", "1/2")
    assert (study.stats.requests, first + second) == (first, 24)
    assert planned(study, capsys) == {"alpha": second}
    assert not study.store.exists()
