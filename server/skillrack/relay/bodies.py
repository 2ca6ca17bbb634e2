"""Scrubs a response's body, compressed or not, in pieces of a bounded size."""

import zlib
from collections.abc import Iterator

from skillrack import limits
from skillrack.relay.refusal import Refusal
from skillrack.relay.scrub import Scrubber, StreamScrubber

_PIECE_BYTES = 64 * limits.KIB
_GZIP_MAGIC = b"\x1f\x8b\x08"
# zlib's `wbits` for each format.
_GZIP = 16 + zlib.MAX_WBITS
_ZLIB = zlib.MAX_WBITS
_RAW_DEFLATE = -zlib.MAX_WBITS
_FORMATS = {b"gzip": _GZIP, b"x-gzip": _GZIP, b"deflate": _ZLIB}


class PlainBody:
    """A body with no Content-Encoding. It keeps its length."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._stream = StreamScrubber(scrubber)
        self._file_check = _GzipFileCheck(scrubber)

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Yield what may be sent on. Little work is done for each item, and some are empty. May raise `Refusal`."""
        for _ in self._file_check.feed(data):
            yield b""
        yield self._stream.feed(data)

    def finish(self) -> bytes:
        return self._stream.finish()


class CompressedBody:
    """A body in gzip or deflate. It is unpacked, scrubbed and put in the same format again, so its length changes."""

    def __init__(self, scrubber: Scrubber, wbits: int) -> None:
        self._inflater = _Inflater(wbits)
        self._plain = PlainBody(scrubber)
        self._packer = zlib.compressobj(level=0, wbits=wbits)  # It has only loopback to cross.

    def feed(self, data: bytes) -> Iterator[bytes]:
        """As `PlainBody.feed`."""
        try:
            for unpacked in self._inflater.feed(data):
                for piece in self._plain.feed(unpacked):
                    yield self._packer.compress(piece) + self._packer.flush(zlib.Z_SYNC_FLUSH)
        except zlib.error:
            raise Refusal(502, "the host's compressed response is damaged") from None

    def finish(self) -> bytes:
        if not self._inflater.has_begun:  # Such as the answer to a HEAD request.
            return b""
        if not self._inflater.is_whole:
            raise Refusal(502, "the host's compressed response is cut short")
        return self._packer.compress(self._plain.finish()) + self._packer.flush()


def body_for(encodings: list[bytes], scrubber: Scrubber) -> PlainBody | CompressedBody:
    """The reader for a body with these Content-Encodings. Raises `Refusal` if there is none."""
    applied = [encoding for encoding in encodings if encoding != b"identity"]
    if not applied:
        return PlainBody(scrubber)
    if len(applied) > 1 or applied[0] not in _FORMATS:
        raise Refusal(502, "the response cannot be checked for secrets, since its encoding is not gzip or deflate")
    return CompressedBody(scrubber, _FORMATS[applied[0]])


class _Inflater:
    """Unpacks a stream, however much larger that makes it, without holding more than one piece."""

    def __init__(self, wbits: int) -> None:
        self._wbits = wbits
        self._unpacker = zlib.decompressobj(wbits)
        self.has_begun = False

    @property
    def is_whole(self) -> bool:
        return self._unpacker.eof

    def feed(self, data: bytes) -> Iterator[bytes]:
        """Raises `zlib.error` for damaged data."""
        if not data:
            return
        if not self.has_begun and self._wbits == _ZLIB and data[0] & 0x0F != zlib.DEFLATED:
            self._unpacker = zlib.decompressobj(_RAW_DEFLATE)  # Some hosts leave out zlib's header.
        self.has_begun = True
        while True:
            if self._unpacker.eof:  # gzip allows several members in a row.
                self._unpacker = zlib.decompressobj(self._wbits)
            piece = self._unpacker.decompress(data, _PIECE_BYTES)
            yield piece
            data = self._unpacker.unused_data if self._unpacker.eof else self._unpacker.unconsumed_tail
            may_have_more = len(piece) == _PIECE_BYTES and not self._unpacker.eof
            if not data and not may_have_more:
                return


class _GzipFileCheck:
    """Looks inside a body that is itself a gzip file. A download must keep its bytes, so a find ends it."""

    def __init__(self, scrubber: Scrubber) -> None:
        self._start = b""
        self._inflater: _Inflater | None = _Inflater(_GZIP)
        self._stream = StreamScrubber(scrubber)

    def feed(self, data: bytes) -> Iterator[None]:
        """Yield after each piece. Raises `Refusal` at a secret."""
        if self._inflater is None:
            return
        self._start += data[: len(_GZIP_MAGIC) - len(self._start)]
        if not _GZIP_MAGIC.startswith(self._start):
            self._inflater = None
            return
        try:
            for piece in self._inflater.feed(data):
                self._stream.feed(piece)
                if self._stream.has_found_any:
                    raise Refusal(502, "the response is a gzip file that holds a secret")
                yield
        except zlib.error:
            self._inflater = None  # It only began like one, or has other data at its end.
