"""A local server for looking at a built site."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from generator.errors import InputError

LOOPBACK = "127.0.0.1"


class PreviewHandler(SimpleHTTPRequestHandler):
    # Windows takes these from its registry, where other programs change them.
    extensions_map = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}  # noqa: RUF012

    def send_head(self) -> Any:
        # A web page can point its own host name at 127.0.0.1, and would then be able to read patient pages.
        if self.headers.get("Host", "").rsplit(":", 1)[0] not in (LOOPBACK, "localhost"):
            return super().send_error(403)
        return super().send_head()

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        page = Path(self.directory, "404.html")
        if code == 404 and page.exists():
            self.error_message_format = page.read_text("utf-8").replace("%", "%%")
        super().send_error(code, message, explain)

    def log_message(self, format: str, *args: Any) -> None:
        """Requests name patients, so they are not logged."""


def preview_server(folder: Path, port: int) -> ThreadingHTTPServer:
    if not (folder / "index.html").exists():
        raise InputError(f"{folder} holds no site. Run `clinaudit build` first.")
    try:
        return ThreadingHTTPServer((LOOPBACK, port), partial(PreviewHandler, directory=str(folder)))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from None
