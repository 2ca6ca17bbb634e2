"""Reads the lines of text in a picture with RapidOCR. Its package holds the models, so nothing is downloaded."""

import base64
import io
import math
import os
from functools import cache
from typing import Any

import onnxruntime
from PIL import Image
from rapidocr import RapidOCR

from skillrack import SkillError

Line = dict[str, Any]

_MAX_THREADS = 4
_SURE = 0.9
_ENOUGH = 0.6
"""The share of the text that must be level and read surely, for a picture to count as the right way up."""


def run(image: str) -> dict[str, Any]:
    picture = _decode(image)
    tries = []
    for degrees in (0, 90, 270, 180):
        lines = _read(picture.rotate(degrees, expand=True))
        share = _share_read_well(lines)
        tries.append((share, {"lines": lines, "turned": degrees}))
        if share >= _ENOUGH or not lines:
            break
    return max(tries, key=lambda each: each[0])[1]


def _decode(image: str) -> Image.Image:
    try:
        return Image.open(io.BytesIO(base64.b64decode(image)), formats=["JPEG", "PNG"]).convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise SkillError(
            f"image is not a PNG or JPEG file in base64: {error}", "invalid_arguments", ["image"]
        ) from None


@cache
def _engine() -> RapidOCR:
    onnxruntime.disable_telemetry_events()
    settings = {
        "Global.log_level": "error",
        "Global.text_score": 0,  # A doubtful line is reported as such, and not dropped.
        "Global.use_cls": False,  # It would turn each line of an upside-down page, and leave them in reverse order.
        # With no number, the runtime tries to pin its threads to cores, which the sandbox refuses.
        "EngineConfig.onnxruntime.intra_op_num_threads": min(os.cpu_count() or 1, _MAX_THREADS),
    }
    return RapidOCR(params=settings)


def _read(picture: Image.Image) -> list[Line]:
    result = _engine()(picture)
    if not getattr(result, "txts", None):
        return []
    lines = []
    for corners, text, confidence in zip(result.boxes, result.txts, result.scores, strict=True):
        if text.strip():
            lines.append({"text": text.strip(), "confidence": float(confidence), "corners": corners.tolist()})
    return lines


def _share_read_well(lines: list[Line]) -> float:
    """Of the area that the lines cover."""
    total = read_well = 0.0
    for line in lines:
        top_left, top_right, _, bottom_left = line["corners"]
        width, height = math.dist(top_left, top_right), math.dist(top_left, bottom_left)
        total += width * height
        if line["confidence"] >= _SURE and width > height / 2:
            read_well += width * height
    return read_well / total if total else 0
