"""The routes, behind the gate."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI

from tsbaseline import __version__
from tsbaseline.server import rows, verbs
from tsbaseline.server.auth import Tokens
from tsbaseline.server.failures import answer_failures
from tsbaseline.server.gate import Gate
from tsbaseline.service import Service
from tsbaseline.service.intake import Intake


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    app.state.intake = Intake(app.state.service)
    app.state.intake.start()
    try:
        yield
    finally:
        await asyncio.to_thread(app.state.intake.stop)


def make_app(service: Service, local_token: str) -> FastAPI:
    app = FastAPI(
        title="tsbaseline",
        version=__version__,
        lifespan=_lifespan,
        docs_url=None,
        redoc_url=None,
        openapi_url=None,
        redirect_slashes=False,
    )
    app.state.service = service
    app.state.tokens = Tokens(lambda: service.settings, local_token)
    app.add_middleware(Gate)
    answer_failures(app)
    # Routes are tried in order, and rows come most often.
    for module in (rows, verbs):
        app.include_router(module.router)
    return app
