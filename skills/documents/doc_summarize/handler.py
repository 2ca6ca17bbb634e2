"""Each pick is the sentence richest in frequent terms. Those then count for less, so that the next adds something."""

import math
import re
from collections import Counter
from functools import cache

import pysbd
import snowballstemmer
from markdown_it import MarkdownIt

HAN = "\u3400-\u9fff"
STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all also an and any are as at be been before but by can could did do does each for from had has
        have he her his how i if in into is it its may more most must no not of on one only or other our shall she
        should so some such than that the their them then there these they this those to under up was we were what
        when which while who will with would you your""",
    )
)
# The splitter's time grows with the square of a paragraph's length.
LONGEST_PARAGRAPH = 5000


def run(text: str, max_sentences: int) -> dict[str, list[str]]:
    sentences = list(dict.fromkeys(sentence for paragraph in paragraphs(text) for sentence in split(paragraph)))
    bags = [terms(sentence) for sentence in sentences]
    weights = {term: math.log(count + 0.2) for term, count in Counter(term for bag in bags for term in bag).items()}
    chosen: set[int] = set()
    while len(chosen) < min(max_sentences, len(sentences)):
        best = max(
            (number for number in range(len(sentences)) if number not in chosen),
            # An opening sentence tends to state the subject, and a short one to say little.
            key=lambda number: (
                sum(map(weights.__getitem__, bags[number]))
                / math.sqrt(len(bags[number]) + 4)
                * (1 + 0.5 / (1 + number))
            ),
        )
        chosen.add(best)
        weights |= {term: weights[term] / 4 for term in bags[best]}
    return {"summary": [sentences[number] for number in sorted(chosen)]}


def paragraphs(text: str) -> list[str]:
    """Prose only: no headings, tables or code."""
    tokens = MarkdownIt("commonmark", {"html": False}).enable("table").parse(text)
    inlines = (tokens[at + 1] for at, token in enumerate(tokens) if token.type == "paragraph_open")
    joined = (
        "".join("\n" if "break" in part.type else part.content for part in each.children or ()) for each in inlines
    )
    return [re.sub(f"(?<=[{HAN}，。])\n", "", paragraph).replace("\n", " ") for paragraph in joined]


def split(paragraph: str) -> list[str]:
    if len(paragraph) > LONGEST_PARAGRAPH:
        sentences = re.split(r"(?<=[。！？])|(?<=[a-z]{3}[.!?]) ", paragraph)
    else:
        sentences = pysbd.Segmenter("zh" if re.search(f"[{HAN}]", paragraph) else "en").segment(paragraph)
    return [sentence.strip() for sentence in sentences if sentence.strip()]


@cache
def stem(word: str) -> str:
    return str(snowballstemmer.stemmer("english").stemWord(word))


def terms(sentence: str) -> list[str]:
    """Chinese has no spaces, so pairs of neighbouring characters stand in for its words."""
    words = (stem(word) for word in re.findall(rf"[^\W\d_{HAN}]{{2,}}", sentence.lower()) if word not in STOP_WORDS)
    return sorted({*words, *re.findall(f"(?=([{HAN}]{{2}}))", re.sub("[的了和是在与及或]", " ", sentence))})
