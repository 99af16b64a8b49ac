"""An invitation's URL and private authority, and what its sender should be warned of."""

import ipaddress
import re
import socket
import ssl
from base64 import b64decode
from pathlib import Path
from urllib.parse import urlsplit

import click

from memhost.host.routing import expanded
from memhost.interop.authors import author_at
from memhost.interop.setup.bindings import binding_at
from memhost.types.settings import GatewaySettings

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([\w+/=\s]+)-----END CERTIFICATE-----")


def served_url(settings: GatewaySettings) -> str:
    """Guess the URL of a gateway that runs with these settings."""
    host, _, port = settings.bind.rpartition(":")
    if host in ("", "0.0.0.0", "[::]"):
        host = socket.gethostname()
    return f"{'https' if settings.certfile else 'http'}://{host}:{port}"


def is_this_machine(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def plain_http_warnings(url: str) -> list[str]:
    if urlsplit(url).scheme == "https" or is_this_machine(url):
        return []
    return [f"{url} is plain HTTP, so others on the network can read the token and the memory"]


def url_warnings(url: str) -> list[str]:
    if is_this_machine(url):
        return [f"{url} works only on this machine; give --public-url for a teammate elsewhere"]
    return plain_http_warnings(url)


def author_warnings(workspace_id: str) -> list[str]:
    """Warn an inviter whose own hooks report to the workspace under no name."""
    binding = binding_at()
    if not binding or binding.url or binding.workspace != workspace_id or author_at(Path()):
        return []
    return [
        "git has no user.name here, and invited people can read turns that have no author; "
        "set it to keep your later conversations to yourself"
    ]


def pack_authority(path: str) -> str:
    """Return a PEM file's certificates as one word. A private key beside them is left out."""
    try:
        text = expanded(path).read_text("ascii", errors="replace")
    except OSError as error:
        raise click.BadParameter(f"{path}: {error.strerror}", param_hint="--ca-file") from None
    packed = ":".join("".join(found.split()) for found in _CERTIFICATE.findall(text))
    unpack_authority(packed, "--ca-file")
    return packed


def unpack_authority(packed: str, option: str = "--ca") -> str:
    """Return the PEM text of what `pack_authority` made."""
    try:
        text = "".join(ssl.DER_cert_to_PEM_cert(b64decode(one)) for one in packed.split(":"))
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=text)
    except (ValueError, ssl.SSLError):
        raise click.BadParameter("it holds no whole certificate", param_hint=option) from None
    return text
