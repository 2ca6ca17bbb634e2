from pathlib import Path

from skillrack import Image


def run():
    return Image(Path(__file__).with_name("pixel.png"))
