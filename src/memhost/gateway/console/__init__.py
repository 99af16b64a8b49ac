"""Serves the browser console's static files. They hold no data, so they need no token.

The console calls the same operations, with the same tokens, as any other client.
"""

from importlib.resources import files

from quart import Response
from quart_trio import QuartTrio
from werkzeug.exceptions import NotFound

CONSOLE_PATH = "/console"

# Not from `mimetypes`: a system's table may give scripts a type that browsers refuse to run.
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # With no trusted-types policy, the browser refuses `innerHTML` and similar sinks.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_console(path: str) -> bool:
    return path in ("/", CONSOLE_PATH) or path.startswith(f"{CONSOLE_PATH}/")


def add_console(app: QuartTrio) -> None:
    """Add the routes. All files are read here, so that no request names a path on the disk."""
    static = files(__package__) / "static"
    contents = {
        prefix + file.name: file.read_bytes()
        for prefix, folder in (("", static), ("views/", static / "views"))
        for file in folder.iterdir()
        if file.name.rpartition(".")[2] in _TYPES
    }

    async def send_file(name: str = "index.html") -> Response:
        if name not in contents:
            raise NotFound
        content_type = f"{_TYPES[name.rpartition('.')[2]]}; charset=utf-8"
        return Response(contents[name], headers=_HEADERS, content_type=content_type)

    # The addresses are relative, so that a proxy may put the gateway under a prefix.
    async def redirect_root() -> Response:
        return Response(b"", 302, {"Location": "console"})

    async def redirect_folder() -> Response:
        return Response(b"", 302, {"Location": "../console"})

    app.add_url_rule("/", "root", redirect_root)
    app.add_url_rule(f"{CONSOLE_PATH}/", "console.folder", redirect_folder)
    app.add_url_rule(CONSOLE_PATH, "console", send_file)
    app.add_url_rule(f"{CONSOLE_PATH}/<path:name>", "console", send_file)
