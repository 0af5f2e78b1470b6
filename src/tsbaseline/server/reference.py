"""The OpenAPI description, and a page that shows it without scripts or anything fetched."""

from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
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


@router.get("/openapi.json")
def get_description(request: Request) -> Response:
    return JSONResponse(_description(request.app))


@router.get("/docs")
def get_page(request: Request) -> Response:
    templates = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    page = templates.get_template("reference.html.jinja").render(_description(request.app))
    return HTMLResponse(page, headers={"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"})
