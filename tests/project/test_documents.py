"""On files that LibreOffice Writer saved. The skills' packages come from the index, so this runs in CI alone."""

import os
import shutil

import pytest

from harness import PROJECT, needs

pytestmark = pytest.mark.timeout(900)
EXPECTED = {
    "english": {
        "markdown": [
            "# Loan Agreement",
            "## Duties",
            "- Insure the ovens.",
            "2. The lender may change",
            "| First | 2026-04-01 |",
        ],
        "digest": [
            "The lender lends the borrower",
            "- Interest and term",
            "- 3 March 2026",
            "- $50,000",
            "| Second \\| third |",
        ],
        "review": [
            "| principal | $50,000 |",
            "| interest rate | 6.5% per year |",
            "| duration | 24 months |",
            "| penalty |",
        ],
    },
    "chinese": {
        "markdown": [
            "# 借款合同",
            "## 义务",
            "- 为设备投保。",
            "2. 出借人有权单方调整利率。",
            "| 第一期 | 2026-04-01 |",
        ],
        "digest": ["出借人向借款人提供借款", "- 利率与期限", "- 2026年3月3日", "- 人民币30万元", "| 第二期 |"],
        "review": [
            "| principal | 人民币30万元 |",
            "| interest rate | 4.35% |",
            "| duration | 24个月 |",
            "| one-sided change |",
        ],
    },
}


def lacking(pieces, text):
    """A PDF puts gaps between Chinese characters and digits, so spaces do not count."""
    return [piece for piece in pieces if piece.replace(" ", "") not in text.replace(" ", "")]


async def test_the_pipeline_reads_pdf_and_docx_in_english_and_chinese(home):
    needs(os.environ.get("CI"), "CI=true, since it uses the package index")
    home.config_file.unlink()
    home.cli("init", "--documents")
    shutil.copytree(PROJECT / "tests/documents", home.work, dirs_exist_ok=True)
    shutil.copytree(PROJECT / "examples/contracts/skills", home.skills / "contracts")
    home.cli("grant", "contract_review", "--yes")
    assert home.cli_json("test", "doc_digest")["passed"] == 1
    async with home.connect() as session:
        for language, expected in EXPECTED.items():
            for file in (f"{language}.pdf", f"{language}.docx"):
                markdown = (await session.data("doc_to_markdown", doc_path=file))["markdown"]
                assert (lacking(expected["markdown"], markdown), markdown.count("  - ")) == ([], 1), markdown
                digest = (await session.data("doc_digest", doc_path=file, max_sentences=1))["markdown"]
                assert lacking(expected["digest"], digest) == [], digest
                review = (await session.data("contract_review", doc_path=file))["markdown"]
                assert lacking(expected["review"], review) == [], review
        merged, printed = [
            (await session.data("doc_to_markdown", doc_path=f"merged.{kind}"))["markdown"] for kind in ("docx", "pdf")
        ]
        assert (lacking(["| North | Nut |"], merged), "Just below" in printed) == ([], True)
        scan = await session.error("doc_digest", doc_path="scan.pdf")
        assert ("scanned PDF" in scan["message"], scan["fields"]) == (True, ["doc_path"])
