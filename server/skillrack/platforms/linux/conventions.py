"""Where Linux differs from other POSIX systems outside a worker."""

import contextlib
import os
import socket
import struct
import sys

assert sys.platform == "linux"

from skillrack.platforms.posix.conventions import PosixConventions  # noqa: E402  # mypy needs the assert first.

_SO_ATTACH_FILTER = 26
# A classic BPF program. Each instruction is an opcode, a jump if true, a jump if false and an operand.
_DROP_SYN_PACKETS = (
    (0x30, 0, 0, 13),  # Load the byte that holds the TCP flags.
    (0x45, 0, 1, 2),  # If SYN is not set, skip the next instruction.
    (0x06, 0, 0, 0),  # Drop the packet.
    (0x06, 0, 0, 0xFFFFFFFF),  # Keep the packet.
)


class LinuxConventions(PosixConventions):
    """Adds /proc, inotify's costs and socket filters."""

    # A recursive watch walks every node_modules, and spends a kernel watch on each folder in it.
    has_cheap_recursive_watch = False
    has_proc_files = True
    has_loopback_range = True

    def core_count(self) -> int:
        return len(os.sched_getaffinity(0))

    def release_free_memory(self) -> None:
        """glibc keeps the gaps between its allocations, so a server would stay as large as its busiest moments."""
        import ctypes

        libc = ctypes.CDLL(None)
        if hasattr(libc, "malloc_trim"):  # musl has none.
            libc.malloc_trim(0)

    def drop_new_connections(self, listener: socket.socket) -> bool:
        """Have the kernel drop each packet that would open a connection. Returns True, which says that it was tried."""
        import ctypes

        instructions = b"".join(struct.pack("HBBI", *instruction) for instruction in _DROP_SYN_PACKETS)
        buffer = ctypes.create_string_buffer(instructions)
        program = struct.pack("HP", len(_DROP_SYN_PACKETS), ctypes.addressof(buffer))
        with contextlib.suppress(OSError):
            listener.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
        return True


CONVENTIONS = LinuxConventions()
