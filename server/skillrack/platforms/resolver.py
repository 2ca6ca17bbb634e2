"""Answers a worker's DNS questions from its gate. The worker's C library is told to ask over TCP."""

import asyncio
import contextlib
import socket

from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSError, DNSRecord

from skillrack.platforms.network_filter import NetworkFilter

_QUESTION_BYTES = 1024
_PAUSE_SECONDS = 0.002
_KINDS = {4: (QTYPE.A, A), 6: (QTYPE.AAAA, AAAA)}


async def answer_questions(connection: socket.socket, gate: NetworkFilter) -> None:
    reader, writer = await asyncio.open_connection(sock=connection)
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, DNSError, RecursionError):
        while (length := int.from_bytes(await reader.readexactly(2))) <= _QUESTION_BYTES:
            reply = await _answer(DNSRecord.parse(await reader.readexactly(length)), gate)
            writer.write(len(reply).to_bytes(2) + reply)
            await writer.drain()
            await asyncio.sleep(_PAUSE_SECONDS)  # Questions that wait in the buffer would never yield the loop.


async def _answer(query: DNSRecord, gate: NetworkFilter) -> bytes:
    reply, question = query.reply(), query.q
    try:
        addresses = await gate.look_up(str(question.qname)) if question.qtype in (QTYPE.A, QTYPE.AAAA) else []
    except (OSError, UnicodeError):
        addresses, reply.header.rcode = [], RCODE.NXDOMAIN
    for address in addresses[:32]:
        kind, record = _KINDS[address.version]
        if kind == question.qtype:
            reply.add_answer(RR(question.qname, kind, rdata=record(tuple(address.packed))))
    return bytes(reply.pack())
