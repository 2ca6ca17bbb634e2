"""Where two results differ, leaving out the paths that the user ignores."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from skillrack.problems import KeyPath, format_key_path

_ABSENT = object()


class Ignored:
    """Paths such as `items[*].updated_at`, from the top of the data. `*` is any one key or index."""

    def __init__(self, paths: Sequence[str]) -> None:
        split = (re.findall(r"[^.\[\]]+", path.strip().removeprefix("$").replace("[]", "[*]")) for path in paths)
        self._paths = list(filter(None, split))

    def __contains__(self, at: KeyPath) -> bool:
        return any(
            len(path) == len(at) and all(one in ("*", str(other)) for one, other in zip(path, at, strict=True))
            for path in self._paths
        )

    def removed_from(self, value: Any, at: KeyPath = ()) -> Any:
        if isinstance(value, dict):
            return {key: self.removed_from(each, (*at, key)) for key, each in value.items() if (*at, key) not in self}
        if isinstance(value, list):
            return [
                self.removed_from(each, (*at, index)) for index, each in enumerate(value) if (*at, index) not in self
            ]
        return value


def differences(before: Any, after: Any, ignored: Ignored, at: KeyPath = ()) -> Iterator[dict[str, Any]]:
    """Each has a `path`, and `before` and `after` where there is a value."""
    if at in ignored:
        return
    if isinstance(before, list) and isinstance(after, list):
        before, after = dict(enumerate(before)), dict(enumerate(after))
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from differences(before.get(key, _ABSENT), after.get(key, _ABSENT), ignored, (*at, key))
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        sides = {"before": before, "after": after}
        yield {
            "path": format_key_path(("$", *at)),
            **{side: value for side, value in sides.items() if value is not _ABSENT},
        }
