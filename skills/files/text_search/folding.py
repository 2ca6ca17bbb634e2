"""Folds text, so that two texts that look the same become equal."""

import re
import unicodedata

INVISIBLE = re.compile(
    "[\u00ad\u034f\u180e\u200b-\u200d\u2060-\u2064\ufeff]"  # Soft hyphens, joiners and zero-width spaces.
    "|[\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]"  # Marks of writing direction.
    "|[\ufe00-\ufe0f\U000e0100-\U000e01ef]"  # Variation selectors, as after an emoji.
    "|\x1b\\[[0-9;]*m"  # A terminal's colours, as in logs.
)
# Unicode's own compatibility forms (NFKC) cover spaces, ligatures and full-width letters, but not these.
LOOKALIKES = {
    **dict.fromkeys("‘’‚‛ʼʻ′´", "'"),
    **dict.fromkeys("“”„‟″«»〝〞", '"'),
    **dict.fromkeys("‐‑‒–—―−﹘", "-"),
    **dict.fromkeys("・･‧∙", "·"),
    **dict.fromkeys("\u2028\u2029\u0085", " "),
    "⁄": "/",
    "〜": "~",
    # Radicals that text copied from a PDF has in place of the characters.
    **dict(
        zip(
            "⺠⻄⻅⻆⻉⻋⻓⻔⻘⻙⻚⻛⻜⻝⻢⻣⻤⻥⻦⻧⻨⻩⻬⻮⻰⻳",
            "民西见角贝车长门青韦页风飞食马骨鬼鱼鸟卤麦黄齐齿龙龟",
            strict=True,
        )
    ),
}
LOOKALIKE = re.compile(f"[{''.join(LOOKALIKES)}]")


def fold(text: str, *, case_sensitive: bool = False) -> str:
    """Text in its plainest form. It keeps its line feeds, so lines keep their numbers."""
    if not text.isascii() or "\x1b" in text:
        text = INVISIBLE.sub("", text)
        text = LOOKALIKE.sub(lambda match: LOOKALIKES[match[0]], text)
        # NFKC makes a fraction slash of its own, from ½.
        text = unicodedata.normalize("NFKC", text).replace("⁄", "/")
    if case_sensitive:
        return text
    # Turkish has an i with and without a dot, in both cases.
    text = text.casefold().replace("i\u0307", "i").replace("ı", "i")
    # Case folding takes a few letters apart.
    return unicodedata.normalize("NFC", text)
