"""`plait serve`."""

import socket
from collections.abc import Callable
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.routing import APIRoute
from pydantic import ValidationError

from plait.console import say
from plait.data.write import json_bytes
from plait.deploy.api import answer_type, request_type
from plait.deploy.batching import Batcher
from plait.errors import PlaitError
from plait.model.arrival import UNNAMED
from plait.model.model import Model


def application(batcher: Batcher, most_bytes: int, most_waiting: int) -> FastAPI:
    model = batcher.model
    app = FastAPI(title="Plait", summary=repr(model), redoc_url=None)
    app.add_middleware(BodyLimit, most=most_bytes)
    request: Any = request_type(model.blueprint)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        return {"status": "ok", "tasks": model.tasks}

    class Direct(APIRoute):
        """Pydantic reads the body's bytes in under half the time that FastAPI takes by way of Python's."""

        def get_route_handler(self) -> Any:
            async def handle(received: Request) -> Response:
                return await predict(request.model_validate_json(await received.body()))

            return handle

    app.router.route_class = Direct

    @app.post("/predict", response_model=answer_type(model.blueprint))
    async def predict(asked: request) -> Response:
        """A prediction for each row, in order. By default, of every task that the rows can feed."""
        if batcher.waiting and batcher.waiting + len(asked.rows) > most_waiting:
            raise HTTPException(
                503, f"More than {most_waiting:,} rows would be waiting. Try again.", {"Retry-After": "1"}
            )
        rows = [cells(row) for row in asked.rows]
        for number, row in enumerate(rows, 1):
            if row.keys() != rows[0].keys():
                raise PlaitError(f"Row {number} has other keys than row 1. Write null for a missing value.")
        return _json({"predictions": await batcher.predict(rows, asked.tasks, asked.probabilities)})

    @app.exception_handler(PlaitError)
    async def refuse(_: Request, error: PlaitError) -> Response:
        return _json({"detail": str(error)}, 422)

    @app.exception_handler(ValidationError)
    async def explain(_: Request, error: ValidationError) -> Response:
        """Without the input, which may be large or ill-formed."""
        causes = [f"{'.'.join(map(str, own['loc'])) or 'body'}: {own['msg']}" for own in error.errors()[:5]]
        return _json({"detail": "; ".join(causes)[:2000]}, 422)

    return app


def serve(load: Callable[[], Model], host: str, port: int, most_bytes: int, most_waiting: int) -> None:
    """Until SIGINT or SIGTERM, after which it answers the requests that it has."""
    batcher = Batcher(load)
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise PlaitError(
            f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    say(f"Serving {', '.join(batcher.model.tasks)} at {address}/predict. Docs: {address}/docs")
    config = uvicorn.Config(
        application(batcher, most_bytes, most_waiting), log_level="warning", access_log=False
    )
    uvicorn.Server(config).run([listener])


class BodyLimit:
    """Counts the bytes as they come, since a request need not state its length."""

    def __init__(self, app: Any, most: int) -> None:
        self.app, self.most = app, most

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        size = 0

        async def counted() -> Any:
            nonlocal size
            size += len((message := await receive()).get("body", b""))
            if size > self.most:
                raise HTTPException(413, f"The body has more than {self.most:,} bytes. Send fewer rows.")
            return message

        await self.app(scope, counted, send)


def cells(row: str | dict[str, Any]) -> dict[str, Any]:
    """A bare string is named as a text, so that it is never taken for a path."""
    return {UNNAMED: row} if isinstance(row, str) else row


def _json(content: Any, status: int = 200) -> Response:
    return Response(json_bytes(content), status, media_type="application/json")
