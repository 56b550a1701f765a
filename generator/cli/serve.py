"""`clinaudit serve`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from generator.cli.terminal import console, plain_errors


def serve(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A built site.")] = Path("site"),
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free port.")] = 8000,
) -> None:
    """Preview a site on 127.0.0.1."""
    from generator.publish.preview import LOOPBACK, preview_server

    with plain_errors(), preview_server(folder, port) as server, suppress(KeyboardInterrupt):
        console.print(f"Serving {folder} at http://{LOOPBACK}:{server.server_port}/ (Ctrl+C stops)", soft_wrap=True)
        server.serve_forever()
