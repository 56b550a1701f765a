"""Carrying the messages on Flower's deployment runtime: a SuperLink, and a SuperNode at each hospital.

Both run in Flower's `process` isolation, and this process takes their tasks. So the code that a run brings is never
installed or run, on either side, and the SuperNode never opens the data.
"""

import logging
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

# Flower reads these as it is imported. Without them it calls its makers, or goes through a proxy.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
    FLWR_TRACING_ENABLED="0",
    no_proxy="*",
)

import httpx
import numpy as np
from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import ErrorCode, SubStatus
from flwr.common.serde import fab_to_proto, run_from_proto
from flwr.proto.control_pb2 import RegisterNodeRequest, StartRunRequest
from flwr.proto.runtime_pb2 import AcquireTaskRequest, PullTaskInputRequest
from flwr.serverapp import Grid
from flwr.supercore.constant import TaskType
from flwr.supercore.control import ControlHttpClient
from flwr.supercore.fab import Fab
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufCall, ProtobufRequestContext
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.grid import HttpGrid
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output
from pydantic import ValidationError

from generator.errors import InputError
from generator.federated import masking, superlink
from generator.federated.hospital import Hospital, Stopped
from generator.federated.keys import LOOPBACK, check_certificate
from generator.federated.messages import Refusal, SharedModel
from generator.problems import printable, quote, quote_some
from generator.progress import Progress

logging.getLogger("flwr").setLevel(logging.CRITICAL)

PAUSE = 0.1
SECONDS_TO_START = 60
SECONDS_TO_DELIVER = 3
# A run must bring an app. This one is empty.
APP = b"""[project]
name = "clinaudit"
version = "1.0.0"
[tool.flwr.app]
publisher = "clinaudit"
components = { serverapp = "unused:app", clientapp = "unused:app" }
"""


@dataclass(frozen=True)
class Address:
    host: str
    port: int

    @classmethod
    def of(cls, text: str) -> "Address":
        host, _, port = text.rpartition(":")
        if not host or "/" in host or not (port.isdecimal() and 0 < int(port) < 2**16):
            raise InputError(f"`{printable(text)}` should be HOST:PORT, such as {LOOPBACK}:9092.")
        return cls(host.strip("[]"), int(port))

    @classmethod
    def unused(cls) -> "Address":
        with socket.create_server((LOOPBACK, 0)) as server:
            return cls(*server.getsockname())

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Service:
    """A running SuperLink or SuperNode. Only whoever knows its `secret` can take a task from it, or control it."""

    name: str
    process: subprocess.Popen[bytes]
    address: Address
    certificate: bytes | None
    secret: bytes
    log: Path

    def check(self) -> None:
        if self.process.poll() is not None:
            raise self.failure("ended")

    def failure(self, what: str) -> InputError:
        lines = self.log.read_text("utf-8", "replace").strip().splitlines()[-6:]
        return InputError("\n  ".join([f"Flower's {self.name} {what}. Its last words:", *map(printable, lines)]))

    def deliver(self) -> None:
        """Gives it time to pass on the last message."""
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(SECONDS_TO_DELIVER)

    def client(self, interceptor: SuperExecAuthHttpInterceptor | RuntimeTokenHttpInterceptor) -> RuntimeHttpClient:
        is_plain = self.certificate is None
        return RuntimeHttpClient.from_server_address(str(self.address), is_plain, self.certificate, [interceptor])

    def intercept(self, context: ProtobufRequestContext, call_next: ProtobufCall) -> httpx.Response:
        """Adds the credential to a control call."""
        context.request.headers["Authorization"] = superlink.credential(self.secret)
        return call_next(context)

    def next_task(self, kind: TaskType, seconds: float) -> str | None:
        """Returns the token of the next task, if one comes in time."""
        methods = frozenset({"/flwr.proto.Runtime/AcquireTask"})
        signer = SuperExecAuthHttpInterceptor(master_secret=self.secret, protected_methods=methods)
        with closing(self.client(signer)) as client:
            for _ in _ticks(seconds):
                self.check()
                with suppress(httpx.TransportError):
                    if token := client.AcquireTask(AcquireTaskRequest(supported_task_types=[kind])).token:
                        return str(token)
        return None

    @contextmanager
    def working_on(self, token: str) -> Iterator[RuntimeHttpClient]:
        with closing(self.client(RuntimeTokenHttpInterceptor(token))) as client:
            heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(client))
            heartbeat.start()
            try:
                yield client
            except httpx.HTTPError:
                raise self.failure("stopped answering") from None
            finally:
                if heartbeat.is_running:
                    heartbeat.stop()


