"""Anyone can name any domain, and so ask the proxy to fetch from it."""

import json
import ssl
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

from amp.domains import ZONE, Domains
from amp.signer import Key
from amp.site import MESSAGE_PATH, UNHURRIED, Sender, Site, listed
from drivers.process import PATIENCE_SECONDS
from gateway import eventually

MESSAGES = 1000
JSON = {"Content-Type": "application/json"}
# For all senders that the configuration does not list, together.
FETCHES_AT_ONCE = 16


def known_senders(site: Site, domains: Domains, settings: str) -> list[Sender]:
    """One for each kind of proof. The last one's manifest has yet to be fetched."""
    key, by_did = Key(), Sender.did_key()
    pinned, fetched = Sender(f"pinned.{ZONE}", key), Sender(f"fetched.{ZONE}", key)
    domains.publish(fetched.id, key.manifest(fetched.id))
    peers = site.pin("pinned", key.manifest(pinned.id))
    peers += listed("by-did", by_did.id) + listed("fetched", fetched.id)
    site.gateway.configure(peers + settings)
    return [site.client, site.owner, by_did, pinned, fetched]


class Flood:
    """Signed messages, each from a domain of its own, over connections that stay open."""

    def __init__(self, site: Site, connections: int) -> None:
        self.codes: list[str] = []
        self._gateway, self._numbers = site.gateway, iter(range(MESSAGES))
        self._pool = ThreadPoolExecutor(connections)
        self._senders = [self._pool.submit(self._send) for _ in range(connections)]

    def finish(self) -> Counter[str]:
        self._pool.shutdown()
        for sender in self._senders:
            sender.result()
        return Counter(self.codes)

    def _send(self) -> None:
        url, key = urlsplit(self._gateway.url), Key()
        tls = ssl.create_default_context(cafile=self._gateway.ca_file)
        with closing(HTTPSConnection(url.netloc, timeout=PATIENCE_SECONDS, context=tls)) as link:
            for number in self._numbers:
                body = json.dumps(Sender(f"n{number}.{ZONE}", key).write()).encode()
                link.request("POST", url.path + MESSAGE_PATH, body, JSON)
                self.codes.append(json.load(link.getresponse())["error"]["code"])


def test_a_thousand_domains_cause_few_fetches(
    stack: ExitStack, tmp_path: Path, shared: Path
) -> None:
    site, domains = Site(stack, tmp_path, shared, "--allow-anonymous"), Domains(stack, tmp_path)
    # So that only the limit on fetches is left to stop them.
    site.gateway.configure(UNHURRIED + domains.settings() + "fetches_per_second = 2")
    began = time.monotonic()
    codes = Flood(site, 8).finish()
    fetches = len(domains.received)
    assert 0 < fetches <= min(2 * (time.monotonic() - began + 1), MESSAGES / 4)
    assert codes == {"auth_failed": fetches, "overloaded": MESSAGES - fetches}
    assert site.agent.received == []


def test_known_senders_are_answered_while_every_fetch_hangs(
    stack: ExitStack, tmp_path: Path, shared: Path
) -> None:
    site, domains = Site(stack, tmp_path, shared, "--allow-anonymous"), Domains(stack, tmp_path)
    patient = 'fetch_timeout = "5m"\nfetches_per_second = 10000'
    known = known_senders(site, domains, UNHURRIED + domains.settings() + patient)
    domains.released.clear()
    flood = Flood(site, FETCHES_AT_ONCE + 8)
    try:
        eventually(lambda: len(domains.received) >= FETCHES_AT_ONCE)
        for sender in known:
            assert site.send(sender, "delegate").verdict == "ok", sender.id
        eventually(lambda: len(flood.codes) >= MESSAGES - FETCHES_AT_ONCE)
        assert set(flood.codes) == {"overloaded"}
    finally:
        domains.released.set()
        codes = flood.finish()
    assert codes == {"auth_failed": FETCHES_AT_ONCE, "overloaded": MESSAGES - FETCHES_AT_ONCE}
    assert len(domains.received) == FETCHES_AT_ONCE + 1


def test_strangers_do_not_use_up_the_rate_of_known_senders(
    stack: ExitStack, tmp_path: Path, shared: Path
) -> None:
    site, domains = Site(stack, tmp_path, shared, "--allow-anonymous"), Domains(stack, tmp_path)
    known = known_senders(site, domains, domains.settings() + "[limits]\nanonymous_per_second = 1")
    for sender in known:
        for via in ("native", "data"):
            eventually(lambda: site.send(Sender("stranger.example")).verdict == "overloaded")
            assert site.send(sender, "delegate", via=via).verdict == "ok", sender.id
