"""Collects what was left out, changed or guessed, as one sentence for each kind of thing."""

from collections.abc import Iterable
from dataclasses import dataclass, field

_MAX_QUOTES = 20
_MAX_QUOTE_CHARS = 300


@dataclass
class _Note:
    pages: set[int] = field(default_factory=set)
    quotes: list[str] = field(default_factory=list)


class Notes:
    def __init__(self) -> None:
        self._by_sentence: dict[str, _Note] = {}

    def add(self, sentence: str, *, page: int | None = None, quotes: Iterable[str] = ()) -> None:
        """Add a sentence that has no full stop. `quotes` are the texts that it is about."""
        note = self._by_sentence.setdefault(sentence, _Note())
        if page is not None:
            note.pages.add(page)
        for text in quotes:
            if text.strip():
                note.quotes.append(" ".join(text.split()))

    def sentences(self) -> list[str]:
        sentences = []
        for sentence, note in self._by_sentence.items():
            if note.pages:
                sentence += f" ({_list_pages(note.pages)})"
            if note.quotes:
                sentence += f": {_list_quotes(note.quotes)}"
            sentences.append(sentence + ".")
        return sentences


def _list_pages(pages: set[int]) -> str:
    """Such as "page 3" or "pages 1-4, 7"."""
    firsts = sorted(page for page in pages if page - 1 not in pages)
    lasts = sorted(page for page in pages if page + 1 not in pages)
    ranges = []
    for first, last in zip(firsts, lasts, strict=True):
        ranges.append(str(first) if first == last else f"{first}-{last}")
    noun = "page" if len(pages) == 1 else "pages"
    return f"{noun} {', '.join(ranges)}"


def _list_quotes(texts: list[str]) -> str:
    distinct = list(dict.fromkeys(texts))
    quoted = []
    for text in distinct[:_MAX_QUOTES]:
        if len(text) > _MAX_QUOTE_CHARS:
            text = text[:_MAX_QUOTE_CHARS] + "…"
        quoted.append(f'"{text}"')
    listed = ", ".join(quoted)
    if len(distinct) > _MAX_QUOTES:
        return f"{listed} and {len(distinct) - _MAX_QUOTES} more"
    return listed
