"""Serve a profile's page on this machine, to whoever has the address that is printed."""

import secrets
import socket

from .._utils import require
from ..results import Profile

# The secret has this many random bytes, as Jupyter's has, which is far too many to guess.
SECRET_BYTES = 24


def serve(
    profile: Profile, *, host: str, port: int, model: str | None = None, **options: object
) -> None:
    """Print an address with a new secret in it, and serve the profile there until interrupted.

    ``host`` and ``port`` are where to listen, and port 0 takes any that is free. ``model`` says
    where the profile's model is, if it has moved, and ``options`` go to the extractor that runs it.
    """
    uvicorn = require("uvicorn", "serve")
    require("fastapi", "serve")
    from ._app import create_app  # late, because it needs that extra

    secret = secrets.token_hex(SECRET_BYTES)
    with _listen(host, port) as listener:
        app = create_app(profile, secret=secret, host=host, model=model, options=options)
        address = _address(host, port=listener.getsockname()[1], secret=secret)
        print(f"Serving at {address} (Ctrl+C stops)", flush=True)
        # A log of the requests would repeat the secret in every line.
        config = uvicorn.Config(app, log_level="warning", access_log=False)
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Return a socket that listens on a host's port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(f"Cannot listen on {host}, port {port}: {error}. Try --port 0.") from error


def _address(host: str, *, port: int, secret: str) -> str:
    """Return the URL that opens the page of a server."""
    if ":" in host:
        host = f"[{host}]"  # a URL has brackets around an IPv6 address
    return f"http://{host}:{port}/?token={secret}"
