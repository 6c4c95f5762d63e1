from hypothesis import given
from hypothesis import strategies as st

from hustings.providers.cluster.allotment import Need, allot


def counts(nodes, *needs):
    return list(allot(nodes, needs).values())


def judge(size=1, **state):
    return Need(size, judge=True, **{"working": False} | state)


def test_large_models_go_first_and_small_ones_fill_the_rest():
    assert counts({"a": 4, "b": 2}, Need(1), Need(1), Need(1), Need(4)) == [1, 1, 0, 1]


def test_a_large_model_that_fits_on_no_node_yet_holds_nobody_up():
    busy = Need(1, ["a"]), Need(1, ["b"])
    assert counts({"a": 2, "b": 2}, *busy, Need(2), Need(1), Need(1)) == [1, 1, 0, 1, 1]


def test_a_judge_comes_up_before_it_is_asked_and_stays():
    assert counts({"a": 2}, Need(1), Need(1), judge()) == [1, 0, 1]
    assert counts({"a": 2}, Need(1), judge(nodes=["a"]), Need(1)) == [1, 1, 0]


def test_a_judge_that_fits_beside_no_respondent_comes_after_them_all():
    assert counts({"a": 1}, judge(working=True, left=99), Need(1)) == [0, 1]
    assert counts({"a": 1}, judge(working=True)) == [1]


def test_an_idle_judge_leaves_the_only_node_that_is_large_enough():
    assert counts({"a": 4, "b": 1}, judge(nodes=["a"]), Need(4)) == [0, 1]


def test_idle_judges_leave_half_of_the_cluster_to_the_others():
    assert counts({"a": 4}, *(judge() for _ in range(4)), Need(1), Need(1)) == [1, 1, 0, 0, 1, 1]


def test_spare_gpus_go_to_the_model_that_will_end_last():
    short, long = (Need(1, ["a"], work=work, load_seconds=10) for work in (600, 1500))
    assert counts({"a": 4}, short, long) == [1, 3]


def test_no_replica_is_added_that_would_save_less_than_half_a_load():
    assert counts({"a": 8}, Need(1, ["a"], work=19, load_seconds=10)) == [1]
    assert counts({"a": 8}, Need(1, ["a"], work=21, load_seconds=10)) == [2]
    assert counts({"a": 8}, Need(1, ["a"], work=1e6, load_seconds=10, most=3)) == [3]


def test_a_second_replica_and_an_idle_model_make_way_only_when_nothing_is_vacant():
    double, idle = Need(1, ["a", "b"]), Need(1, ["c"], working=False)
    nodes = dict.fromkeys("abcd", 1)
    assert counts(nodes, double, idle, Need(1)) == [2, 1, 1]
    assert counts(nodes, double, idle, Need(1), Need(1)) == [2, 0, 1, 1]
    assert counts(nodes, double, idle, Need(1), Need(1), Need(1)) == [1, 0, 1, 1, 1]


def test_a_replica_that_lost_its_node_is_left_for_ray_to_restart():
    assert counts({"a": 1}, Need(1, ["a"]), Need(1, [None])) == [1, 1]


@given(
    st.lists(st.integers(1, 8), min_size=1, max_size=4),
    st.lists(st.tuples(st.integers(1, 4), st.booleans(), st.booleans(), st.integers(0, 999))),
)
def test_no_more_is_asked_for_than_there_is_and_work_goes_on(sizes, models):
    nodes = {f"node {n}": size for n, size in enumerate(sizes)}
    needs = [Need(size, (), busy, judges, work=work, most=9) for size, busy, judges, work in models]
    allotted = allot(nodes, needs)
    assert sum(need.size * count for need, count in allotted.items()) <= sum(sizes)
    if any(need.working and need.size <= max(sizes) for need in needs):
        assert any(allotted[need] for need in needs if need.working)
