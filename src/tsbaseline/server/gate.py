"""Plain ASGI in front of every route. FastAPI alone would read a body, of any size, before it looks at the token."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tsbaseline.server.bodies import MB, Body, Budget
from tsbaseline.server.failures import response_for

OPEN_PATHS = frozenset({"/", "/healthz", "/docs", "/openapi.json"})
_LARGEST_ARGUMENTS = MB


class Gate:
    """Adds "caller" and "body" to the scope. Routes that take more than arguments use `bodies.read_body`."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self._budget = app, Budget()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        state, unread, answering = scope["app"].state, True, False
        body = scope["body"] = Body(scope, receive, state.service.settings.server, self._budget)

        async def bounded() -> Message:
            nonlocal unread
            # Once the answer has begun, the app only listens for the connection to close.
            if answering or not unread:
                return await receive()
            unread = False
            return {"type": "http.request", "body": await body.read(_LARGEST_ARGUMENTS)}

        async def sending(message: Message) -> None:
            nonlocal answering
            answering = True
            await send(message)

        try:
            if scope["path"] not in OPEN_PATHS and not scope["path"].startswith("/page/"):
                scope["caller"] = state.tokens.caller_of(scope["headers"])
            await self._app(scope, bounded, sending)
        except Exception as error:
            if answering:
                raise
            await response_for(error)(scope, receive, send)
        finally:
            body.release()
            # The scope and the body refer to each other.
            del scope["body"]
        return None
