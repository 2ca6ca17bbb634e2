"""Answers a worker's DNS questions from its network filter, which looks up only the names that the skill was granted.

The worker's C library is told to ask over TCP. When it connects to port 53, it is given one end of a socket pair, and
the other end is served here.
"""

import contextlib
import socket

import anyio
from anyio.abc import UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream
from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSError, DNSRecord

from skillrack.platforms.network_filter import Address, NetworkFilter

_MAX_QUESTION_BYTES = 1024
_MAX_ADDRESSES = 32
_PAUSE_SECONDS = 0.002
_CONNECTION_ERRORS = (OSError, anyio.IncompleteRead, anyio.BrokenResourceError)
_QUESTION_ERRORS = (DNSError, RecursionError)


async def answer_questions(connection: socket.socket, network_filter: NetworkFilter) -> None:
    """Answer until the worker hangs up or sends nonsense. Over TCP, each message follows two bytes of length."""
    with connection, contextlib.suppress(*_CONNECTION_ERRORS, *_QUESTION_ERRORS):
        async with await UNIXSocketStream.from_socket(connection) as stream:
            incoming = BufferedByteReceiveStream(stream)
            while True:
                length = int.from_bytes(await incoming.receive_exactly(2))
                if length > _MAX_QUESTION_BYTES:
                    return
                query = DNSRecord.parse(await incoming.receive_exactly(length))
                reply = await _reply_to(query, network_filter)
                await stream.send(len(reply).to_bytes(2) + reply)
                await anyio.sleep(_PAUSE_SECONDS)  # A flood of questions must not keep the server busy.


async def _reply_to(query: DNSRecord, network_filter: NetworkFilter) -> bytes:
    reply = query.reply()
    question = query.q
    addresses: list[Address] = []
    if question.qtype in (QTYPE.A, QTYPE.AAAA):
        try:
            addresses = await network_filter.look_up(str(question.qname))
        except (OSError, UnicodeError):
            reply.header.rcode = RCODE.NXDOMAIN
    for address in addresses[:_MAX_ADDRESSES]:
        if question.qtype == QTYPE.A and address.version == 4:
            reply.add_answer(RR(question.qname, QTYPE.A, rdata=A(tuple(address.packed))))
        elif question.qtype == QTYPE.AAAA and address.version == 6:
            reply.add_answer(RR(question.qname, QTYPE.AAAA, rdata=AAAA(tuple(address.packed))))
    return bytes(reply.pack())
