from pathlib import Path
from typing import Any

from skillrack import Context, SkillError

MAX_BYTES = 100 * 1024 * 1024


def refuse(message: str, code: str = "invalid_arguments") -> SkillError:
    return SkillError(message, code, ["doc_path"])


def run(doc_path: str, ctx: Context) -> dict[str, Any]:
    root = ctx.workspace.resolve()
    file = (root / doc_path).resolve()
    if not file.is_relative_to(root):
        raise refuse(f"{doc_path} is outside the workspace, {root}.", "permission_denied")
    if not file.is_file():
        raise refuse(f"There is no file {doc_path} in {root}.")
    if file.stat().st_size > MAX_BYTES:
        raise refuse(f"{doc_path} is over {MAX_BYTES >> 20} MiB. Split it.", "too_large")
    markdown, scanned = convert(file)
    if scanned and not markdown:
        raise refuse(f"{doc_path} is a scanned PDF: its pages are pictures with no text. Run OCR on it first.")
    return {"markdown": markdown, "scanned_pages": scanned}


def convert(file: Path) -> tuple[str, list[int]]:
    with file.open("rb") as opened:
        start = opened.read(1024)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise refuse(f"{file.name} is an old .doc file, or has a password. Save it as a plain DOCX or PDF.")
    if file.suffix.lower() in (".md", ".markdown", ".txt"):
        try:
            return file.read_text(encoding="utf-8-sig").strip(), []
        except UnicodeDecodeError:
            raise refuse(f"The encoding of {file.name} is not UTF-8. Save it as UTF-8.") from None
    if not start.startswith(b"PK") and b"%PDF" not in start:
        raise refuse(f"{file.name} is not a PDF, DOCX, Markdown or text file.")
    try:
        if start.startswith(b"PK"):
            from from_docx import from_docx

            return from_docx(file), []
        from from_pdf import from_pdf

        return from_pdf(file)
    except MemoryError:
        raise
    except Exception as error:  # The parsers raise all kinds for a damaged file.
        why = (
            "has a password"
            if "Password" in repr(error)
            else f"is damaged, or is another kind of file ({error!r:.200})"
        )
        raise refuse(f"{file.name} {why}. Save it again as a plain PDF or DOCX.") from None
