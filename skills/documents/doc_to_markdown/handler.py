"""Checks the path, tells what kind of file it is, and hands it to the reader for that kind."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from converted import Converted, refuse
from ocr import Ocr

from skillrack import Context, SkillError

MAX_BYTES = 100 * 1024 * 1024


def run(doc_path: str, ctx: Context, ocr: bool = False, pages: str | None = None) -> dict[str, Any]:
    root = ctx.workspace.resolve()
    file = (root / doc_path).resolve()
    if not file.is_relative_to(root):
        raise refuse(f"{doc_path} is outside the workspace, {root}.", "permission_denied")
    if not file.is_file():
        raise refuse(f"There is no file {doc_path} in {root}.")
    if file.stat().st_size > MAX_BYTES:
        raise refuse(f"{doc_path} is over {MAX_BYTES >> 20} MiB. Split it.", "too_large")

    kind = _kind_of(file)
    if pages and kind != "pdf":
        raise SkillError(f"Only a PDF has pages. Leave `pages` out for {doc_path}.", "invalid_arguments", ["pages"])
    if kind == "text":
        return asdict(_from_text(file))
    return asdict(_convert(file, kind, Ocr(ctx) if ocr else None, pages))


def _kind_of(file: Path) -> str:
    with file.open("rb") as opened:
        start = opened.read(1024)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise refuse(f"{file.name} is an old .doc file, or has a password. Save it as a plain DOCX or PDF.")
    if file.suffix.lower() in (".md", ".markdown", ".txt"):
        return "text"
    if start.startswith(b"PK"):
        return "docx"
    if b"%PDF" in start:
        return "pdf"
    raise refuse(f"{file.name} is not a PDF, DOCX, Markdown or text file.")


def _from_text(file: Path) -> Converted:
    try:
        return Converted(file.read_text(encoding="utf-8-sig").strip())
    except UnicodeDecodeError:
        raise refuse(f"The encoding of {file.name} is not UTF-8. Save it as UTF-8.") from None


def _convert(file: Path, kind: str, ocr: Ocr | None, pages: str | None) -> Converted:
    try:
        if kind == "docx":
            from from_docx import from_docx

            return from_docx(file, ocr)
        from from_pdf import from_pdf

        return from_pdf(file, ocr, pages)
    except (MemoryError, SkillError):
        raise
    except Exception as error:  # The parsers raise all kinds for a damaged file.
        reason = f"is damaged, or is another kind of file ({error!r:.200})"
        if "Password" in repr(error):
            reason = "has a password"
        raise refuse(f"{file.name} {reason}. Save it again as a plain PDF or DOCX.") from None
