"""The commands, with a real SuperLink and three SuperNodes on loopback."""

import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPSConnection
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from generator.cli import app
from generator.errors import InputError
from tests.federated.hospitals import tables, write_study

pytestmark = [
    pytest.mark.skipif(not find_spec("flwr"), reason="needs Flower"),
    pytest.mark.filterwarnings("ignore:GitWildMatchPattern:DeprecationWarning"),  # Flower's own use of pathspec
]
NAMES = ("east", "north", "west")
LIST_RUNS = "/v1/control/list-runs"


def run(*arguments):
    result = CliRunner().invoke(app, ["federate", *arguments])
    return result.exit_code, result.output


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Makes the keys, and gives a function that starts a command. Whatever it started is ended afterwards."""
    monkeypatch.chdir(tmp_path)
    for name in (*NAMES, "stranger"):
        assert run("key", name)[0] == 0
    assert run("certificate", "localhost")[0] == 0
    started = []

    def start(*arguments):
        command = [sys.executable, "-m", "generator", "federate", *arguments, "--model", "readmission"]
        started.append(psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            if process.poll() is None:
                process.kill()


def ending(process):
    return " ".join(process.communicate(timeout=120)[0].split()), process.returncode


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


def status_of(address, path, method="POST", **headers):
    with closing(HTTPSConnection(address, context=ssl.create_default_context(cafile="coordinator.crt"))) as connection:
        connection.request(method, path, b"", {"Content-Type": "application/protobuf"} | headers)
        return connection.getresponse().status


@pytest.fixture
def hospitals(start):
    """A SuperLink that admits east and west."""
    from generator.federated.flower import Address, federation
    from generator.federated.keys import known_hospitals

    keys = known_hospitals([Path("east.pub"), Path("west.pub")])
    with federation(keys, Address.unused(), Path("coordinator.crt"), 20, 20) as hospitals:
        yield hospitals


@contextmanager
def node(hospitals, name):
    """Connects with a hospital's key. It gives functions that take a request, and that file a reply's contents."""
    from cryptography.hazmat.primitives.serialization import load_ssh_private_key
    from flwr.supercore.inflatable.inflatable_object import get_all_nested_objects, get_object_tree
    from flwr.supernode.fleet_http_connection import http_request_response

    key = load_ssh_private_key(Path(f"{name}.key").read_bytes(), None)
    address, keys = str(hospitals.link.address), (key, key.public_key())
    with http_request_response(address, False, hospitals.link.certificate, keys, 0) as (
        _,
        receive,
        send,
        _,
        _,
        _,
        push,
        _,
    ):

        def take():
            deadline = time.monotonic() + 20
            while not (received := receive()):
                assert time.monotonic() < deadline
                time.sleep(0.05)
            return received[0]

        def file(envelope, contents):
            envelope.metadata.__dict__["_message_id"] = contents.object_id
            objects, (wanted, session) = get_all_nested_objects(contents), send(envelope, get_object_tree(contents), 0)
            for object_id in wanted:
                push(envelope.metadata.run_id, session, object_id, objects[object_id].deflate())

        yield take, file


def reply_to(request, text):
    from flwr.app import ConfigRecord, Message, RecordDict

    return Message(RecordDict({"clinaudit": ConfigRecord({"json": text})}), reply_to=request)


def test_one_hospital_cannot_answer_for_another(hospitals):
    with ThreadPoolExecutor() as pool, node(hospitals, "east") as east, node(hospitals, "west") as west:
        (east_takes, east_files), (west_takes, west_files) = east, west
        answers = pool.submit(hospitals.exchange, "first")
        own, other = reply_to(east_takes(), "from east"), west_takes()
        forged = reply_to(other, "forged")
        with pytest.raises(Exception, match="403 Forbidden"):
            east_files(forged, forged)
        east_files(own, own)
        west_files(*[reply_to(other, "from west")] * 2)
        assert answers.result() == {"east": "from east", "west": "from west"}

        answers = pool.submit(hospitals.exchange, "second")
        east_files(reply_to(east_takes(), ""), reply_to(west_takes(), "forged, inside east's own envelope"))
        with pytest.raises(InputError, match="`east` sent an answer in another's name"):
            answers.result()


def test_a_refusal_ends_the_run_at_once_even_before_the_others_join(start, tmp_path):
    address, own = free_address(), tables(3000)[0]
    coordinator = start("coordinate", "east.pub", "west.pub", "--listen", address)
    study = write_study(tmp_path / "east", own.assign(town=own.diagnosis), features=["age", "town"])
    east = start("join", str(study), "--coordinator", address, "--key", "east.key")
    said, status = ending(coordinator)
    assert ("`east` refused: the input `town` looks like a code" in said, status) == (True, 2), said
    said, status = ending(east)
    assert ("give a measurement its `unit`" in said, status) == (True, 2), said


def test_only_the_coordinator_can_make_a_control_call(hospitals):
    from generator.federated.superlink import credential

    address = hospitals.link.address
    own = credential(hospitals.link.secret)
    assert status_of(str(address), LIST_RUNS, Authorization=own) == 200
    assert status_of(str(address), LIST_RUNS) == 401
    for wrong in ("", "Bearer", own[:-1], credential(b"another run's")):
        assert status_of(str(address), LIST_RUNS, Authorization=wrong) == 401
    assert status_of(str(address), "/docs", "GET") == 401
    for path in ("/v1/fleet/pull-messages", "/v1/runtime/acquire-task", "/v1/runtime/get-nodes"):
        assert status_of(str(address), path) == 401


def test_with_a_supernode_killed_midway_there_is_no_model_and_everyone_is_told(start, tmp_path):
    address = free_address()
    coordinator = start("coordinate", *(f"{name}.pub" for name in NAMES), "--listen", address, "--timeout", "12")
    hospitals, owns = {}, tables()
    for name, own in zip((*NAMES, "stranger"), (*owns, owns[0]), strict=True):
        study = write_study(tmp_path / name, own, train="xgboost")
        options = ("--coordinator", address, "--key", f"{name}.key", "--out", f"{name}/shared.skops")
        hospitals[name] = start("join", str(study), *options)
    log, deadline = tmp_path / "north/shared-sent.md", time.monotonic() + 180
    while not (log.exists() and '"trees"' in log.read_text()):
        assert time.monotonic() < deadline
        assert coordinator.poll() is None, ending(coordinator)
        time.sleep(0.1)

    assert status_of(address, LIST_RUNS) == 401
    running = [coordinator, *(hospitals[name] for name in NAMES)]
    services = [child for process in running for child in process.children(recursive=True)]
    sockets = [one for process in (*running, *services) for one in process.net_connections()]
    assert {end.ip for one in sockets for end in (one.laddr, one.raddr) if end} == {"127.0.0.1"}
    assert len(services) == 4, "No app, and no installer, is ever started."
    for service in services:
        assert service.environ().items() >= {"FLWR_TELEMETRY_ENABLED": "0", "FLWR_DISABLE_UPDATE_CHECK": "1"}.items()
    [supernode] = hospitals["north"].children()
    supernode.kill()

    for process in (coordinator, hospitals["east"], hospitals["west"]):
        said, status = ending(process)
        assert ("`north` did not answer within 12 seconds" in said, status) == (True, 2), said
    assert "Flower's SuperNode" in ending(hospitals["north"])[0]
    assert "was not let in" in ending(hospitals["stranger"])[0]
    assert "##" not in (tmp_path / "stranger/shared-sent.md").read_text()
    assert list(tmp_path.rglob("*.skops")) == []
    assert not any(service.is_running() for service in services)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("key east", "exists already"),
        ("certificate host:1", "not a host's name"),
        ("coordinate east.pub --model m", "two or more hospitals"),
        ("coordinate east.pub west.pub east.pub --model m", "each once"),
        ("coordinate east.pub west.key --model m", "not a hospital's public key"),
        ("coordinate east.pub west.pub --model m --listen 9092", "should be HOST:PORT"),
        ("coordinate east.pub west.pub --model m --certificate east.pub", "not a certificate"),
        ("coordinate east.pub west.pub --model m --out model.pkl", "should end in .skops"),
        ("demo --out .", "is not empty"),
    ],
)
def test_bad_input_gets_a_clear_error(start, arguments, message):
    status, said = run(*arguments.split())
    assert (status, message in said) == (2, True), said
    assert Path("east.key").stat().st_mode & 0o077 == 0
