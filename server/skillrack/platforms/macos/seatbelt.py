"""Writes the Seatbelt profile that confines a worker on macOS. It has never been run on a Mac.

Everything is denied unless a rule here allows it. So there is no DNS, no listening, no keychain, no clipboard and no
way to have launchd start a program outside the sandbox.
"""

import os
from collections.abc import Iterable

_BASE = """
(version 1)
(deny default)
(allow process-exec*)
(allow process-fork)
(allow signal (target self))
(allow signal (target same-sandbox))
; The default leaves this open, and it shows other processes' environments.
(deny process-info*)
(allow process-info* (target self))
(allow process-info* (target same-sandbox))
; Each step of a path is judged, and /var, /etc and most Pythons are reached by a symlink.
(allow file-read-metadata)
(allow file-read* (literal "/"))
; /dev/stdout leads here.
(allow file-read* file-write* (subpath "/dev/fd"))
; For socketpair(), which asyncio needs. It does not allow connecting.
(allow system-socket (socket-domain AF_UNIX) (socket-type SOCK_STREAM))
(allow ipc-posix-shm-read-data (ipc-posix-name "apple.shm.notification_center"))
"""
# The C library asks these for user names, the time zone, temporary folders and the system log.
# Not trustd, which checks certificates: it fetches any URL that a certificate names.
_MACH_SERVICES = (
    "com.apple.bsd.dirhelper",
    "com.apple.logd",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
)
# Facts about the machine. Not kern.procargs2, which gives another process's environment.
_SYSCTL_PREFIXES = """
    hw. machdep. kern.argmax kern.bootargs kern.boottime kern.hostname kern.maxfiles kern.maxproc kern.ngroups kern.os
    kern.proc.pid. kern.secure_kernel kern.tcsm_ kern.usrstack kern.version security.mac.lockdown_mode_state
    sysctl.proc_ vm.loadavg
"""
_READ = "file-read* file-map-executable"
_WRITE = f"{_READ} file-write* file-ioctl"


def profile(read: Iterable[str], write: Iterable[str], proxy_port: int | None) -> str:
    """The profile's text. Paths must be real, since Seatbelt judges the file that a path leads to."""
    rules = [_BASE.strip()]
    for service in _MACH_SERVICES:
        rules.append(f'(allow mach-lookup (global-name "{service}"))')
    for prefix in _SYSCTL_PREFIXES.split():
        rules.append(f'(allow sysctl-read (sysctl-name-prefix "{prefix}"))')
    for path in read:
        rules.append(f"(allow {_READ} {_path_filter(path)})")
    for path in write:
        rules.append(f"(allow {_WRITE} {_path_filter(path)})")
    if proxy_port:
        rules.append("(allow system-socket (socket-domain AF_INET) (socket-type SOCK_STREAM))")
        rules.append(f'(allow network-outbound (remote tcp "localhost:{proxy_port}"))')
    return "\n".join(rules) + "\n"


def _path_filter(path: str) -> str:
    """A folder with all below it, or one file. Escaping keeps a name from being read as rules."""
    escaped = path.replace("\\", "\\\\").replace('"', '\\"')
    if os.path.isdir(path):
        return f'(subpath "{escaped}")'
    return f'(literal "{escaped}")'
