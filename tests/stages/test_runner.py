from supervox.cluster.pool import Pool
from supervox.stages import runner
from supervox.stages.cohorts import mark_speakers
from supervox.stages.progress import Bar
from supervox.storage.files import Location
from supervox.store.lease import Lease
from supervox.store.store import Store


def test_many_jobs_share_tasks_and_keep_their_order_when_some_are_stored(client, tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "_LOOK_UPS", 4)
    monkeypatch.setattr(runner, "jobs_per_task", lambda _: 3)
    store, jobs = Store(Location.of(tmp_path)), [mark_speakers(sessions=("s",), speakers=[n]) for n in range(23)]
    with Pool(client) as pool, Lease(store) as lease:
        running = runner.Runner(store, pool, lease, lambda _: None)
        running.map("some", jobs[:6] + jobs[10::3])
        digests = running.map("all", jobs)
    assert [store.read(each)["speaker"].item() for each in digests] == list(range(23))
    assert running.bars[1].finished and running.bars[1].stored == 11


def test_a_stage_with_a_guessed_total_ends_as_computed():
    for steps in (0, 5):
        bar = Bar("NAP", 1, 0, lambda _: None)
        for _ in range(steps):
            bar.advance_short_of_end()
        assert not bar.finished
        bar.finish()
        assert (bar.done, bar.total, bar.stored) == (steps + 1, steps + 1, 0)
