from pathlib import Path

from skillrack import File, Image


def run():
    return ["A pixel and its size.", Image(Path(__file__).with_name("pixel.png")), File(b"[1, 1]", name="size.json")]
