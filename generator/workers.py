"""Where independent pieces of work run: on this machine's cores or, only if one is named, on a Dask cluster.

Most audits of scores have no such work, so joblib is imported only when there is some.
"""

import os
import signal
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from generator import cluster

Item = TypeVar("Item")
Result = TypeVar("Result")
# Items are handed out in waves of so many for each core, which bounds the results that wait for a slow reader.
ITEMS_A_WAVE = 32
# Each holds its own copy of the libraries, which is a quarter of a gigabyte.
MOST_PROCESSES = 8


@dataclass(frozen=True)
class Workers:
    """`scheduler` is the address of a Dask scheduler. `cores` is how many to use here, or None for all."""

    cores: int | None = 1
    scheduler: str | None = None

    @cached_property
    def jobs(self) -> int:
        from joblib import cpu_count

        return self.cores or cpu_count()

    def at_most(self, jobs: int) -> "Workers":
        return replace(self, cores=min(self.jobs, jobs) if jobs > 1 else 1)

    @property
    def processes(self) -> int:
        return min(self.jobs, MOST_PROCESSES)

    def start_processes(self, ready: Callable[[], object]) -> None:
        """Has this machine's processes start and run `ready`, which takes seconds, while the caller goes on."""
        if self.scheduler is None and self.jobs > 1:
            # A failure here is met again, and reported, by the first real work.
            ThreadPoolExecutor(1).submit(_start, self.processes, ready)

    def stop_processes(self) -> None:
        """Ends this machine's idle processes, which would hold their memory for minutes. Later work starts new ones."""
        if self.scheduler is None and self.jobs > 1:
            from joblib.externals.loky import get_reusable_executor

            get_reusable_executor(reuse=True).shutdown()

    def map(
        self,
        work: Callable[[Item], Result],
        items: Iterable[Item],
        *,
        processes: bool = False,
        ahead: int = ITEMS_A_WAVE,
        together: int = 1,
    ) -> Iterator[Result]:
        """`work` of each item, in order: in threads, or in `processes` for work that holds the interpreter's lock.

        `work` travels to a cluster once, so it should carry what the items share, as a `partial` or a dataclass does,
        and nothing more. It must not touch this machine's files, and may be run twice if a worker is lost.
        A process is sent `work` again with every `together` items.
        """
        if self.scheduler is not None:
            yield from cluster.map_on_cluster(work, items, self.scheduler, ahead)
            return
        from joblib import delayed

        backend, cores, size = ("loky", self.processes, together) if processes else ("threading", self.jobs, 1)
        with threadpool_limits(1, "blas"):
            waiting = iter(items)
            while wave := list(islice(waiting, ahead * size * cores)):
                yield from _parallel(backend, cores, batch_size=size, return_as="generator")(map(delayed(work), wave))


def available_workers(jobs: int | None, scheduler: str | None = None) -> Workers:
    """Every core, unless `jobs` says how many. A cluster that cannot do the work is refused before any data is read."""
    if scheduler is not None:
        with cluster.connect(scheduler):
            pass
    return Workers(jobs, scheduler)


def _start(count: int, ready: Callable[[], object]) -> None:
    from joblib import delayed

    with _parallel("loky", count) as run:
        if os.name == "posix":
            # A process that is still importing would answer Ctrl-C with a traceback. They inherit this thread's mask.
            resource_tracker.ensure_running()
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        run([delayed(ready)()] * count)


def _parallel(backend: str, cores: int, **options: Any) -> Any:
    from joblib import Parallel, parallel_config

    # Naming the backend keeps the data from any cluster that the caller has made joblib's default.
    # With one thread each, processes add numbers up in the same order however many there are.
    with parallel_config(backend, inner_max_num_threads=1 if backend == "loky" else None):
        # Without `max_nbytes`, joblib would put patients' rows in files.
        return Parallel(cores, prefer=None, require=None, pre_dispatch="all", max_nbytes=None, **options)
