"""The parts of the relay that loopback cannot show: every cut of a stream, remote hosts, and the authority's limits."""

import base64
import json
import ssl
from urllib.parse import quote

import h11
import pytest

from skillrack.config.binding import Binding
from skillrack.relay.authority import Authority
from skillrack.relay.destination import Destination
from skillrack.relay.heads import request_for_host
from skillrack.relay.placeholders import Placeholders
from skillrack.relay.refusal import Refusal
from skillrack.relay.scrub import Scrubber, StreamScrubber


@pytest.mark.parametrize("secret", ["tok_Zx81/qLm+04f", 'pass "wörd" <密码>', "s3cr3t"])
@pytest.mark.parametrize("before", [b"", b"x" * 4090], ids=["at the start", "after a long word"])
def test_a_secret_is_found_wherever_the_stream_is_cut(secret, before):
    scrubber = Scrubber([secret])
    forms = [secret, json.dumps(secret)[1:-1], quote(secret, safe=""), base64.b64encode(secret.encode()).decode()]
    for form in map(str.encode, forms):
        body = before + form + b"x" * 4090
        for cut in (*range(len(before), len(before) + len(form)), len(body) - 1):
            stream = StreamScrubber(scrubber)
            sent = stream.feed(body[:cut]) + stream.feed(body[cut:]) + stream.finish()
            hidden = sent[len(before) : len(before) + len(form)]
            assert len(sent) == len(body) and set(hidden) <= set(b"REDACT"), (form, cut)


def test_what_is_held_back_says_nothing_of_how_the_secret_starts():
    scrubber = Scrubber(["tok_Zx81qLm04f"])
    assert [StreamScrubber(scrubber).feed(guess) for guess in (b"a tok_Z", b"a abc_d")] == [b"a ", b"a "]
    assert [StreamScrubber(scrubber).feed(whole) for whole in (b"tok_Z\n", b'{"a":1}')] == [b"tok_Z\n", b'{"a":1}']


@pytest.mark.parametrize(("host", "is_sent"), [("shop.example", False), ("10.0.0.1", False), ("[::1]", True)])
def test_plain_http_carries_the_value_only_to_this_machine(host, is_sent):
    placeholders = Placeholders({"TOKEN": Binding(hosts=[f"{host}:80"])})
    placeholder = placeholders.conceal({"TOKEN": "value"})["TOKEN"]
    request = h11.Request(method="GET", target="/", headers=[("Host", host), ("Authorization", placeholder)])
    destination = Destination(host, 80, is_tls=False)
    if is_sent:
        assert (b"authorization", b"value") in request_for_host(request, destination, placeholders, print).headers
    else:
        with pytest.raises(Refusal, match="only over HTTPS"):
            request_for_host(request, destination, placeholders, print)


def shake_hands(authority, host):
    to_server, to_client = ssl.MemoryBIO(), ssl.MemoryBIO()
    trusting = ssl.create_default_context(cadata=authority.certificate)
    client = trusting.wrap_bio(to_client, to_server, server_hostname=host.strip("[]"))
    server = authority.context_for(host).wrap_bio(to_server, to_client, server_side=True)
    for end in (client, server):
        with pytest.raises(ssl.SSLWantReadError):
            end.do_handshake()
    client.do_handshake()


def test_the_authority_can_vouch_only_for_its_hosts():
    for host in ("a.shop.example", "[::1]"):
        shake_hands(Authority(["*.shop.example", "[::1]"]), host)
    for hosts, other in ((["shop.example"], "bank.example"), (["shop.example"], "10.0.0.1"), (["[::1]"], "a.example")):
        with pytest.raises(ssl.SSLCertVerificationError, match="subtree"):
            shake_hands(Authority(hosts), other)
