"""How work that takes long reports on itself, for a command to show as a bar."""

from collections.abc import Callable

ShowProgress = Callable[[str, float, float | None], None]
"""Takes what is being done, how much of it is done, and the total if that is known."""
