"""Notes where a column of text could be taken for something else."""

import re
import unicodedata

from column import Column, show
from numerals import is_number
from query import Query

SAMPLE_CELLS = 1000
# Such as 12 kg, about 5, 10-20 or ="007".
NUMBER_LIKE = re.compile(r"(\W{0,3}|[^\W\d]{1,7}\.? |[约約])\d[\d\W]*[^\d]{0,8}")
# Such as Jan 2024, 5 März 2024, Q1 2024, 2024年1月, 3月 or Mon 9:05.
DATE_LIKE = re.compile(
    r"(\w+[ /.,-]+){1,3}(19|20)\d\d|(19|20)\d\d[年/-].+|\d\d?月.*|(\S+ ){0,4}\d\d?:\d\d\S*( \S+){0,2}"
)
TRUTH_VALUES = {"true": "1", "false": "0"}
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060]")


def read_as_text(column: Column, cells: list[str], query: Query) -> None:
    """Set up a column of text, whose distinct cells are `cells`."""
    if not cells:
        return
    name = column.name
    if all(cell.lower() in TRUTH_VALUES for cell in cells):
        column.sort_key = by_truth
        if query.mentions(name):
            column.notes.append(f"{name} holds true and false as text. Test it or count it with [{name}] = true.")
        return

    sample = [cell for cell in column.cells[:SAMPLE_CELLS] if cell] or cells[:SAMPLE_CELLS]
    is_computed_with = query.computes_with(name)
    if not is_computed_with and is_mostly(DATE_LIKE, sample):
        column.notes.append(f"{name} is text, such as {show(sample[0])}. It does not sort by date or time.")
    elif is_computed_with or is_mostly(NUMBER_LIKE, sample):
        example = next((cell for cell in cells if not is_number(cell)), cells[0])
        column.notes.append(
            f"{name} is text, because of cells such as {show(example)}. It sorts as text, and arithmetic takes only "
            "a cell's leading digits, or 0. Clean and CAST it first."
        )
    elif query.mentions(name) and any(map(is_number, sample)):
        column.notes.append(f"{name} mixes words and numbers, so it is compared and sorted as text.")

    if query.mentions(name):
        note_lookalikes(column, cells, query)


def is_mostly(pattern: re.Pattern[str], cells: list[str]) -> bool:
    matching = [cell for cell in cells if len(cell) <= 60 and pattern.fullmatch(cell)]
    return 2 * len(matching) >= len(cells)


def by_truth(text: str) -> str:
    """A sort key under which TRUE, true and SQL's own true are equal."""
    return TRUTH_VALUES.get(text.lower(), text)


def note_lookalikes(column: Column, cells: list[str], query: Query) -> None:
    """Note two spellings of one value, in the column or in the query. A filter or a group would keep them apart."""
    spellings: dict[str, str] = {}
    for cell in cells:
        other = spellings.setdefault(simplify(cell), cell)
        if other != cell:
            column.notes.append(f"{column.name} has both {show(other)} and {show(cell)}, which count as different.")
            return
    for text in query.strings:
        cell = spellings.get(simplify(text), text)
        if cell != text:
            column.notes.append(f"{column.name} has {show(cell)}, which is not equal to the query's {show(text)}.")
            return


def simplify(text: str) -> str:
    """Text without its differences of case, width, spacing and apostrophes."""
    if not text.isascii():
        text = INVISIBLE.sub("", unicodedata.normalize("NFKC", text)).replace("’", "'")
    return " ".join(text.casefold().split())
