"""Compares doc_to_markdown with markitdown and pdfplumber on the PDF and DOCX files below a folder.

    pip install 'markitdown[pdf,docx]'
    python benchmarks/documents.py FOLDER [--each] [--ocr]

What a file says is taken from a reader that none of the three uses for text: PDFium for a PDF, and the XML itself for
a DOCX. "Words" is the share of its words that a converter gives, and "pairs" the share of its pairs of neighbouring
words, which falls when the order is mixed up. Each is the mean over the files that have text.

With --ocr, the first page of each of `SCANNED` is turned into a picture instead, and doc_to_markdown reads that.
"""

import html
import itertools
import logging
import os
import re
import statistics
import sys
import tempfile
import time
import unicodedata
import zipfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import anyio
import pdfplumber
import pypdfium2
import tomlkit
from markitdown import MarkItDown
from mcp import Client, StdioServerParameters

SKILL = Path(__file__).parents[1] / "skills/documents/doc_to_markdown"
# A row from each of some tables in the two projects' samples, model-labelled from pictures of the pages.
ROWS = [
    ("word365_structure.pdf", "En-tête 1|En-tête 2|En-tête 3"),
    ("issue-336-example.pdf", "二级公路|二|0.3333|Q＜15000|20＜μ≤30"),
    ("table-curves-example.pdf", "Anaemia|Common|Common|Common"),
    ("issue-140-example.pdf", "Action date and time|Action taken|Actor|Approval type|Attached documents|Comments"),
    ("senate-expenditures.pdf", "||BAIN, J MATTHEW|||DISTRICT DIRECTOR|37,499.96"),
    ("SPARSE-2024-INV-1234_borderless_table.pdf", "SKU-9201||780|778||OK"),
    ("REPAIR-2022-INV-001_multipage.pdf", "Body Labor|2|150|300"),
    ("movie-theater-booking-2024.pdf", "12/20/24|12/31/24|48|$12,500.00|$11,250.00"),
]
SCANNED = {
    "English": ["test.pdf", "issue-598-example.pdf", "cupertino_usd_4-6-16.pdf", "senate-expenditures.pdf"],
    "Chinese": ["issue-336-example.pdf", "issue-461-example.pdf", "issue-71-duplicate-chars.pdf"],
}
_SCAN_DPI = 150
_NOT_TEXT = re.compile(r"</?(sup|sub)>|\]\([^)\s]*\)|\(cid:\d+\)")
_LOSS = 0.05


@dataclass
class Output:
    text: str
    """Empty if the converter failed."""
    has_notes: bool
    seconds: float


def reference_text(file: Path) -> str:
    if file.suffix == ".pdf":
        try:
            pages = [page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(file)]
        except pypdfium2.PdfiumError:
            return ""
        return "\n".join(pages).replace("\ufffe", "-")  # Its mark for a hyphen at the end of a line.
    with zipfile.ZipFile(file) as archive:
        names = [name for name in archive.namelist() if re.fullmatch(r"word/(document|footnotes|endnotes)\.xml", name)]
        xml = "".join(archive.read(name).decode() for name in names)
    xml = re.sub(r"<mc:Fallback.*?</mc:Fallback>", "", xml, flags=re.DOTALL)
    texts = re.findall(r"<[wm]:t(?: [^>]*)?>([^<]*)|</w:p>|<w:(?:tab|br)\b|</m:r>", xml)
    return html.unescape("".join(text or " " for text in texts))


def words_of(text: str) -> list[str]:
    """Runs of letters, runs of digits, and single Chinese characters."""
    text = unicodedata.normalize("NFKC", _NOT_TEXT.sub("", text).replace("<br>", " "))
    return re.findall(r"[\u3400-\u9fff]|\d+|[^\W\d_\u3400-\u9fff]+", text)


def share_kept(wanted: list[Any], given: list[Any]) -> float:
    return (Counter(wanted) & Counter(given)).total() / len(wanted)


def with_markitdown(file: Path, converter: MarkItDown) -> str:
    return str(converter.convert_local(file).markdown)


def with_pdfplumber(file: Path, _: MarkItDown) -> str:
    """Each page's text and then its tables, with the default settings."""
    lines = []
    with pdfplumber.open(file) as pdf:
        for page in pdf.pages:
            lines.append(page.extract_text())
            for row in itertools.chain(*page.extract_tables()):
                lines.append("|" + "|".join((cell or "").replace("\n", " ") for cell in row) + "|")
            page.close()
    return "\n".join(lines)


