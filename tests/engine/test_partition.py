import numpy as np
import pytest

from supervox.engine.partition import cut, runs


def parts_of(sizes):
    return cut(sorted(sizes), str, sizes.get, usual=100)


@pytest.mark.parametrize("seed", range(5))
def test_parts_are_bounded_and_an_addition_is_local(seed):
    rng = np.random.default_rng(seed)
    sizes = {f"s{number}": rng.uniform(1, 9) for number in rng.permutation(10**6)[:3000]} | {"s5-long": 900}
    parts = parts_of(sizes)
    assert [name for part in parts for name in part] == sorted(sizes)
    assert all(sum(map(sizes.get, part)) <= 200 or len(part) == 1 for part in parts)
    assert 50 < sum(sizes.values()) / len(parts) < 120
    disturbed = [
        len(set(parts) - set(parts_of(sizes | {f"s{number}-new": 5}))) for number in rng.integers(999, size=20)
    ]
    assert np.median(disturbed) == 1 and max(disturbed) <= 3


def test_nothing_makes_no_part():
    assert parts_of({}) == []


@pytest.mark.parametrize(("items", "tasks"), [(1, 1), (100, 10), (5120, 256), (100_000, 2000)])
def test_tasks_grow_with_the_job(items, tasks):
    grouped = runs(range(items), lambda _: 1, min_size=10, max_size=50)
    assert len(grouped) == tasks
    assert [item for run in grouped for item in run] == list(range(items))
