"""Which of a provider's addresses takes the next request. No I/O: the time is an argument."""

import posixpath
import re
from collections.abc import Collection, Mapping, Sequence
from ipaddress import ip_address
from urllib.request import getproxies, proxy_bypass, proxy_bypass_environment  # pyright: ignore

from yarl import URL

from ..calls import SetupError

STRIKES = 3
"""Failures in a row that put a replica out, short of an outage, which does so at once."""
_LONGEST_REST = 15.0


class Replica:
    __slots__ = ("_urls", "base", "in_flight", "proxy", "strikes", "until")

    def __init__(self, base: URL, proxy: URL | None) -> None:
        self.base = base
        self.proxy = proxy
        self.in_flight = 0
        self.strikes = 0
        self.until = 0.0
        self._urls: dict[str, URL] = {}

    def url(self, path: str) -> URL:
        """`path`, already quoted, under the base URL, whose query is kept. `../x` steps up."""
        url = self._urls.get(path)
        if url is None:
            place, _, query = path.partition("?")
            joined = posixpath.normpath(posixpath.join(self.base.raw_path, place))
            url = self.base.with_path(joined, encoded=True).with_query(self.base.query)
            url = self._urls[path] = url.update_query(query)
        return url

    def strike(self, now: float, *, outage: bool) -> None:
        if self.strikes < STRIKES or now >= self.until:
            self.strikes = max(self.strikes + 1, STRIKES if outage else 0)
            self.until = now + min(2.0 ** min(self.strikes - STRIKES, 8), _LONGEST_REST)


def choose(replicas: list[Replica], tried: Collection[Replica], now: float) -> Replica:
    """The least busy live replica, in turn among equals.

    One that is out gets a single trial request after its rest. When all are out, the least busy
    is tried anyway: waiting out an outage is the engine's business.
    """
    untried = [replica for replica in replicas if replica not in tried]
    live = [r for r in untried if r.strikes < STRIKES or (now >= r.until and not r.in_flight)]
    chosen = min(live or untried, key=lambda replica: replica.in_flight)
    replicas.remove(chosen)
    replicas.append(chosen)
    return chosen


def replicas_at(urls: Sequence[str], path: str, env: Mapping[str, str]) -> list[Replica]:
    replicas: list[Replica] = []
    for text in urls:
        try:
            url = URL(text)
        except ValueError:
            raise SetupError("base_url: this is not a web address.") from None
        # Users often paste the whole endpoint.
        stem = re.sub(r"/(chat/completions|messages)$", "", url.raw_path.rstrip("/"))
        base = url.with_path(stem or path or "/", encoded=True).with_query(url.query)
        replicas.append(Replica(base, _proxy(base, env)))
    return replicas


def _proxy(url: URL, env: Mapping[str, str]) -> URL | None:
    """Resolved once: aiohttp's `trust_env` would look it up in a thread for every request."""

    def setting(name: str) -> str:
        return (env.get(name) or env.get(name.upper()) or "").strip()

    address = setting(f"{url.scheme}_proxy") or setting("all_proxy")
    exempt = {"no": setting("no_proxy")}
    if _loopback(url.host or "") or proxy_bypass_environment(f"{url.host}:{url.port}", exempt):
        return None
    if not address:  # macOS and Windows keep the proxy in their own settings.
        address = getproxies().get(url.scheme)
        if not address or proxy_bypass(url.host or ""):
            return None
    try:
        proxy = URL(address if "://" in address else f"http://{address}")
    except ValueError:
        proxy = URL()
    if proxy.scheme not in ("http", "https") or not proxy.host:
        raise SetupError(
            f"the proxy in {url.scheme.upper()}_PROXY or ALL_PROXY must be an address like "
            f"http://HOST:PORT. SOCKS is not supported. To bypass it, add {url.host} to NO_PROXY."
        )
    return proxy


def _loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
