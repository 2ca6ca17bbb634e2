"""What the server tells a Linux worker to confine itself to."""

from skillrack.platforms.worker_side import Rules

# Landlock is the kernel's sandbox for files, and calls its versions ABIs. The first version that...
MOVE_ABI = 2  # allows a move between folders
TRUNCATE_ABI = 3  # judges truncation
TCP_ABI = 4  # judges TCP connections
SIGNAL_ABI = 6  # judges signals

OWN_PROC_FILES = ("cgroup", "cmdline", "maps", "stat", "statm", "status")
"""What a process may read in /proc/self. Libraries size themselves by these, and none shows another process."""


class LinuxRules(Rules):
    """The paths and proxy port of `Rules`, and how to enforce them on this kernel."""

    mechanisms: list[str]
    """Which to use of "landlock", "seccomp" and "broker". With the last, the server makes some system calls for it."""
    landlock_abi: int
    """The version of Landlock to use. The seccomp filter makes up for what that lacks."""
    broker_socket: int | None
    """The descriptor over which the worker hands its seccomp listener to the server, if there is a broker."""
    runs_programs: bool
    """See `Confinement.runs_programs`."""
