"""A viser server that only this computer, and only its own page, can use."""

from http import HTTPStatus
from typing import Any
from unittest.mock import patch

import viser
import websockets.asyncio.server
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request

__all__ = ["LoopbackServer"]

_HOST = "127.0.0.1"


class LoopbackServer(viser.ViserServer):
    def __init__(self, port: int) -> None:
        # viser has no setting for origins, and a browser lets any site open a socket to loopback.
        with patch.object(websockets.asyncio.server, "serve", _serve_own_page):
            super().__init__(_HOST, port, label="pewam-edit", verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Refuse the public tunnel that any client could otherwise ask viser for."""


def _serve_own_page(*args: Any, process_request: Any, **options: Any) -> serve:
    def check(connection: ServerConnection, request: Request) -> Any:
        host = request.headers.get("Host", "")
        is_local = host.partition(":")[0] in (_HOST, "localhost")
        if is_local and request.headers.get("Origin") in (None, f"http://{host}"):
            return process_request(connection, request)
        return connection.respond(HTTPStatus.FORBIDDEN, "Open the address that pewam-edit printed.")

    return serve(*args, process_request=check, **options)
