"""The HTTP session: any number of calls at once, each of which may be silent for many minutes."""

import socket
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

import aiohttp

_OPEN_FILES = 65_536
_PROBE_AFTER_SECONDS = 60


def open_session(*, reuse: bool) -> aiohttp.ClientSession:
    _allow_many_sockets()
    connector = aiohttp.TCPConnector(
        limit=0,  # The workers hold each endpoint to its `max_concurrency`
        # vLLM and llama.cpp close an idle connection after 5 s, and a call that races that would fail.
        keepalive_timeout=4 if reuse else None,
        force_close=not reuse,
        socket_factory=_probing_socket,
    )
    return aiohttp.ClientSession(
        connector=connector, cookie_jar=aiohttp.DummyCookieJar(), headers={"User-Agent": "ballotbank"}
    )


def proxy_for(url: str, environ: Mapping[str, str]) -> str | None:
    """By HTTPS_PROXY and NO_PROXY. aiohttp's `trust_env` would look them up in a thread on every call."""
    address = urlsplit(url)
    proxy = environ.get("https_proxy") or environ.get("HTTPS_PROXY")
    if address.scheme != "https" or not proxy:
        return None
    from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

    exempt = {"no": environ.get("no_proxy") or environ.get("NO_PROXY", "")}
    return None if proxy_bypass_environment(address.netloc, exempt) else proxy


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """TCP keep-alive stops a NAT from dropping a silent call, and notices a peer that has gone."""
    family, kind, protocol, _, _ = address
    connection = socket.socket(family, kind, protocol)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if sys.platform == "darwin":
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPALIVE, _PROBE_AFTER_SECONDS)
    else:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _PROBE_AFTER_SECONDS)
    return connection


def _allow_many_sockets() -> None:
    """Each call in flight is an open file, and a process usually starts with room for 1,024 or 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _OPEN_FILES)
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):  # The system's own maximum may be lower
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