def run_rivals(files: list[Path]) -> dict[str, dict[Path, Output]]:
    outputs: dict[str, dict[Path, Output]] = defaultdict(dict)
    converter = MarkItDown()
    for name, convert in {"markitdown": with_markitdown, "pdfplumber": with_pdfplumber}.items():
        for file in files:
            if name == "pdfplumber" and file.suffix != ".pdf":
                continue
            start = time.perf_counter()
            try:
                text = convert(file, converter)
            except Exception:
                text = ""
            outputs[name][file] = Output(text, False, time.perf_counter() - start)
    return outputs


async def run_skill(files: list[Path], folder: Path, scratch: Path, ocr: bool = False) -> dict[Path, Output]:
    """Through a real server, with the skill confined."""
    grant = {"path": str(SKILL), "read": ["${workspace}"]}
    skills = [str(SKILL), str(SKILL.with_name("doc_ocr"))] if ocr else [str(SKILL)]
    config = {"state": "state", "skills": skills, "workspace": str(folder), "grants": {SKILL.name: grant}}
    (scratch / "skillrack.toml").write_text(tomlkit.dumps(config), encoding="utf-8")
    arguments = ["-m", "skillrack", "serve"]
    server = StdioServerParameters(command=sys.executable, args=arguments, cwd=scratch, env=dict(os.environ))
    outputs = {}
    async with Client(server) as client:
        for file in [files[0], *files]:  # The first call waits for the install.
            call: dict[str, Any] = {"doc_path": str(file.relative_to(folder))}
            if ocr:
                call["ocr"] = True
            start = time.perf_counter()
            result = await client.call_tool(SKILL.name, call)
            data = result.structured_content.get("data") or {}
            has_notes = result.is_error or bool(data.get("notes"))
            outputs[file] = Output(data.get("markdown", ""), has_notes, time.perf_counter() - start)
    return outputs


def count_rows(outputs: dict[Path, Output]) -> str:
    """How many of `ROWS` are given with exactly their cells."""
    by_name = {file.name: output.text for file, output in outputs.items()}
    found = []
    for name, row in ROWS:
        if name in by_name:
            lines = by_name[name].replace(" ", "").split("\n")
            found.append(f"|{row.replace(' ', '')}|" in lines)
    return f"{sum(found)} of {len(found)}"


def report(name: str, outputs: dict[Path, Output], references: dict[Path, list[str]], *, each: bool) -> None:
    words, pairs = [], []
    losses = silent_losses = 0
    for file, output in outputs.items():
        wanted, given = references[file], words_of(output.text)
        words.append(share_kept(wanted, given))
        pairs.append(share_kept(list(itertools.pairwise(wanted)), list(itertools.pairwise(given))))
        if words[-1] < 1 - _LOSS:
            losses += 1
            silent_losses += not output.has_notes
        if each:
            print(f"  {name} {file.name}: words {words[-1]:.1%}, pairs {pairs[-1]:.1%}, notes {output.has_notes}")
    seconds = sum(output.seconds for output in outputs.values())
    print(
        f"{name}, {len(outputs)} files: words {statistics.mean(words):.1%}, pairs {statistics.mean(pairs):.1%}, "
        f"over {_LOSS:.0%} lost in {losses} ({silent_losses} with no note at all), "
        f"rows {count_rows(outputs)}, {seconds:.0f} s"
    )


def measure_ocr(folder: Path, scratch: Path, *, each: bool) -> None:
    work = scratch / "work"
    work.mkdir()
    references = {}
    for name in itertools.chain(*SCANNED.values()):
        page = pypdfium2.PdfDocument(next(folder.rglob(name)))[0]
        references[work / name] = words_of(page.get_textpage().get_text_range())
        page.render(scale=_SCAN_DPI / 72, grayscale=True).to_pil().save(work / name, resolution=_SCAN_DPI)
    outputs = anyio.run(run_skill, list(references), work, scratch, True)
    for language, names in SCANNED.items():
        report(language, {work / name: outputs[work / name] for name in names}, references, each=each)


def compare(folder: Path, scratch: Path, *, each: bool) -> None:
    references = {}
    for file in sorted([*folder.rglob("*.pdf"), *folder.rglob("*.docx")]):
        words = words_of(reference_text(file))
        if len(words) > 1:
            references[file] = words
    files = list(references)
    outputs = {"doc_to_markdown": anyio.run(run_skill, files, folder, scratch)}
    outputs |= run_rivals(files)
    for suffix in (".pdf", ".docx"):
        for name, by_file in outputs.items():
            of_kind = {file: output for file, output in by_file.items() if file.suffix == suffix}
            if of_kind:
                report(f"{suffix} {name}", of_kind, references, each=each)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    logging.disable(logging.WARNING)
    measure = measure_ocr if "--ocr" in sys.argv else compare
    with tempfile.TemporaryDirectory() as temporary:
        measure(Path(sys.argv[1]).resolve(), Path(temporary), each="--each" in sys.argv)
