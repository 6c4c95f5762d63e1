from collections import Counter, defaultdict, deque

from hustings.providers.cluster.routing import Seen, choose, prefixes


def route(prompts, replicas, slots):
    """Where each prompt goes, while a window of calls stays open as in a run."""
    loads, window = {Seen(): 0 for _ in range(replicas)}, deque()
    for prompt in prompts:
        if len(window) >= 1.25 * slots * replicas:
            loads[window.popleft()] -= 1
        chosen = choose(loads, prefixes([{"role": "user", "content": prompt}]), slots)
        loads[chosen] += 1
        window.append(chosen)
        yield chosen


def test_calls_that_share_a_prefix_stay_together_and_every_replica_has_work():
    cases = [(persona, item) for persona in range(200) for item in range(62)]
    prompts = ["All begin so. " * 20 + f"Persona {p}. " * 30 + f"Item {i}" for p, i in cases]
    chosen = list(route(prompts, replicas=4, slots=256))
    places = defaultdict(set)
    for (persona, _), replica in zip(cases, chosen, strict=True):
        places[persona].add(replica)
    assert sum(len(each) > 1 for each in places.values()) <= 3  # One for each further replica.
    assert min(Counter(chosen).values()) > 0.2 * len(chosen) and len(set(chosen)) == 4


def test_one_prefix_for_all_is_spread_over_every_replica():
    shares = Counter(route(("The same. " * 50 + str(n) for n in range(4000)), 8, 16))
    assert len(shares) == 8 and min(shares.values()) > 450
