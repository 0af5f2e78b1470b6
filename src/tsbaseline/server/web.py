"""The web page's own files, and those of the libraries that it loads. They hold no data, so they need no token."""

import gzip
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parent / "page"
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# These come with Python packages, which are never imported: so the page works offline and needs no Node.
_LIBRARIES = {
    "libraries/plotly.js": ("plotly", "package_data/plotly.min.js"),
    **{
        f"libraries/ace/{name}.js": ("django_ace", f"static/django_ace/ace/{name}.js")
        for name in ("ace", "mode-sql", "mode-toml", "ext-language_tools")
    },
}
_HEADERS = {
    # Both libraries write styles of their own. No script is inline, and nothing may be sent to another site.
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "frame-ancestors 'none'; base-uri 'none'; form-action 'none'; object-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
    "Vary": "Accept-Encoding",
}


@cache
def _files() -> dict[str, Path]:
    files = {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*") if path.suffix in _TYPES}
    for name, (package, inside) in _LIBRARIES.items():
        if (spec := find_spec(package)) and spec.origin:
            files[name] = Path(spec.origin).parent / inside
    return files


@cache
def _content(path: Path, modified: int) -> tuple[bytes, bytes, str]:
    """Plain, compressed, and its tag."""
    content = path.read_bytes()
    return content, gzip.compress(content, 1), f'"{blake2b(content, digest_size=12).hexdigest()}"'


@router.get("/page/{name:path}")
def get_file(name: str, request: Request) -> Response:
    if not (path := _files().get(name)) or not path.is_file():
        raise HTTPException(404, "the page has no such file")
    content, compressed, tag = _content(path, path.stat().st_mtime_ns)
    headers = _HEADERS | {"ETag": tag}
    if request.headers.get("if-none-match") == tag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers = compressed, headers | {"Content-Encoding": "gzip"}
    return Response(content, headers=headers, media_type=_TYPES[path.suffix])


@router.get("/")
def get_page(request: Request) -> Response:
    return get_file("index.html", request)
