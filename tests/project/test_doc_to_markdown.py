"""The skill doc_to_markdown, on a real server. Its packages come from the index, so this runs in CI alone."""

import os
import shutil
import zipfile

import pytest

import pdf_cases
import word_cases
from harness import PROJECT, needs
from pdf_files import pdf, picture, text
from word_files import docx, paragraph

pytestmark = pytest.mark.timeout(900)


def add_skills(home, *names, **settings):
    needs(os.environ.get("CI"), "CI=true, since it uses the package index")
    for name in names:
        shutil.copytree(PROJECT / "skills/documents" / name, home.skills / name)
    grant = {"path": "skills/doc_to_markdown", "read": ["${workspace}"]}
    home.config(workspace="work", grants={"doc_to_markdown": grant}, **settings)


async def convert(session, home, name, content, **arguments):
    """The result, or the error."""
    (home.work / name).write_bytes(content)
    envelope = await session.call("doc_to_markdown", doc_path=name, **arguments)
    return envelope.get("data") or envelope["error"]


def shortened(notes, expected):
    """Each note as the expected words that it has, or whole if it has none."""
    return [next((words for words in expected if words in note), note) for note in notes]


async def test_content_is_kept_or_a_note_says_what_became_of_it(home):
    add_skills(home, "doc_to_markdown")
    wrong = {}
    async with home.connect() as session:
        for suffix, cases in {"docx": word_cases.CASES, "pdf": pdf_cases.CASES}.items():
            for name, (content, markdown, *notes) in cases.items():
                result = await convert(session, home, f"{name}.{suffix}", content)
                if result.get("markdown") != markdown or shortened(result["notes"], notes) != notes:
                    wrong[f"{name}.{suffix}"] = result
        assert not wrong, "\n".join(f"{name}: {result}" for name, result in wrong.items())

        three_pages = pdf(text(70, 100, "One."), picture(0, 0, 600, 800), text(70, 100, "Three."))
        part = await convert(session, home, "a.pdf", three_pages, pages="2-9")
        assert (part["markdown"], part["scanned_pages"]) == ("Three.", [2])
        await check_refusals(session, home, three_pages)


async def check_refusals(session, home, three_pages):
    with zipfile.ZipFile(home.work / "other.zip", "w") as archive:
        archive.writestr("a.txt", "a")
    unmapped = pdf(text(70, 100, "abcdef", font="Unmapped"))
    refusals = [
        (three_pages, {"pages": "4"}, "invalid_arguments", "The file has 1-3."),
        (three_pages, {"pages": "2"}, "invalid_arguments", "Call again with ocr: true"),
        (three_pages, {"ocr": True}, "unavailable", "needs the skill doc_ocr"),
        (unmapped, {}, "invalid_arguments", "no text to copy"),
        (docx(paragraph("a")), {"pages": "1"}, "invalid_arguments", "Only a PDF has pages"),
        (docx(" " * 51 * 2**20), {}, "too_large", "50 MiB of XML"),
        (docx("<w:p>"), {}, "invalid_arguments", "is damaged"),
        ((home.work / "other.zip").read_bytes(), {}, "invalid_arguments", "no Word document"),
    ]
    for content, arguments, code, words in refusals:
        error = await convert(session, home, "refused", content, **arguments)
        assert error["code"] == code, error
        assert words in error["message"]


async def test_ocr_is_installed_at_its_first_use_and_reads_english_and_chinese(home):
    add_skills(home, "doc_to_markdown", "doc_ocr")
    scan = (PROJECT / "tests/documents/scans.pdf").read_bytes()
    sign = (PROJECT / "tests/documents/sign.png").read_bytes()
    async with home.connect() as session:
        assert await session.names() == ["doc_to_markdown"]
        assert "ocr: true" in (await convert(session, home, "scans.pdf", scan))["message"]
        assert "rapidocr" not in home.stderr

        result = await convert(session, home, "scans.pdf", scan, ocr=True)
        while "still being installed" in result.get("message", ""):
            result = await convert(session, home, "scans.pdf", scan, ocr=True)
        assert "rapidocr" in home.stderr
        in_word = await convert(session, home, "sign.docx", docx(paragraph(word_cases.PICTURE), sign), ocr=True)

    english, table, chinese, stamp = result["markdown"].split("\n\n")
    assert english == "Interest on the loan is 6.5% per year."
    assert table == "| Part | Due | Amount |\n| --- | --- | --- |\n| First | April | 2,227 |\n| Second | May | 1,300 |"
    assert (chinese, stamp) == ("借款金额为人民币30万元。", "Filed.")
    assert result["scanned_pages"] == []
    assert "read by OCR" in result["notes"][0]
    assert in_word["markdown"] == "[Picture: A map]\n\n出口 Exit"
