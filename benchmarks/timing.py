"""CPU time and peak memory, children included. A peer's environment imports it with only the standard library."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
UNITS_IN_A_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Cost:
    cpu: float  # seconds, user and system, over all threads and children
    clock: float
    peak_mb: float  # the most that it has held since it started; from `run`, all of its processes together

    def __str__(self) -> str:
        return f"{self.cpu:8.2f} s CPU {self.clock:8.2f} s by the clock {self.peak_mb:7,.0f} MB"


def timed(work: Callable[[], Result]) -> tuple[Cost, Result]:
    """Work in this process. A child counts only once it has ended, so time a pool that outlives `work` with `run`."""
    return _measured(work, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def run(command: Sequence[object], *, env: Mapping[str, str] | None = None) -> tuple[Cost, str]:
    """A whole process, start-up included, and what it printed. It must succeed."""
    words = [str(word) for word in command]
    # On Linux a process starts with its parent's peak memory as its own, so a small one stands between.
    done = subprocess.run([sys.executable, "-P", __file__, *words], capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError(f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    output, _, cost = done.stdout.rpartition("\n")
    return Cost(*map(float, cost.split())), output


def clinaudit(*arguments: object) -> Cost:
    return run([sys.executable, "-m", "generator", *arguments])[0]


def quickest_in_turns(contenders: Mapping[str, Callable[[Path], Cost]], folder: Path, repeats: int) -> dict[str, Cost]:
    """Each one's quickest run, every run in a new folder. They take turns, so that a busy spell falls on all alike."""
    turns = [{name: go(Path(tempfile.mkdtemp(dir=folder))) for name, go in contenders.items()} for _ in range(repeats)]
    return {name: min((turn[name] for turn in turns), key=lambda cost: cost.cpu) for name in contenders}


def _measured(work: Callable[[], Result], processes: Sequence[int]) -> tuple[Cost, Result]:
    def cpu() -> float:
        return sum(usage.ru_utime + usage.ru_stime for usage in map(resource.getrusage, processes))

    cpu_before, start = cpu(), time.perf_counter()
    result = work()
    peak = max(usage.ru_maxrss for usage in map(resource.getrusage, processes))
    return Cost(cpu() - cpu_before, time.perf_counter() - start, peak / UNITS_IN_A_MEGABYTE), result


def _watched(command: list[str]) -> tuple[int, float]:
    """Its exit status, and the most memory that its processes were seen to hold together."""
    import psutil

    process, peak = psutil.Popen(command), 0
    while True:
        with suppress(psutil.Error):
            peak = max(peak, sum(own.memory_info().rss for own in (process, *process.children(recursive=True))))
        with suppress(psutil.TimeoutExpired):
            return process.wait(0.2), peak / 1e6


if __name__ == "__main__":
    spent, (status, together) = _measured(lambda: _watched(sys.argv[1:]), [resource.RUSAGE_CHILDREN])
    print(f"\n{spent.cpu} {spent.clock} {max(spent.peak_mb, together)}", end="")
    sys.exit(status)
