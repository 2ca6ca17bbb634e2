"""Has LibreOffice Writer save made-up documents as DOCX and PDF. Needs soffice, pdftoppm and a Chinese font."""

import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
PAGE = """<html><head><meta charset="utf-8">
<style>body {{font-family: "DejaVu Sans", "WenQuanYi Zen Hei"}}</style></head>
<body>{}</body></html>"""
TABLE = '<table border="1" cellspacing="0" cellpadding="4" width="100%">{}</table>'


def table(*rows):
    return TABLE.format("".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows))


SCHEDULE = table(
    ("Instalment", "Due", "Amount"), ("First", "2026-04-01", "$2,227.31"), ("Second | third", "2026-05-01", "$2,227.31")
)
ENGLISH = f"""<h1>Loan Agreement</h1>
<p>The lender lends the borrower a principal of $50,000 to buy ovens for a bakery, and the borrower repays the loan in
equal monthly instalments. This agreement was signed on 3 March 2026 in a room with a view of the harbour.</p>
<h2>Interest and term</h2>
<p>Interest on the loan is 6.5% per year. The term is 24 months.</p>
{SCHEDULE}
<h2 style="page-break-before: always">Duties</h2>
<ul><li>Insure the ovens.<ul><li>Send proof each year.</li></ul></li><li>Keep the books in order.</li></ul>
<h2>Default</h2>
<ol><li>A late fee is due after ten days.</li><li>The lender may change the rate at its sole discretion.</li></ol>"""
CHINESE = f"""<h1>借款合同</h1>
<p>出借人向借款人提供借款，借款金额为人民币30万元，用于购买烘焙设备，借款人应当按月等额归还借款本金和利息，不得挪作他用。本合同于2026年3月3日在一间能看见港口的房间里签订。</p>
<h2>利率与期限</h2>
<p>借款年利率为4.35%。借款期限为24个月。</p>
{table(("期数", "还款日", "金额"), ("第一期", "2026-04-01", "13,074元"), ("第二期", "2026-05-01", "13,074元"))}
<h2 style="page-break-before: always">义务</h2>
<ul><li>为设备投保。<ul><li>每年提交证明。</li></ul></li><li>妥善保管账簿。</li></ul>
<h2>违约</h2>
<ol><li>逾期十日应支付违约金。</li><li>出借人有权单方调整利率。</li></ol>"""

MERGED = """<table border="1" cellspacing="0"><tr><td>Region</td><td>Item</td></tr><tr><td rowspan="2">North</td>
<td>Bolt</td></tr><tr><td>Nut</td></tr></table><p style="margin-top: 0">Just below, 10<sup>6</sup> units.</p>"""


def save(source, kind, folder):
    command = [
        "soffice",
        "--headless",
        "--infilter=HTML (StarWriter)",
        "--convert-to",
        kind,
        "--outdir",
        folder,
        source,
    ]
    subprocess.run([word for word in command if source.suffix == ".html" or "infilter" not in str(word)], check=True)


with tempfile.TemporaryDirectory() as scratch:
    for name, body in {"english": ENGLISH, "chinese": CHINESE, "merged": MERGED}.items():
        page = Path(scratch, f"{name}.html")
        page.write_text(PAGE.format(body), encoding="utf-8")
        save(page, "docx", HERE)
        save(HERE / f"{name}.docx", "pdf", HERE)
    subprocess.run(
        ["pdftoppm", "-mono", "-r", "60", "-png", "-singlefile", HERE / "english.pdf", f"{scratch}/scan"], check=True
    )
    page = Path(scratch, "scan.html")
    page.write_text(PAGE.format('<img src="scan.png" width="620" height="877">'))
    save(page, "pdf", HERE)
