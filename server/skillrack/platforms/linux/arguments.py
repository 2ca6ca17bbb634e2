"""Reads the arguments of a system call that seccomp has paused in another process."""

import ctypes
import os
import sys

assert sys.platform == "linux"


def as_int(argument: int) -> int:
    """A register's value as the kernel reads a C int: signed, and from the low 32 bits alone."""
    return ctypes.c_int(argument).value


def read_memory(pid: int, address: int, length: int) -> bytes:
    """A copy of what a pointer leads to. It may be shorter, if the mapping ends."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), length, address)