@dataclass(frozen=True)
class Federation:
    """The hospitals that the coordinator registered, by Flower's number for each. No other node is ever asked."""

    link: Service
    grid: HttpGrid
    hospitals: dict[int, str]
    wait: float
    timeout: float
    joined: set[int] = field(default_factory=set)

    def exchange(self, text: str) -> dict[str, str]:
        """Returns every hospital's answer, or raises."""
        replies = self.send_and_receive([Message(_record_of(text), node, "train") for node in self.hospitals])
        return {self.hospitals[reply.metadata.src_node_id]: _text_of(reply) for reply in replies}

    def total(self, text: str) -> np.ndarray:
        """Returns the total of every hospital's sums, or raises."""
        return masking.masked_total(cast(Grid, self), self.hospitals, text)

    def send_and_receive(self, messages: Iterable[Message], timeout: None = None) -> list[Message]:
        """Asks each hospital as soon as it has joined, so that its refusal does not wait for the others."""
        unsent, replies = {message.metadata.dst_node_id: message for message in messages}, list[Message]()
        waiting: dict[int, tuple[str, float]] = {}
        deadline = time.monotonic() + self.wait
        while unsent or waiting:
            self.link.check()
            if unsent.keys() - self.joined:
                self.joined.update(self.grid.get_node_ids())
            for node in self.joined & unsent.keys():
                waiting[node] = self._send(unsent.pop(node)), time.monotonic() + self.timeout
            time.sleep(PAUSE)
            for node, (sent, _) in list(waiting.items()):
                if reply := self._reply(node, sent):
                    replies.append(reply)
                    del waiting[node]
            if silent := [node for node, (_, due) in waiting.items() if time.monotonic() > due]:
                raise InputError(f"{self._names(silent)} did not answer within {self.timeout:g} seconds.")
            if unsent and time.monotonic() > deadline:
                raise InputError(f"{self._names(unsent)} did not join within {self.wait:g} seconds.")
        return replies

    def announce(self, text: str) -> None:
        """Tells whoever still listens."""
        with suppress(httpx.HTTPError):
            if self.link.process.poll() is None and (nodes := list(self.grid.get_node_ids())):
                self.grid.push_messages([Message(_record_of(text), node, "train") for node in nodes])
                self.link.deliver()

    def _send(self, message: Message) -> str:
        if not (sent := next(iter(self.grid.push_messages([message])), None)):
            raise InputError(f"{self._names([message.metadata.dst_node_id])} cannot be reached.")
        return sent

    def _reply(self, node: int, sent: str) -> Message | None:
        """Only the node's own key can file a reply under `sent`. The sender inside the reply is merely its claim."""
        reply, name = next(iter(self.grid.pull_messages([sent])), None), quote(self.hospitals[node])
        if reply and reply.has_error():
            try:
                raise InputError(f"{name} refused: {Refusal.model_validate_json(reply.error.reason or '').reason}.")
            except ValidationError:
                raise InputError(f"{name} left before it answered.") from None
        if reply and (reply.metadata.src_node_id, reply.metadata.reply_to_message_id) != (node, sent):
            raise InputError(f"{name} sent an answer in another's name.")
        return reply

    def _names(self, nodes: Iterable[int]) -> str:
        names = sorted(self.hospitals[node] for node in nodes)
        return quote_some(names, len(names))


@contextmanager
def federation(
    keys: Mapping[str, bytes], listen: Address, certificate: Path, wait: float, timeout: float
) -> Iterator[Federation]:
    """Starts a SuperLink that admits these keys, over TLS, and a run on it."""
    check_certificate(certificate)
    private_key = certificate.with_suffix(".key")
    private_key.stat()
    options = ["--enable-supernode-auth", "--disable-runtime-dependency-installation", "--ssl-keyfile", private_key]
    options += ["--ssl-certfile", certificate, "--ssl-ca-certfile", certificate]
    with ExitStack() as stack:
        link = stack.enter_context(_service("SuperLink", listen, options, certificate.read_bytes()))
        control = ControlHttpClient.from_server_address(str(link.address), False, link.certificate, [link])
        stack.callback(control.close)
        hospitals = {_register(link, control, key): name for name, key in keys.items()}
        app = build_fab_from_files({"pyproject.toml": APP})[0]
        control.StartRun(StartRunRequest(fab=fab_to_proto(Fab(sha256(app).hexdigest(), app, {}))))
        if not (token := link.next_task(TaskType.SERVER_APP, SECONDS_TO_START)):
            raise link.failure("did not start the run")
        task = stack.enter_context(link.working_on(token)).PullTaskInput(PullTaskInputRequest())
        TaskIdentity.task_id, TaskIdentity.run_id = task.task_id, task.run.run_id
        TaskIdentity.node_id = task.context.node_id
        grid = stack.enter_context(closing(HttpGrid(str(link.address), False, link.certificate, token=token)))
        # It would otherwise wait for ever for a SuperLink that has died.
        grid._retry_invoker.max_tries = 3
        grid.set_run(run_from_proto(task.run))
        yield Federation(link, grid, hospitals, wait, timeout)


