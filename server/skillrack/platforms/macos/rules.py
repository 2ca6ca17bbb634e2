"""What the server tells a macOS worker to confine itself to."""

from skillrack.platforms.worker_side import Rules


class MacRules(Rules):
    """The paths and proxy port of `Rules`, and the same written as a profile for Seatbelt, macOS's sandbox."""

    profile: str
