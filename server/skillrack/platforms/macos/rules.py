"""What the server tells a macOS worker to confine itself to."""

from skillrack.platforms.worker_side import Rules


class MacRules(Rules):
    """The common rules, and the same written as a Seatbelt profile."""

    profile: str
