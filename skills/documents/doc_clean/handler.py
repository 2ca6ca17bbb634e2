import re
import unicodedata

import ftfy

HAN = "\u3400-\u9fff，。！？；：、"
# A number alone on its line may be data, so only forms that say "page" go.
PAGE_NUMBER = re.compile(
    r"^ *(?:page \d+(?: of \d+)?|[-–—] \d+ [-–—]|第 ?\d+ ?页(?:[，,/ ]*共 ?\d+ ?页)?) *$", re.IGNORECASE | re.MULTILINE
)


def run(text: str) -> dict[str, str]:
    # Chinese punctuation is full-width by right, and quotes are the author's.
    text = ftfy.fix_text(text, fix_character_width=False, uncurl_quotes=False, unescape_html=False)
    pieces = re.split(r"(^```.*?^```)", text, flags=re.DOTALL | re.MULTILINE)
    return {"text": "".join(piece if number % 2 else tidy(piece) for number, piece in enumerate(pieces)).strip()}


def tidy(text: str) -> str:
    text = re.sub("[\u00ad\u200b\u2060]", "", text).replace("\u00a0", " ").replace("\f", "\n")
    text = re.sub("[０-９Ａ-Ｚａ-ｚ]+", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    text = PAGE_NUMBER.sub("", "\n".join(line.rstrip() for line in text.split("\n")))
    words = set(re.findall("[a-z]+", text.lower()))
    # "inter-\nnational" is joined if the text has that word elsewhere. "well-\nknown" keeps its hyphen.
    text = re.sub(
        r"\b([A-Za-z]{2,})-\n([a-z]{2,})",
        lambda halves: ("" if (halves[1] + halves[2]).lower() in words else "-").join(halves.groups()),
        text,
    )
    text = re.sub(r"(?<=\S)[ \t]{2,}(?=\S)", " ", text)
    text = re.sub(rf"(?:[{HAN}] ){{3,}}[{HAN}]", lambda spaced: spaced[0].replace(" ", ""), text)
    return re.sub(r"\n{3,}", "\n\n", text)
