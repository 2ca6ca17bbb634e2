"""Has the skill doc_ocr read pictures. That skill holds the engine, so this one installs and starts without it."""

import base64
import io
from typing import Any

from PIL import Image

from skillrack import Context, SkillError

MAX_PICTURES = 50
MAX_PIXELS_ACROSS = 2000  # The engine shrinks a larger picture to this.
_SURE = 0.9

READ_BY_OCR = "Text in pictures was read by OCR, which can miss or misread it. Check names and figures"
UNREAD = "Any text in pictures is missing. Call with ocr: true to read it"
UNSURE = "OCR is unsure of these lines"


class Ocr:
    """Reads up to `MAX_PICTURES` for one call."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._count = 0

    @property
    def is_used_up(self) -> bool:
        return self._count >= MAX_PICTURES

    def read(self, picture: Image.Image) -> dict[str, Any]:
        """The result of doc_ocr. Its positions are in the picture's pixels, if that is not too large."""
        self._count += 1
        self._ctx.progress(self._count - 1, message=f"Reading picture {self._count} by OCR")
        try:
            return dict(self._ctx.call("doc_ocr", {"image": _encode(picture)}))
        except SkillError as error:
            if error.code != "unknown_skill":
                raise
            message = "OCR needs the skill doc_ocr, which is missing or off. Copy its folder next to doc_to_markdown's."
            raise SkillError(message, "unavailable", ["ocr"]) from None


def unsure_texts(result: dict[str, Any]) -> list[str]:
    return [line["text"] for line in result["lines"] if line["confidence"] < _SURE]


def _encode(picture: Image.Image) -> str:
    """As a grey JPEG on white, in base64. That fits in a call's arguments."""
    picture = picture.convert("RGBA")
    picture.thumbnail((MAX_PIXELS_ACROSS, MAX_PIXELS_ACROSS))
    paper = Image.new("RGBA", picture.size, "white")
    file = io.BytesIO()
    Image.alpha_composite(paper, picture).convert("L").save(file, "JPEG", quality=80)
    return base64.b64encode(file.getvalue()).decode()
