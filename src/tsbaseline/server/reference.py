"""The OpenAPI description, and a page that shows it without scripts or anything fetched."""

import json
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse
from jinja2 import Environment, FileSystemLoader

from tsbaseline.server.failures import Failure
from tsbaseline.server.gate import OPEN_PATHS

router = APIRouter(include_in_schema=False)
_FAILURE = {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}}


def _description(app: FastAPI) -> dict[str, Any]:
    """FastAPI knows neither the gate's token nor the shape of errors."""
    description = app.openapi()
    components = description["components"]
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Failure"] = Failure.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    for path, operations in description["paths"].items():
        for operation in operations.values():
            operation["security"] = [] if path in OPEN_PATHS else [{"token": []}]
            operation["tags"] = operation.get("tags", ["Other"])[:1]
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "Refused or failed", "content": _FAILURE}
    return description


def _rendered(app: FastAPI) -> tuple[str, str]:
    """Made once, since anybody may ask for them."""
    if not hasattr(app.state, "reference"):
        templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
        description = _description(app)
        page = templates.get_template("reference.html.jinja").render(description)
        app.state.reference = json.dumps(description), page
    texts: tuple[str, str] = app.state.reference
    return texts


@router.get("/openapi.json")
def get_description(request: Request) -> Response:
    return Response(_rendered(request.app)[0], media_type="application/json")


@router.get("/docs")
def get_page(request: Request) -> Response:
    policy = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"}
    return HTMLResponse(_rendered(request.app)[1], headers=policy)
