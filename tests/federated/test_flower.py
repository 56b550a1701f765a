"""The commands, with a real SuperLink and three SuperNodes on loopback."""

import socket
import ssl
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPSConnection
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from generator.cli import app
from tests.federated.hospitals import tables, write_study

pytestmark = pytest.mark.skipif(not find_spec("flwr"), reason="needs Flower")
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


def status_of(address, path, method="POST", **headers):
    with closing(HTTPSConnection(address, context=ssl.create_default_context(cafile="coordinator.crt"))) as connection:
        connection.request(method, path, b"", {"Content-Type": "application/protobuf"} | headers)
        return connection.getresponse().status


@pytest.mark.filterwarnings("ignore:GitWildMatchPattern:DeprecationWarning")  # Flower's own use of pathspec
def test_only_the_coordinator_can_make_a_control_call(start):
    from generator.federated.flower import Address, federation
    from generator.federated.keys import known_hospitals
    from generator.federated.superlink import credential

    keys, address = known_hospitals([Path("east.pub"), Path("west.pub")]), Address.unused()
    with federation(keys, address, Path("coordinator.crt"), 10) as hospitals:
        own = credential(hospitals.link.secret)
        assert status_of(str(address), LIST_RUNS, Authorization=own) == 200
        assert status_of(str(address), LIST_RUNS) == 401
        for wrong in ("", "Bearer", own[:-1], credential(b"another run's")):
            assert status_of(str(address), LIST_RUNS, Authorization=wrong) == 401
        assert status_of(str(address), "/docs", "GET") == 401
        for path in ("/v1/fleet/pull-messages", "/v1/runtime/acquire-task", "/v1/runtime/get-nodes"):
            assert status_of(str(address), path) == 401


def test_with_a_supernode_killed_midway_there_is_no_model_and_everyone_is_told(start, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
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
