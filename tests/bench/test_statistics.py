import json

from hustings.bench.statistics import main


def test_the_benchmark_has_the_papers_panel_and_times_both_sides(capsys):
    main(["--persons", "30", "--loop", "3"])
    results = json.loads(capsys.readouterr().out)
    assert (results["respondents"], results["persons"]) == (77, 30)
    assert results["scipy_loop"]["persons"] == 3
    assert results["times_faster"].keys() == {"seconds", "cpu_seconds"}