def take_part(
    hospital: Hospital, coordinator: Address, certificate: Path, key: Path, wait: float, progress: Progress
) -> SharedModel:
    """Starts a SuperNode, and answers its messages until the shared model arrives."""
    check_certificate(certificate)
    key.stat()
    options = ["--superlink", str(coordinator), "--root-certificates", certificate, "--auth-supernode-private-key", key]
    progress(f"Waiting for the coordinator at {coordinator}")
    with ExitStack() as stack:
        for is_last_try in (False, True):
            node = stack.enter_context(_service("SuperNode", Address.unused(), options, None))
            try:
                token = node.next_task(TaskType.CLIENT_APP, wait)
                break
            except InputError:
                # It is turned away if it calls in the moment before the coordinator registers its key.
                if is_last_try:
                    raise node.failure("was not let in. Check --key, --certificate and the host's name") from None
        progress("Training")
        keys = masking.empty_context()
        while token:
            try:
                with node.working_on(token) as client:
                    _answer(hospital, client, keys)
            except Stopped:
                raise
            except Exception:
                node.deliver()
                raise
            if hospital.result:
                node.deliver()
                return hospital.result
            token = node.next_task(TaskType.CLIENT_APP, wait)
        raise node.failure(f"heard nothing from the coordinator for {wait:g} seconds")


def _answer(hospital: Hospital, client: RuntimeHttpClient, keys: Context) -> None:
    message, context, _, _ = pull_task_input(client)

    def send(reply: Message) -> None:
        push_message(client, reply, context)
        push_task_output(client, context, SubStatus.COMPLETED, "")

    try:
        if masking.is_masking(message):
            reply = masking.masked_reply(message, keys, hospital.sums)
        else:
            reply = Message(_record_of(hospital.answer(_text_of(message))), reply_to=message)
    except Stopped:
        raise
    except Exception as error:
        send(Message(Error(ErrorCode.CLIENT_APP_RAISED_EXCEPTION, hospital.refuse(error)), reply_to=message))
        raise
    send(reply)


def _register(link: Service, control: ControlHttpClient, key: bytes) -> int:
    reason = ""
    for _ in _ticks(SECONDS_TO_START):
        link.check()
        try:
            return int(control.RegisterNode(RegisterNodeRequest(public_key=key)).node_id)
        except httpx.HTTPError as error:
            reason = str(error)
            if "CERTIFICATE" in reason or not isinstance(error, httpx.TransportError):
                break
    raise link.failure(f"cannot be used at {link.address} ({reason})")


@contextmanager
def _service(name: str, address: Address, options: Sequence[object], certificate: bytes | None) -> Iterator[Service]:
    with TemporaryDirectory() as folder:
        secret, secret_file, log = secrets.token_bytes(32), Path(folder, "secret"), Path(folder, "log")
        secret_file.write_bytes(secret)
        # It ends with this process, even if that is killed.
        start = f"from flwr.supercore.app_utils import start_parent_process_monitor as watch; watch({os.getpid()}); "
        script = Path(__file__).with_name(f"{name.lower()}.py")
        start += f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"
        command = [sys.executable, "-P", "-c", start, "--host", address.host, "--port", str(address.port), *options]
        command += ["--isolation", "process", "--superexec-auth-secret-file", secret_file]
        with log.open("wb") as output:
            process = subprocess.Popen(
                list(map(str, command)), env=os.environ | {"FLWR_HOME": folder}, stdout=output, stderr=output
            )
        try:
            host = LOOPBACK if address.host in ("0.0.0.0", "::") else address.host
            yield Service(name, process, Address(host, address.port), certificate, secret, log)
        finally:
            process.kill()
            process.wait()


def _ticks(seconds: float) -> Iterator[None]:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(PAUSE)


def _record_of(text: str) -> RecordDict:
    return RecordDict({"clinaudit": ConfigRecord({"json": text})})


def _text_of(message: Message) -> str:
    return str(message.content.config_records.get("clinaudit", ConfigRecord()).get("json", ""))
