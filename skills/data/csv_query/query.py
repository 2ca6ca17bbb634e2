"""What the text of a query shows about how it uses each column."""

import re
import unicodedata

TOKEN = re.compile(
    r"""
      --[^\n]* | /\*.*?\*/                      # Comments.
    | '(?:[^']|'')*'                            # A string.
    | "(?:[^"]|"")*" | \[[^\]]*\] | `[^`]*`     # A quoted name.
    | [\w$\x80-\U0010ffff]+ | \S
    """,
    re.VERBOSE | re.DOTALL,
)
TEXT_FUNCTIONS = {"replace", "substr", "substring", "trim", "ltrim", "rtrim", "instr", "length"}
NUMBER_FUNCTIONS = {"sum", "avg", "total", "round", "abs", "cast"}
CHOOSING_FUNCTIONS = {"min", "max", "coalesce", "ifnull", "nullif"}
FRACTION_MAKERS = {"real", "float", "double", "avg", "round", "julianday"}
DECIMAL = re.compile(r"\b\d+\.|\.\d")
OPERATORS = {"+", "-", "*", "/", "%"}


class Query:
    def __init__(self, sql: str) -> None:
        self.sql = unicodedata.normalize("NFC", sql)  # As the file's text is.
        self.tokens: list[str] = [token for token in TOKEN.findall(self.sql) if not token.startswith(("--", "/*"))]
        self.strings = [unquote(token) for token in self.tokens if token.startswith("'")]
        self._has_subquery = sum(token.lower() == "select" for token in self.tokens) > 1
        self._positions: dict[str, list[int]] = {}
        for position, token in enumerate(self.tokens):
            if not token.startswith("'"):
                self._positions.setdefault(unquote(token).lower(), []).append(position)

    def mentions(self, name: str) -> bool:
        return name.lower() in self._positions

    def edits_text_of(self, name: str) -> bool:
        """Whether the column goes into a function such as replace(), which expects the cells as typed."""
        for position in self._positions.get(name.lower(), []):
            if self._function_at(position) in TEXT_FUNCTIONS or self._token(position + 1) in ("like", "glob"):
                return True
        return False

    def computes_with(self, name: str) -> bool:
        """Whether the column goes into a function such as sum(), or stands next to an operator."""
        for position in self._positions.get(name.lower(), []):
            neighbours = {self._token(self._start_of(position) - 1), self._token(position + 1)}
            if neighbours & OPERATORS or self._reaches_number_function(position):
                return True
        return False

    def picks_from(self, name: str) -> bool:
        """Whether the column may go into a function such as max(), whose result has lost the column's sort order."""
        if self._has_subquery:  # There it can get any other name.
            return any(token.lower() in CHOOSING_FUNCTIONS for token in self.tokens)
        return any(
            self._function_at(position) in CHOOSING_FUNCTIONS for position in self._positions.get(name.lower(), [])
        )

    def may_divide_integers(self, fraction_columns: list[str]) -> bool:
        """Whether the query has a division with nothing on either side that makes a fraction."""
        makers = FRACTION_MAKERS | {name.lower() for name in fraction_columns}
        for position, token in enumerate(self.tokens):
            if token != "/":
                continue
            operands = self._operands_of(position)
            has_decimal = DECIMAL.search("".join(operands))
            if not has_decimal and makers.isdisjoint(unquote(each).lower() for each in operands):
                return True
        return False

    def quoting_notes(self, column_names: list[str]) -> list[str]:
        """Notes on names that SQLite reads as text or as numbers, with no error."""
        columns = {name.lower() for name in column_names}
        known = {"data", *columns, *self._aliases()}
        notes = []
        for position, token in enumerate(self.tokens):
            name = unquote(token)
            is_column = name.lower() in columns
            if token.startswith('"') and name.lower() not in known:
                notes.append(f"{token} is no column, so SQLite read it as text.")
            elif is_column and token.startswith("'") and self._stands_for_a_column(position):
                notes.append(f"{token} was read as text. For the column, write [{name}].")
            elif is_column and token.isdecimal() and self._stands_for_a_column(position):
                notes.append(f"{token} was read as a number. For the column, write [{name}].")
        return list(dict.fromkeys(notes))

    def _aliases(self) -> set[str]:
        """The names that the query itself defines, with `AS name` or `name AS (...)`."""
        aliases = set()
        for position, token in enumerate(self.tokens):
            follows_as = self._token(position - 1) == "as"
            names_subquery = self._token(position + 1) == "as" and self._token(position + 2) == "("
            if follows_as or names_subquery:
                aliases.add(unquote(token).lower())
        return aliases

    def _stands_for_a_column(self, position: int) -> bool:
        if self._function_at(position) in {*NUMBER_FUNCTIONS, "min", "max", "count"}:
            return True
        return self._token(position - 1) in ("select", "where", "by") or self._token(position + 1) == "from"

    def _reaches_number_function(self, position: int) -> bool:
        """Whether a name's value goes into a function such as sum(), even by way of CASE or coalesce()."""
        start = self._start_of(position)
        if self._token(start - 1) not in ("(", "distinct", "then", "else"):
            return False
        if self._token(position + 1) not in (")", ",", "as", "when", "else", "end"):
            return False  # It is only tested, as in sum(city = 'Bonn').
        depth = 0
        for earlier in reversed(range(start)):
            if self.tokens[earlier] == ")":
                depth += 1
            elif self.tokens[earlier] == "(" and depth:
                depth -= 1
            elif self.tokens[earlier] == "(" and self._token(earlier - 1) not in CHOOSING_FUNCTIONS:
                return self._token(earlier - 1) in NUMBER_FUNCTIONS
        return False

    def _operands_of(self, slash: int) -> list[str]:
        """The tokens that are worked out before a division: the factors on its left, and the one on its right."""
        start = slash
        while self._token(start) in ("*", "/", "%", "."):
            start = self._other_bracket(start - 1) - 1
            if self._token(start + 1) == "(" and self._token(start).isidentifier():  # A function's name.
                start -= 1
        end = slash + 1
        if self._token(end).isidentifier() and self._token(end + 1) == "(":
            end += 1
        end = self._other_bracket(end)
        if self._token(end + 1) == ".":
            end += 2
        return self.tokens[max(start + 1, 0) : end + 1]

    def _other_bracket(self, position: int) -> int:
        """The position of the bracket that goes with this one. For any other token, its own."""
        directions = {"(": 1, ")": -1}
        depth = step = directions.get(self._token(position), 0)
        while depth and self._token(position):
            position += step
            depth += directions.get(self._token(position), 0)
        return position

    def _function_at(self, position: int) -> str:
        """The function whose first argument starts with the name at this position, or an empty string."""
        start = self._start_of(position)
        if self._token(start - 1) == "(":
            return self._token(start - 2)
        return ""

    def _start_of(self, position: int) -> int:
        """Where a name starts, with the table in `data.name`."""
        return position - 2 if self._token(position - 1) == "." else position

    def _token(self, position: int) -> str:
        if 0 <= position < len(self.tokens):
            return self.tokens[position].lower()
        return ""


def unquote(token: str) -> str:
    quote = token[0]
    if quote in "'\"`":
        return token[1:-1].replace(quote * 2, quote)
    if quote == "[":
        return token[1:-1]
    return token
