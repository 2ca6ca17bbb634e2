"""Tells which words of a parameter's name are abbreviations that a model may misread."""

import re

_FULL_WORDS = {
    "acct": "account",
    "addr": "address",
    "amt": "amount",
    "arg": "argument",
    "attr": "attribute",
    "cfg": "config",
    "cnt": "count",
    "col": "column",
    "ctry": "country",
    "cur": "currency",
    "cust": "customer",
    "dept": "department",
    "desc": "description",
    "dest": "destination",
    "dir": "directory",
    "dst": "destination",
    "dt": "date",
    "fmt": "format",
    "idx": "index",
    "img": "image",
    "lang": "language",
    "len": "length",
    "loc": "location",
    "msg": "message",
    "nm": "name",
    "no": "number",
    "num": "number",
    "pwd": "password",
    "prod": "product",
    "q": "query",
    "qty": "quantity",
    "req": "request",
    "sn": "serial_number",
    "src": "source",
    "str": "text",
    "tel": "phone",
    "ts": "timestamp",
    "txt": "text",
    "tz": "time_zone",
    "usr": "user",
    "val": "value",
}
# These look like abbreviations, but everyone knows them.
_WELL_KNOWN_TEXT = """
    x y z bcc bpm cc css csv db dns ftp gb gdp gps hdd html http https jpg jwt kb kg km mb md mm ms pdf ph png rgb rss
    sms smtp sql ssd ssh ssl svg tcp tls tsv ttl vpn xlsx xml
"""
_WELL_KNOWN = frozenset(_WELL_KNOWN_TEXT.split())


def abbreviations_in(words: list[str]) -> list[str]:
    """Return the abbreviations among the words of one name."""
    found = []
    for index, word in enumerate(words):
        is_last = index == len(words) - 1
        if word == "no" and not is_last:  # It is a word in no_cache, and short for "number" in order_no.
            continue
        if _is_abbreviation(word, is_whole_name=len(words) == 1):
            found.append(word)
    return found


def written_out(abbreviation: str) -> str:
    """Return the word that an abbreviation stands for, or "..." if that is not known."""
    return _FULL_WORDS.get(abbreviation, "...")


def _is_abbreviation(word: str, *, is_whole_name: bool) -> bool:
    if word in _WELL_KNOWN or not word.isascii() or not word.isalpha():
        return False
    if word in _FULL_WORDS:
        return True
    if len(word) == 1:
        return is_whole_name
    # A word with no vowel is most often the initials of others, as ddh is of ding dan hao (订单号).
    return not re.search("[aeiouy]", word)
