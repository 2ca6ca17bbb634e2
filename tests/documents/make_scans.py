"""Draws scans.pdf and sign.png, which have their text only as pixels. Needs Pillow, DejaVu Sans and a Chinese font.

python tests/documents/make_scans.py LATIN_FONT CHINESE_FONT
"""

import sys
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

HERE = Path(__file__).parent
LATIN, CHINESE = (ImageFont.truetype(file, 32) for file in sys.argv[1:3])


def draw(size, *texts):
    """Each text is its left, its baseline and its characters."""
    page = Image.new("L", size, "white")
    pen = ImageDraw.Draw(page)
    for left, baseline, text in texts:
        for character in text:
            font = LATIN if character.isascii() else CHINESE
            pen.text((left, baseline), character, font=font, anchor="ls")
            left += font.getlength(character)
    return page


cells = []
for row, texts in enumerate([("Part", "Due", "Amount"), ("First", "April", "2,227"), ("Second", "May", "1,300")]):
    for column, text in enumerate(texts):
        cells.append((60 + 250 * column, 220 + 55 * row, text))
askew = draw((800, 450), (60, 100, "Interest on the loan is 6.5% per year."), *cells).rotate(
    2, Image.BICUBIC, fillcolor="white"
)
upside_down = draw((800, 450), (60, 100, "借款金额为人民币30万元。"), (60, 300, "Filed.")).rotate(180)
askew.save(HERE / "scans.pdf", save_all=True, append_images=[upside_down], resolution=300, quality=50)
draw((600, 400), (200, 200, "出口 Exit")).save(HERE / "sign.png")
