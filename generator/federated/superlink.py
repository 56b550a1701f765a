"""Flower's SuperLink, run as a script. Flower puts its control routes on the hospitals' port, with no login."""

import hmac
import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from flwr.superlink import extensions
from flwr.superlink.cli import flower_superlink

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


def main() -> None:
    secret = Path(os.environ["FLWR_HOME"], "secret").read_bytes()
    extensions.configure_app = lambda app: app.add_middleware(CoordinatorOnly, secret)
    flower_superlink()


if __name__ == "__main__":
    main()
