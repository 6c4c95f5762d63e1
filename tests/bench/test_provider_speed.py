import subprocess
import sys
import tomllib
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import orjson
import pytest

from hustings.bench.provider_speed import advice
from hustings.bench.provider_speed.figures import knee, summarise, unqueued
from hustings.bench.provider_speed.load import Load, Window
from hustings.bench.provider_speed.probe import Timing, Trial
from hustings.bench.provider_speed.sweep import Sweep, _climb
from hustings.bench.simulator import Scenario, Simulator
from hustings.cli import main

PRICE = "price = { input = 1000, output = 2000 }\nmax_tokens = 30\n"


@pytest.fixture
def sim():
    scenario = Scenario(latency=0.02, description_size=80, log=True)
    with Simulator(scenario).in_thread() as simulator:
        yield simulator


@pytest.fixture
def bench(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("KEY", "dummy")

    def bench(url, *flags, kind="openai", model="", head="", seconds=0.2):
        (tmp_path / "persons.csv").write_text("name\nAda Lovelace\nSun Yat-sen\n", encoding="utf-8")
        (tmp_path / "study.toml").write_text(
            f'protocol = "assessment"\nitems = "persons.csv"\nlanguages = ["en"]\n{head}\n'
            f'[providers.lab]\nkind = "{kind}"\nbase_url = "{url}"\napi_key_env = "KEY"\n'
            f'[models.alpha]\nprovider = "lab"\nid = "alpha-1"\n{model}',
            encoding="utf-8",
        )
        code = main(["bench", str(tmp_path / "study.toml"), f"--seconds={seconds}", *flags])
        out, err = capsys.readouterr()
        return code, orjson.loads(out) if "--json" in flags and out else out, err

    return bench


def waves(load, lasts, workers):
    """Workers in lock step: a request of `lasts` seconds and 100 tokens, then one of 0.1 s."""
    window = Window(load, start=2.2, end=5.2)
    for start in (n * (lasts + 0.1) for n in range(9) for _ in range(workers)):
        middle, end = start + lasts, start + lasts + 0.1
        timings = [
            Timing(1, start, middle, start + 0.1, 0.01, 10, 100, 0.003, False),
            Timing(2, middle, end, end, None, 110, 1, 0.001, False),
        ]
        window.trials.append(Trial(start, end, timings, complete=True))
    return summarise("m", "p", window, False)


@pytest.mark.parametrize("lasts", [0.6, 1.0, 1.7, 4.0])
def test_rates_do_not_depend_on_where_the_window_cuts_a_wave(lasts):
    level = waves(Load(8), lasts, 8)
    assert level.requests_per_s == pytest.approx(16 / (lasts + 0.1))
    assert level.output_tokens_per_s == pytest.approx(8 * 101 / (lasts + 0.1))
    assert level.ttft_p50 == pytest.approx(0.1)
    assert [stage.latency_p50 for stage in level.stages] == pytest.approx([lasts, 0.1])
    assert level.cost_per_1000 == pytest.approx(4)


def test_the_knee_is_the_lightest_load_near_the_best():
    level = waves(Load(1), 1, 1)
    rates = {1: 1, 4: 4, 16: 9.5, 64: 10, 256: 8}
    levels = [replace(level, concurrency=c, conversations_per_s=r) for c, r in rates.items()]
    assert knee(levels).concurrency == 16
    assert knee([replace(level, conversations_per_s=0)]) is None


def served(concurrency, capacity):
    """A server that takes a second for a conversation, and holds `capacity` at once."""
    rate = min(concurrency, capacity)
    return replace(waves(Load(1), 1, 1), concurrency=concurrency, conversations_per_s=rate)


def notes(*levels):
    model, workload = SimpleNamespace(name="m", batched=False), SimpleNamespace(judges=False)
    return " ".join(advice.warnings([Sweep(model, workload, list(levels))]))


@pytest.mark.parametrize(
    ("capacity", "tried"),
    [(1, [1, 4]), (16, [1, 4, 16, 64]), (24, [1, 4, 16, 64, 256, 24]), (999, [1, 4, 16, 64, 256])],
)
def test_the_climb_ends_on_the_capacity(capacity, tried):
    levels = []
    for load in _climb(levels):
        levels.append(served(load.concurrency, capacity))
    assert [level.concurrency for level in levels] == tried
    assert knee(levels).concurrency == min(capacity, 256)
    assert unqueued(levels) is None


def test_it_tells_a_queue_from_room_to_grow():
    assert "--concurrency 16" in notes(*(served(n, 16) for n in (1, 8, 64)))
    assert "still rising" in notes(*(served(n, 100) for n in (1, 8, 64)))
    assert notes(*(served(n, 8) for n in (1, 8, 64))) == ""


def test_a_warning_that_models_share_is_given_once():
    workload, levels = SimpleNamespace(judges=False), [served(n, 100) for n in (1, 8)]
    sweeps = [Sweep(SimpleNamespace(name=name, batched=False), workload, levels) for name in "ab"]
    [warning] = advice.warnings(sweeps)
    assert warning.startswith("a, b: throughput was still rising")


@pytest.mark.parametrize(
    ("limits", "hours"),
    [(None, 1), ({"requests": 9000}, 1), ({"requests": 240}, 4), ({"tokens": 53_040}, 2)],
)
def test_a_burst_above_the_stated_limits_does_not_shorten_the_projection(limits, hours):
    level = waves(Load(8), 0.9, 8)  # 8 conversations, 16 requests and 1,768 tokens a second
    workload = SimpleNamespace(conversations=8 * 3600, judges=False)
    sweep = Sweep(SimpleNamespace(name="m", batched=False), workload, [level], limits=limits)
    assert sweep.hours(level) == pytest.approx(hours)
    assert len(advice.warnings([sweep])) == (hours > 1)


def one_request(start, end):
    return Trial(start, end, [Timing(1, start, end, end, None, 1, 1, None, False)], complete=True)


def test_short_replies_do_not_decide_the_time_between_tokens():
    replies = (0.02, 100), (0, 2), (0, 2)
    timings = [Timing(1, 0, 1, 0.5, gap, 1, tokens, None, False) for gap, tokens in replies]
    level = summarise("m", "p", Window(Load(1), 0, 1, [Trial(0, 1, timings)]), False)
    assert level.between_tokens_p50 == 0.02


def test_warm_up_is_left_out():
    trials = [one_request(0, 9), *(one_request(n, n + 1) for n in range(9, 14))]
    level = summarise("m", "p", Window(Load(1), 10, 13, trials), False)
    assert (level.requests, level.requests_per_s, level.latency_p99) == (3, 1, 1)


@pytest.mark.parametrize(("cpu", "lag", "bound"), [(0.3, 0.001, 0), (0.95, 0, 1), (0.3, 0.2, 1)])
def test_it_warns_when_the_client_is_busy_or_late(cpu, lag, bound):
    level = summarise("m", "p", Window(Load(1), 0, 1, [one_request(0, 1)], cpu, lag), False)
    assert notes(level).count("this client was the bottleneck") == bound


def test_tokens_are_counted_from_the_stream_when_there_is_no_usage(sim, bench):
    model = "logprobs = false\nextra_body = { stream_options = { include_usage = false } }"
    _, [row], err = bench(sim.url, "--concurrency", "1", "--json", model=model)
    assert row["stages"][0]["output_tokens"] == 20
    assert "no usage" in err


def test_a_server_that_is_away_stops_the_model(bench):
    with Simulator().in_thread() as gone:
        pass
    code, [row], err = bench(gone.url, "--concurrency", "1,8", "--json")
    assert (code, row["error_rate"], row["latency_p50"]) == (3, 1, None)
    assert "no connection" in err


@pytest.mark.parametrize("kind", ["openai", "anthropic", "gemini"])
def test_both_stages_are_streamed_and_no_prompt_begins_like_another(sim, bench, tmp_path, kind):
    url = sim.origin if kind == "anthropic" else sim.url
    code, rows, err = bench(url, "--concurrency", "1,3", "--json", kind=kind, model=PRICE)
    assert code == 0
    assert [(row["model"], row["concurrency"]) for row in rows] == [("alpha", 1), ("alpha", 3)]
    for row in rows:
        assert 0.02 <= row["ttft_p50"] <= row["latency_p50"] <= row["latency_p99"]
        assert row["requests_per_s"] > 0 and row["output_tokens_per_s"] > 0
        assert (row["error_rate"], row["simulated"], len(row["stages"])) == (0, True, 2)
        assert row["study_cost"] == pytest.approx(row["cost_per_1000"] * 2 / 1000, rel=0.1)
    assert err.index("Likely cost: $") < err.index("requests a second")

    asks = [ask for ask in sim.stats.log if ask.top_logprobs is None]
    assert all(ask.stream for ask in asks)
    openings = [ask.prompt[:12] for ask in asks if "What can you tell me about" in ask.prompt]
    assert len(set(openings)) == len(openings) > 2
    assert any(row["scores_per_s"] for row in rows) == (len(asks) < len(sim.stats.log))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["persons.csv", "study.toml"]


def test_it_climbs_to_the_knee_and_gives_settings_and_a_page(sim, bench, tmp_path):
    sim.scenario.capacity, sim.scenario.latency, sim.scenario.rpm = 1, 0.05, 600_000
    code, out, err = bench(sim.url, "--out", str(tmp_path / "page"), seconds=0.3)
    assert code == 0
    assert "unknown for alpha" in err and "$0" not in out
    settings = tomllib.loads(out[out.index("# Add these") :])
    assert settings["providers"]["lab"]["rpm"] == 600_000
    assert f"*{settings['models']['alpha']['concurrency']} " in out
    assert "Scoring by logprobs:" in out
    assert max(map(len, out[: out.index("Times in ms")].splitlines())) <= 80
    assert "imulated" in (tmp_path / "page/index.html").read_text(encoding="utf-8")
    assert (tmp_path / "page/figures/throughput_latency.svg").exists()


def test_a_fixed_rate_shows_the_queue(sim, bench):
    sim.scenario.capacity, sim.scenario.latency = 1, 0.05
    _, [row], err = bench(sim.url, "--rate", "30", "--json", model="logprobs = false", seconds=0.5)
    assert (row["rate"], row["saturated"], row["knee"]) == (30, True, False)
    assert row["latency_p50"] > 0.15
    assert "saturated at 30" in err and "Add these" not in err


def test_the_page_names_the_models_the_date_and_the_rates(sim, bench, tmp_path):
    two = 'logprobs = false\n[models.beta]\nprovider = "lab"\nid = "beta-1"\nlogprobs = false'
    bench(sim.url, "--concurrency=1", f"--out={tmp_path / 'two'}", model=two, seconds=0.1)
    page = (tmp_path / "two/index.html").read_text(encoding="utf-8")
    assert "Together, alpha and beta take" in page
    assert "alpha (alpha-1 through lab) and beta (beta-1 through lab) on 20" in page
    bench(sim.url, "--rate=20", f"--out={tmp_path / 'rate'}", model="logprobs = false")
    assert "begun at 20 a second" in (tmp_path / "rate/index.html").read_text(encoding="utf-8")


def arrivals(rate, lasts):
    """Conversations begun at a fixed rate, of which the nth takes `lasts(n)` seconds."""
    trials = [one_request(n / rate, n / rate + lasts(n)) for n in range(14 * rate)]
    return summarise("m", "p", Window(Load(rate=rate), 2, 12, trials), False)


def test_only_a_growing_queue_is_saturation():
    def ten_a_second(rate):
        return arrivals(rate, lambda n: 0.5 + max(n / 10 - n / rate, 0))

    levels = [ten_a_second(rate) for rate in (5, 9, 12, 40)]
    assert [level.saturated for level in levels] == [False, False, True, True]
    assert knee(levels).rate == 9
    assert "saturated at 12" in notes(*levels) and "still rising" not in notes(*levels)
    assert not arrivals(10, lambda n: 1 + n % 5 * 3).saturated  # slow replies, and no queue


@pytest.mark.long
def test_its_page_replaces_only_an_earlier_benchmark(sim, bench, tmp_path):
    flags = "--concurrency=1", f"--out={tmp_path / 'page'}"
    assert [bench(sim.url, *flags, seconds=0.05)[0] for _ in range(2)] == [0, 0]
    (tmp_path / "page/index.html").write_text("<title>A study</title>", encoding="utf-8")
    before = sim.stats.requests
    code, _, err = bench(sim.url, *flags)
    assert (code, sim.stats.requests) == (2, before) and "holds a report" in err
    assert (tmp_path / "page/index.html").read_text(encoding="utf-8") == "<title>A study</title>"


def test_the_budget_is_never_passed(sim, bench):
    code, _, err = bench(sim.url, "--concurrency", "4", "--budget", "5", model=PRICE, seconds=60)
    assert code == 3 and "budget" in err
    assert 2 < (sim.stats.input_tokens + 2 * sim.stats.output_tokens) / 1000 <= 5


def test_a_configured_limit_is_kept(sim, bench):
    sim.scenario.rpm = 1300
    model = "rpm = 1200\nlogprobs = false"
    _, [row], err = bench(sim.url, "--concurrency", "8", "--json", model=model, seconds=0.5)
    assert sim.stats.statuses[429] == 0
    assert row["paced"] and "own rpm" in err


def test_errors_and_429s_are_counted(sim, bench):
    sim.scenario.fault_rate, sim.scenario.faults = 0.3, ["429", "500"]
    sim.scenario.retry_after = 0.01
    code, [row], _ = bench(sim.url, "--concurrency", "20", "--json", seconds=1)
    assert code == 0
    assert 0 < row["rate_limited"] < row["error_rate"] < 0.6
    assert len(row["errors"]) == 2


def test_a_wrong_model_costs_one_request_and_the_others_go_on(sim, bench):
    sim.scenario.models = ["judge-1"]
    judge = '[models.judge]\nprovider = "lab"\nid = "judge-1"\nrespondent = false'
    head = '[assessment]\njudge = "judge"'
    code, rows, err = bench(sim.url, "--concurrency", "2", "--json", model=judge, head=head)
    assert code == 3 and "alpha: stopped" in err
    assert sim.stats.statuses[404] == 1
    assert [row["model"] for row in rows] == ["judge"]
    assert "<answer>" in sim.stats.log[-1].prompt


@pytest.mark.parametrize(
    ("flags", "model", "message"),
    [
        (["--concurrency", "1,x"], "", "1,8,64"),
        (["--concurrency", "0"], "", "positive"),
        (["--rate", "nan"], "", "positive"),
        (["--model", "alfa"], "", "alpha"),
        (["--budget", "1"], "", "price"),
        (["--out", f"{__file__}/page"], "", "page"),
        (["--budget", "1"], "price = { input = 1, output = 1 }", "max_tokens"),
    ],
)
def test_bad_input_sends_nothing(sim, bench, flags, model, message):
    code, _, err = bench(sim.url, *flags, model=model)
    assert (code, sim.stats.requests) == (2, 0)
    assert message in err


@contextmanager
def simulate(*flags):
    command = [sys.executable, "-m", "hustings.cli", "simulate", "--port", "0", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            table = tomllib.loads("".join(process.stdout.readline() for _ in range(3)))
            yield table["providers"]["simulator"]["base_url"]
        finally:
            process.terminate()


def test_simulate_prints_a_provider_that_works(bench):
    with simulate("--latency", "0.03", "--description-size", "40") as url:
        _, [row], _ = bench(url, "--concurrency", "2", "--json")
    assert row["ttft_p50"] >= 0.03
    assert row["stages"][0]["output_tokens"] == 10


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["openai", "anthropic", "gemini"])
def test_it_reads_a_known_speed_to_within_five_percent(bench, kind):
    """A description is 100 tokens and takes 0.3 + 99 × 0.01 s. The server holds 16 at once."""
    speed = "--latency=0.3", "--token-time=0.01", "--description-size=400", "--capacity=16"
    with simulate(*speed) as url:
        options = {"kind": kind, "model": "logprobs = false\nmax_tokens = 200", "seconds": 5}
        _, rows, _ = bench(url, "--concurrency", "1,8,40", "--json", **options)
        _, [fixed], _ = bench(url, "--rate", "5", "--json", **options)
    for row in *rows, fixed:
        label = row["stages"][1]["output_tokens"]
        conversations = row["rate"] or min(16, row["concurrency"]) / (1.29 + 0.29 + label / 100)
        assert row["requests_per_s"] == pytest.approx(2 * conversations, rel=0.05)
        assert row["output_tokens_per_s"] == pytest.approx(conversations * (100 + label), rel=0.05)
        assert row["between_tokens_p50"] == pytest.approx(0.01, rel=0.05)
        if row["concurrency"] <= 16:
            assert row["ttft_p50"] == pytest.approx(0.3, rel=0.05)
            assert row["latency_p99"] == pytest.approx(1.29, rel=0.05)
