import os
import signal

from distributed import WorkerPlugin

from tests.cluster.conftest import wait_until
from tests.test_cli import STUDY, clinaudit, hashes

SETTINGS = """
[training_data]
learners = ["logistic"]
draws = 5
[site]
pages = ["patients", "training-data", "remedies"]
"""
SENT = {"generator.models.train.refitting", "generator.audits.training_data.refits", "generator.pages.patients.batches"}


def built(folder, *options, **environment):
    (folder / "audit.toml").write_text(STUDY.replace("size = 600", "size = 3000") + SETTINGS)
    run = clinaudit("build", *options, cwd=folder, SOURCE_DATE_EPOCH="86400", **environment)
    assert run.returncode == 0, run.stderr
    return hashes(folder / "site")


def tasks_done(cluster):
    return list(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_cluster_builds_the_same_site_even_if_a_worker_is_killed_midway(cluster, tmp_path_factory):
    first, _ = cluster.add_workers(2)
    doomed, folders = first.pid, [tmp_path_factory.mktemp("build") for _ in range(2)]

    here = built(folders[0], DASK_SCHEDULER_ADDRESS=cluster.address)
    assert tasks_done(cluster) == [0, 0], "without the option, nothing may be sent"

    class Killer(WorkerPlugin):
        def setup(self, worker):
            self.worker = worker

        def transition(self, key, start, finish, **details):
            if os.getpid() == doomed and finish == "executing" and self.worker.state.executed_count >= 5:
                os.kill(doomed, signal.SIGKILL)

    cluster.client.register_plugin(Killer())
    assert built(folders[1], "--scheduler", cluster.address) == here

    assert first.poll() == -signal.SIGKILL
    # Of 25 refits for the training data, 20 for trust and 2 batches of pages, the first worker did about 5.
    assert tasks_done(cluster)[0] >= 40
    sent = set(cluster.client.run_on_scheduler(lambda dask_scheduler: list(dask_scheduler.task_prefixes)))
    assert sent >= SENT
    wait_until(lambda: not cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))
