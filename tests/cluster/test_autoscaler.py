import pytest

from supervox import SupervoxError
from supervox.cluster.autoscaler import Autoscaler, JobsFailError
from supervox.cluster.description import BatchCluster


class Site:
    """A batch system on a clock of its own. Jobs are numbered by their names."""

    def __init__(self, limit=1000, **settings):
        self.now, self.limit, self.submitted, self.polls, self.answers = 0, limit, 0, 0, True
        self.queued, self.running, self.news = set(), set(), {}
        self.cancel_jobs = self.queued.difference_update
        self.autoscaler = Autoscaler(
            BatchCluster(kind="slurm", **settings), self, self.submit, self.running.remove, lambda: self.now
        )

    def submit(self, name):
        if len(self.queued | self.running) >= self.limit:
            raise SupervoxError("too many jobs")
        self.submitted += 1
        self.queued.add(name)
        return name

    def live_jobs(self):
        self.polls += 1
        return self.queued | self.running if self.answers else None

    def start_jobs(self):
        self.news |= dict.fromkeys(self.queued, False)
        self.running |= self.queued
        self.queued.clear()

    def wait(self, seconds, tasks=1000, each_second=lambda: None):
        for _ in range(seconds):
            self.now += 1
            news, self.news = self.news, {}
            self.autoscaler.step(tasks, self.running, news)
            each_second()


def test_hours_in_the_queue_are_no_failure_and_cost_few_questions():
    site = Site(jobs=300)
    site.wait(3 * 3600)
    assert site.submitted == len(site.queued) == 300 and site.polls < 3 * 130


def test_a_successor_is_queued_before_a_job_retires_and_after_one_dies():
    site = Site(jobs=2)
    site.wait(2, each_second=site.start_jobs)
    site.news["1"] = True
    site.wait(1)
    assert (site.running, site.queued) == ({"1", "2"}, {"3"})
    site.running.clear()
    site.wait(40)
    assert site.queued == {"3", "4"} and site.autoscaler.job_numbers == ["3", "4"]


def test_an_adaptive_cluster_keeps_its_jobs_between_passes_and_shrinks_when_idle():
    site = Site(jobs=[1, 10], cores=4)
    for _ in range(5):
        site.wait(30, 30, site.start_jobs)
        site.wait(60, 1)
    assert site.submitted == len(site.running) == 8
    site.wait(120, 1)
    assert len(site.running) == 1
    site.wait(5, 1000)
    assert len(site.queued) == 9
    site.wait(130, 0)
    assert (len(site.running), len(site.queued)) == (1, 0)


def test_jobs_that_never_join_are_not_submitted_for_ever():
    site = Site(jobs=2)
    with pytest.raises(JobsFailError):
        site.wait(600, each_second=site.queued.clear)
    assert site.submitted == 4


def test_a_bad_node_does_not_end_a_run_that_has_other_workers():
    site = Site(jobs=1)
    for _ in range(10):
        site.wait(40)
        site.queued.clear()
        site.wait(40)
        site.start_jobs()
        site.wait(1)
        site.running.clear()
    assert site.submitted == 20


def test_a_limit_on_jobs_is_borne_but_a_first_refusal_is_reported():
    site = Site(limit=3, jobs=10)
    site.wait(600)
    assert len(site.queued) == 3
    with pytest.raises(SupervoxError, match="too many"):
        Site(limit=0, jobs=10).wait(1)


def test_a_silent_batch_system_is_waited_for_but_not_for_ever():
    site = Site(jobs=1)
    site.answers = False
    site.wait(600)
    assert site.submitted == 1
    with pytest.raises(SupervoxError, match="stopped saying"):
        site.wait(3600)
