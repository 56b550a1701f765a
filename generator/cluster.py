"""A Dask cluster: reaching it, checking its software, and never waiting on it for ever."""

import asyncio
import hashlib
import pickle
import platform
import re
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from generator.errors import InputError
from generator.resources import CONTENT, TEMPLATES

SECONDS_TO_CONNECT = 5
SECONDS_FOR_A_FIRST_WORKER = 5
# Long enough for Dask to restart a worker that has died.
SECONDS_WITHOUT_WORKERS = 60
SAME_SOFTWARE = "Install the same clinaudit and Dask, with the same package versions, on every machine."


@cache
def software() -> dict[str, str]:
    """All that could make a worker's answer differ from this machine's."""
    code = hashlib.sha256()
    for folder, pattern in ((Path(__file__).parent, "*.py"), (TEMPLATES, "*.*"), (CONTENT, "*.*")):
        for path in sorted(folder.rglob(pattern)):
            if path.is_file() and "vendor" not in path.parts:
                code.update(path.read_bytes())
    needs = (need for need in metadata.requires("clinaudit") or () if not re.search("extra == .dev.", need))
    names = sorted({"dask", "distributed", *(re.split(r"[^\w.-]", need)[0] for need in needs)})
    versions = {name: found.version for name in names for found in islice(metadata.distributions(name=name), 1)}
    # Either may be installed under a longer name, such as xgboost-cpu.
    versions = {re.sub(r"^(xgboost|onnxruntime)-.*", r"\1", name): version for name, version in versions.items()}
    return {"Python": platform.python_version().rpartition(".")[0], "clinaudit": code.hexdigest()[:12], **versions}


def check_software(ours: dict[str, str], theirs: dict[str, str], who: str) -> None:
    # An optional package that only one side has cannot change an answer.
    differences = [f"{name} {theirs[name]}, not {own}" for name, own in ours.items() if theirs.get(name, own) != own]
    if differences:
        raise InputError(f"--scheduler: {who} has {'; '.join(differences)}. {SAME_SOFTWARE}")


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of a cluster that has workers, all with this machine's software."""
    try:
        import distributed
    except ImportError:
        raise InputError('--scheduler: it needs Dask. Install it with `pip install "dask[distributed]"`.') from None
    # Given no address, Dask would take one from its settings, or start a cluster of its own.
    if not address.strip():
        raise InputError("--scheduler: the address is empty. Give one such as tcp://HOST:8786, or leave it out.")
    try:
        # In a thread, because a notebook's own is already running a loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _greet(address)).result()
        with warnings.catch_warnings(action="ignore", category=distributed.versions.VersionMismatchWarning):
            client = distributed.Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        why = str(error).rstrip(".") or "timed out"
        raise InputError(
            f"--scheduler: no Dask scheduler answers at `{address}` ({why}). Check that it is "
            "running, and that the address is the one that `dask scheduler` printed."
        ) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=SECONDS_FOR_A_FIRST_WORKER)
        except TimeoutError:
            raise InputError(f"--scheduler: `{address}` has no workers. Start one: `dask worker {address}`.") from None
        try:
            found = client.run(software) | {address: client.run_on_scheduler(software)}
        except Exception as error:  # Dask passes a worker's complaint on as a plain one.
            raise InputError(f"--scheduler: a machine cannot run clinaudit ({error}). {SAME_SOFTWARE}") from None
        for who, theirs in sorted(found.items()):
            check_software(software(), theirs, f"`{who}`")
        yield client


async def _greet(address: str) -> None:
    """Tries the address first. Dask's client would wait for ever at a port that accepts it and then says nothing."""
    import distributed

    async with asyncio.timeout(SECONDS_TO_CONNECT):
        channel = await distributed.connect(address, **distributed.Security().get_connection_args("client"))
        await channel.close()


def map_on_cluster(work: Callable[[Any], Any], items: Iterable[Any], address: str, ahead: int) -> Iterator[Any]:
    """`work` of each item, in order, with `ahead` items in hand for each core. The cluster then forgets the data."""
    import cloudpickle
    from distributed import KilledWorker
    from distributed.comm import CommClosedError

    # What the cluster's dashboard and logs call the tasks.
    name = getattr(work, "func", work).__module__
    with connect(address) as client:

        def submit(task: Callable[..., Any], *arguments: Any) -> Any:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                return client.submit(task, *arguments, key=f"{name}-{uuid4()}")

        # Data that is scattered dies with its worker. Made by a task, it can be made again on another.
        shared = submit(_unpacked, software(), cloudpickle.dumps(work))
        # Packed, an item cannot be mistaken by Dask for a task or for the name of one.
        tasks = (submit(_run, software(), cloudpickle.dumps(item), shared) for item in items)
        try:
            waiting = deque(islice(tasks, ahead * max(sum(client.nthreads().values()), 1)))
            while waiting:
                result = _result(client, waiting.popleft())
                waiting.extend(islice(tasks, 1))
                yield result
        except KilledWorker:
            raise InputError(
                "--scheduler: the same piece of work ended several workers, which usually means too little memory. "
                "Raise their `--memory-limit`, or give each fewer threads."
            ) from None
        except (CancelledError, CommClosedError, ConnectionError):
            raise InputError(
                f"--scheduler: `{address}` lost its scheduler or all of its workers. Start them, and build again."
            ) from None


def _result(client: Any, task: Any) -> Any:
    """Waits for a task. Dask itself would wait for ever on a cluster with no workers left."""
    last_seen = time.monotonic()
    while not task.done():
        with suppress(TimeoutError):
            task.exception(timeout=1)
        if not task.done() and _has_workers(client):
            last_seen = time.monotonic()
        if time.monotonic() - last_seen > SECONDS_WITHOUT_WORKERS:
            raise ConnectionError
    try:
        return task.result()
    except OSError as error:
        # Unless the work itself failed, the scheduler was lost while the result was being fetched.
        raise error if task.status == "error" else ConnectionError from None


def _has_workers(client: Any) -> bool:
    with suppress(OSError):
        return client.status == "running" and bool(client.nthreads(callback_timeout=SECONDS_TO_CONNECT))
    return False


def _unpacked(ours: dict[str, str], packed: bytes) -> Any:
    check_software(ours, software(), "a worker that joined later")
    return pickle.loads(packed)


def _run(ours: dict[str, str], item: bytes, work: Callable[[Any], Any]) -> Any:
    from joblib import parallel_config

    check_software(ours, software(), "a worker that joined later")
    # One thread adds numbers up in the same order everywhere. The limit stays, since other tasks share the process.
    threadpool_limits(1, "blas")
    with parallel_config(backend="sequential"):
        return work(pickle.loads(item))
