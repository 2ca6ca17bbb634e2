"""What all of one server's worker processes are started with."""

from skillrack.platforms.current import launcher
from skillrack.platforms.reaper import Reaper
from skillrack.workers.homes import Homes


class Nursery:
    """It starts no process until one is needed."""

    def __init__(self) -> None:
        self.reaper = Reaper()
        self.homes = Homes()
        self.template = launcher().make_template("skillrack.runtime.template")
        """Confined workers are forked from this, where the platform has one."""

    def close(self) -> None:
        if self.template:
            self.template.close()
        self.reaper.close()
        self.homes.close()
