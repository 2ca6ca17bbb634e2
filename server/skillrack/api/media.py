"""Images, sounds and files, which a handler can return in place of data."""

import binascii
import os
from typing import Any, ClassVar


class Media:
    """Bytes for the client, given directly or as the path of a file, which is read at once."""

    kind: ClassVar[str]
    default_type: ClassVar[str]

    def __init__(
        self,
        data: bytes | str | os.PathLike[str] | None = None,
        mime_type: str | None = None,
        *,
        path: str | os.PathLike[str] | None = None,
        name: str | None = None,
    ) -> None:
        source = path if data is None else data
        has_both = data is not None and path is not None
        if source is None or has_both:
            raise TypeError(f"{type(self).__name__} takes either bytes or a path")
        if isinstance(source, str | os.PathLike):
            name = name or os.path.basename(source)
            with open(source, "rb") as file:
                source = file.read()
        if name and not mime_type:
            import mimetypes

            mime_type = mimetypes.guess_type(name)[0]
        self.data = bytes(source)
        self.name = name or self.kind
        self.mime_type = mime_type or self.default_type

    def to_json(self) -> dict[str, Any]:
        """This as one of a result's `parts`. `part_from_json` reads it back."""
        data = binascii.b2a_base64(self.data, newline=False).decode()
        return {"kind": self.kind, "data": data, "mime_type": self.mime_type, "name": self.name}


class Image(Media):
    """A picture. PNG unless `mime_type` or the file name says otherwise."""

    kind = "image"
    default_type = "image/png"


class Audio(Media):
    """A sound. WAV unless `mime_type` or the file name says otherwise."""

    kind = "audio"
    default_type = "audio/wav"


class File(Media):
    """Any other file. The client receives it as an embedded resource."""

    kind = "file"
    default_type = "application/octet-stream"


def part_from_json(part: dict[str, Any]) -> Any:
    """One item of a result with media: a `Media`, or the plain data that stood beside it."""
    if part["kind"] == "data":
        return part["data"]
    classes = {"image": Image, "audio": Audio, "file": File}
    media_class = classes[part["kind"]]
    return media_class(binascii.a2b_base64(part["data"]), part["mime_type"], name=part["name"])
