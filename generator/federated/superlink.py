"""Flower's SuperLink, run as a script, with two checks that it lacks.

Flower puts its control routes on the hospitals' port, with no login. It also believes whatever sender a reply names.
"""

import hmac
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from flwr.proto.fleet_pb2 import PushMessagesRequest
from flwr.superlink import extensions
from flwr.superlink.cli import flower_superlink
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint

# Flower itself asks for a hospital's key on the first, and for the secret or a task's token on the second.
CHECKED_BY_FLOWER = ("/v1/fleet/", "/v1/runtime/")
Channel = Callable[..., Awaitable[Any]]


def credential(secret: bytes) -> str:
    """Returns the `Authorization` header of the process that started the SuperLink with this secret."""
    return f"Bearer {hmac.new(secret, b'control', 'sha256').hexdigest()}"


@dataclass(frozen=True)
class CoordinatorOnly:
    """This middleware refuses every other route to a caller without the credential, before reading what it sent."""

    app: Channel
    secret: bytes

    async def __call__(self, scope: dict[str, Any], receive: Channel, send: Channel) -> None:
        if scope["type"] == "lifespan" or self._admits(scope):
            await self.app(scope, receive, send)
        else:
            await send({"type": "http.response.start", "status": 401, "headers": [(b"www-authenticate", b"Bearer")]})
            await send({"type": "http.response.body"})

    def _admits(self, scope: dict[str, Any]) -> bool:
        given = dict(scope["headers"]).get(b"authorization", b"")
        is_coordinator = hmac.compare_digest(given, credential(self.secret).encode())
        return is_coordinator or scope["path"].startswith(CHECKED_BY_FLOWER)


async def own_replies_only(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Refuses a reply that names another sender than the node whose key Flower has just checked."""
    sent: Any = getattr(request.state, "protobuf_request", None)
    replies = sent.messages_list if isinstance(sent, PushMessagesRequest) else []
    if any(reply.metadata.src_node_id != sent.node.node_id for reply in replies):
        return Response(status_code=403)
    return await call_next(request)


def add_checks(app: FastAPI) -> None:
    app.add_middleware(CoordinatorOnly, Path(os.environ["FLWR_HOME"], "secret").read_bytes())
    # It comes last, after Flower has read the request.
    app.user_middleware.append(Middleware(BaseHTTPMiddleware, dispatch=own_replies_only))


def main() -> None:
    extensions.configure_app = add_checks
    flower_superlink()


if __name__ == "__main__":
    main()
