"""Turn a `base_url` into a route's URL, and choose the header that carries the key there."""

import re

import httpx

from memhost.types.diagnostics import Code, MemhostError

OPENAI = "https://api.openai.com"
CHAT = "/chat/completions"
RESPONSES = "/responses"

_VERSION = re.compile(r"/v\d+(?:(?:alpha|beta)\d*)?(?:/|$)")
_HOST = re.compile(r"[\w.:-]+")
_AZURE_HOST = re.compile(r"\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)$")
_DEPLOYMENT = re.compile(r"(?<=/openai)/deployments/([^/]+)(?=(/chat/completions|/embeddings)?$)")
_API_VERSION = "api-version"
_DEFAULT_API_VERSION = "2024-10-21"  # Azure's first stable version with structured outputs
_ENTRA_TOKEN = re.compile(r"eyJ[\w-]*\.[\w-]+\.[\w-]+")


def endpoint(base_url: str, route: str) -> httpx.URL:
    """Return the route's URL. The base may already end with a slash, a version or the route."""
    url = _parsed(base_url)
    path, version = _path(url), url.params.get(_API_VERSION)
    on_azure = bool(_AZURE_HOST.search(url.host))
    if route == RESPONSES:  # Azure serves it for the whole resource, not for each deployment
        path = _DEPLOYMENT.sub("", path).removesuffix(CHAT)
    if not path and (on_azure or version):
        path = "/openai"
    if _DEPLOYMENT.search(path) and (on_azure or not path.endswith(route)):
        version = version or _DEFAULT_API_VERSION
    if not path.endswith(route):
        if not _VERSION.search(path) and (not version or path.endswith("/openai")):
            path, version = f"{path}/v1", None  # Azure's v1 routes refuse a dated version
        path += route
    url = url.copy_with(raw_path=path.encode())
    return url.copy_set_param(_API_VERSION, version) if version else url


def names_responses(base_url: str) -> bool:
    return _path(_parsed(base_url)).endswith(RESPONSES)


def deployment_in(base_url: str) -> str | None:
    """Return the Azure deployment that the address names, if any."""
    found = _DEPLOYMENT.search(_parsed(base_url).path.rstrip("/"))
    return found[1] if found else None


def key_headers(url: httpx.URL, key: str) -> dict[str, str]:
    """Return the headers that give the key to an OpenAI-compatible server."""
    if not key:
        return {}
    bearer = {"Authorization": f"Bearer {key}"}
    if _ENTRA_TOKEN.fullmatch(key):
        return bearer
    if _API_VERSION in url.params:  # these routes take a bearer only for an Entra token
        return {"Api-Key": key}
    # Azure's v1 routes take either header, but a gateway in front of them may take only one.
    return bearer | {"Api-Key": key} if "/openai/v1/" in url.path else bearer


def _path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0].rstrip("/")


def _parsed(base_url: str) -> httpx.URL:
    try:
        url = httpx.URL(base_url.strip())
        usable = url.scheme in ("http", "https") and _HOST.fullmatch(url.host)
        url.raw_host.decode().encode("idna")  # fail here, rather than later in the resolver
    except (httpx.InvalidURL, ValueError):
        raise _malformed() from None
    if not usable or url.userinfo or url.fragment or set(url.params) - {_API_VERSION}:
        raise _malformed()
    if url.port is not None and not 0 < url.port < 2**16:
        raise _malformed()
    return url


def _malformed() -> MemhostError:
    return MemhostError(
        Code.INVALID_CONFIGURATION,
        "a model's `base_url` looks like http://HOST:PORT or https://HOST/PATH, "
        "with no user or password, and no query but `api-version`",
    )
