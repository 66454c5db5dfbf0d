"""Serve a profile's page on this machine, and answer its requests."""

from __future__ import annotations

import ipaddress
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import numpy as np

from .._utils import require
from ..results import Profile, catalogue_of, evidence_of, find
from ._live import MAX_IMAGE_BYTES, Live
from ._packs import Packs
from ._page import render

if TYPE_CHECKING:
    from fastapi import FastAPI, Request, Response

LOOPBACK = ("localhost", "127.0.0.1", "::1")
EVERYWHERE = ("0.0.0.0", "::", "")
MAX_REQUEST_BYTES = MAX_IMAGE_BYTES * 4 // 3 + 10_000  # an image in base 64, and the rest
_HEADERS = {
    "Cache-Control": "no-store",  # the next profile may be served at the same address
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


@dataclass
class Question:
    text: str | None = None
    image: str | None = None
    neuron: str | None = None
    position: int = -1
    target: int | None = None
    removed: list[str] = field(default_factory=list)
    steered: list[str] = field(default_factory=list)
    strength: float = 1.0


@dataclass
class Search:
    words: str | None = None
    where: dict[str, str] = field(default_factory=dict)
    like: str | None = None


def refusal(request: Request, host: str) -> tuple[int, str] | None:
    """Other sites that are open in the visitor's browser can send requests here too."""
    authority, origin = request.headers.get("host", ""), request.headers.get("origin")
    try:
        asked = urlsplit(f"//{authority}").hostname
    except ValueError:
        asked = None
    if asked not in (*LOOPBACK, host.lower()) and not (host in EVERYWHERE and _is_ours(asked)):
        return 403, "This server answers only at the address that it printed."
    if origin is not None and origin not in (f"http://{authority}", f"https://{authority}"):
        return 403, "This server answers only its own page."
    if request.method == "POST":
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or "transfer-encoding" in request.headers:
            return 411, "A request must state its length."
        if int(length) > MAX_REQUEST_BYTES:
            return 413, f"That is too large. An image may have {MAX_IMAGE_BYTES // 10**6} MB."
    return None


def _is_ours(asked: str | None) -> bool:
    """Another site can point a name of its own here, but not this machine's name or an address."""
    with suppress(ValueError):
        return bool(ipaddress.ip_address(asked or ""))
    name = socket.gethostname().lower()
    return (
        asked in (name, name.partition(".")[0], f"{name}.local")
        or asked == socket.getfqdn().lower()
    )


def create_app(
    profile: Profile, *, host: str = LOOPBACK[1], model: str | None = None, **options: object
) -> FastAPI:
    fastapi = require("fastapi", "serve")
    evidence, live = evidence_of(profile), Live(profile, model, options)
    packs = Packs(evidence, np.arange(len(evidence.neurons)))
    names, cached = set(packs.names()), lru_cache(maxsize=1024)(packs.get)
    html = render(packs, "served", no_model=live.obstacle()).encode(errors="replace")
    for name in ("neurons", "places", "examples-0"):  # so that the first visit is quick too
        cached(name)
    if evidence.concepts is not None:
        catalogue_of(profile)
    app = fastapi.FastAPI(openapi_url=None)

    @app.middleware("http")
    async def guard(
        request: Request, proceed: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if refused := refusal(request, host):
            return fastapi.responses.JSONResponse({"detail": refused[1]}, refused[0])
        response = await proceed(request)
        response.headers.update(_HEADERS)
        return response

    @app.get("/", response_model=None)
    def page() -> object:
        return fastapi.responses.HTMLResponse(html)

    @app.get("/packs/{name}", response_model=None)
    def one_pack(name: str) -> object:
        if name not in names:
            raise fastapi.HTTPException(404, "There is no such pack.")
        return fastapi.Response(cached(name), media_type="application/octet-stream")

    def answered(question: Question, answer: Callable[[object], object]) -> object:
        if obstacle := live.obstacle():
            raise fastapi.HTTPException(400, obstacle)
        try:
            return answer(live.item(question.text, question.image))
        except (ValueError, ImportError) as error:
            message = str(error)
            if message.startswith("Could not load"):
                message += " To say where it is, start the server with --model or --tokenizer."
            raise fastapi.HTTPException(400, message) from error

    @app.post("/read", response_model=None)
    def read(question: Question) -> object:
        return answered(question, lambda item: live.read(item, question.neuron))

    @app.post("/predict", response_model=None)
    def predict(question: Question) -> object:
        asked = question.position, question.removed, question.steered, question.strength
        return answered(question, lambda item: live.predict(item, *asked))

    @app.post("/explain", response_model=None)
    def explain(question: Question) -> object:
        return answered(
            question, lambda item: live.explain(item, question.position, question.target)
        )

    @app.post("/find", response_model=None)
    def search(asked: Search) -> object:
        try:
            catalogue = catalogue_of(profile)
            found = find(evidence, catalogue, asked.words, asked.where, asked.like)
        except ValueError as error:
            raise fastapi.HTTPException(400, str(error)) from error
        return fastapi.Response(
            packs.found(catalogue, found), media_type="application/octet-stream"
        )

    return app


def serve(profile: Profile, *, host: str, port: int, **options: object) -> None:
    """Serve until interrupted. Port 0 takes any that is free."""
    uvicorn = require("uvicorn", "serve")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise OSError(f"Cannot listen on {host}, port {port}: {error}. Try --port 0.") from error
    with listener:
        app = create_app(profile, host=host, **options)  # type: ignore[arg-type]
        name = f"[{host}]" if ":" in host else host
        print(f"Serving at http://{name}:{listener.getsockname()[1]}/ (Ctrl+C stops)", flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
