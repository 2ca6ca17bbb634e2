"""PDF files, each with the Markdown that it must give and a few words from each of its notes."""

from pdf_files import annotated, fill, lines, pdf, picture, tagged_table, text, word_table

ROWS = [
    ("Item", "Note", "Price"),
    ("Bolt", "Made of steel that does not\nrust", "1,200"),
    ("螺母", "", "3"),
    ("Pin", "Short", "44"),
]
HEADER = "| Item | Note | Price |\n| --- | --- | --- |\n"
TABLE = HEADER + "| Bolt | Made of steel that does not rust | 1,200 |\n| 螺母 |  | 3 |\n| Pin | Short | 44 |"
GUESSED = "guessed from how their text lines up"
LEFT = [
    "The first column starts here and runs on",
    "down the page for a number of lines, and",
    "when it has come to the foot of the page",
    "the reader moves over to the top of the",
]
RIGHT = [
    "second column, where the very same long",
    "sentence goes on for some more lines, so",
    "that it would make no sense at all if read",
    "straight across.",
]
COLUMNS = " ".join(LEFT + RIGHT)
BOX = "q 0.5 w {} 700 8 8 re S Q\n"
CROSS = "q 0.5 w 70 700 m 78 708 l S 70 708 m 78 700 l S Q\n"

CASES = {
    "shaded header": (pdf(word_table(ROWS, shaded=[0])), TABLE),
    "all cells shaded": (pdf(word_table(ROWS, shaded=range(4))), TABLE),
    "open sides": (pdf(word_table(ROWS, borders="rows columns", shaded=[0, 2])), TABLE),
    "bands between upright borders": (pdf(word_table(ROWS, borders="columns sides", shaded=[0, 2])), TABLE),
    "shaded, with level borders alone": (pdf(word_table(ROWS, borders="rows", shaded=[0])), TABLE, GUESSED),
    "banded, with no borders": (pdf(word_table(ROWS, borders="", shaded=[0, 2])), TABLE, GUESSED),
    "all cells shaded, with no borders": (pdf(word_table(ROWS, borders="", shaded=range(4))), TABLE, GUESSED),
    "two columns, with no border between their headers": (
        pdf(word_table([("Item", "Price")], borders="rows sides", shaded=[0]) + word_table([("Pin", "44")], top=116)),
        "| Item | Price |\n| --- | --- |\n| Pin | 44 |",
    ),
    "header on the left, and figures on the right": (
        pdf(lines(70, 100, "Item", "Pin", "Nut") + text(200, 100, "Price") + lines(280, 112, "44", "30")),
        "| Item | Price |\n| --- | --- |\n| Pin | 44 |\n| Nut | 30 |",
        GUESSED,
    ),
    "highlight in a cell": (pdf(fill(75, 118, 20, 12, "1 1 0") + word_table(ROWS)), TABLE),
    "table marked by tags": (tagged_table(ROWS), TABLE),
    "table over two pages": (pdf(word_table(ROWS[:2], top=660), word_table([ROWS[0], *ROWS[2:]])), TABLE),
    "table on a turned page": (pdf(word_table(ROWS, shaded=[0]), page_entries="/Rotate 90"), TABLE),
    "rows with no rules between them": (
        pdf(word_table([("Day", "Out", "In"), ("1 May\n2 May\n3 May", "10\n\n30", "\n20")])),
        "| Day | Out | In |\n| --- | --- | --- |\n| 1 May | 10 |  |\n| 2 May |  | 20 |\n| 3 May | 30 |  |",
    ),
    "two entries in a cell": (pdf(word_table([("张三\n李四", "7")])), "| 张三<br>李四 | 7 |\n| --- | --- |"),
    "shaded paragraph": (pdf(fill(60, 85, 300, 40, "0.9 0.9 0.9") + text(70, 100, "Take care.")), "Take care."),
    "columns": (pdf(lines(70, 100, *LEFT) + lines(310, 100, *RIGHT)), COLUMNS, "read as columns"),
    "columns drawn line by line": (
        pdf("".join(text(70, 100 + 12 * row, LEFT[row]) + text(310, 100 + 12 * row, RIGHT[row]) for row in range(4))),
        COLUMNS,
        "read as columns",
    ),
    "numbered clauses are no table": (
        pdf(lines(70, 100, "1.", "2.", "3.") + lines(100, 100, "Pay.", "Insure.", "Report.")),
        "1. Pay.\n2. Insure.\n3. Report.",
    ),
    "raised and lowered": (
        pdf(text(70, 100, "10") + text(81.2, 96, "6", 7) + text(90, 100, "CO") + text(105, 102, "2", 7)),
        "10<sup>6</sup> CO<sub>2</sub>",
    ),
    "struck out, and underlined": (
        pdf(text(70, 100, "500 400") + fill(70, 96.7, 16.7, 0.5) + fill(89.5, 101, 16.7, 0.5)),
        "~~500~~ 400",
    ),
    "fraction": (pdf(text(70, 97, "12") + fill(70, 100, 11, 0.5) + text(70, 110, "34")), "12\n\n34", "Equations"),
    "bold by drawing twice": (pdf(text(70, 100, "Bill 1100") + text(70.3, 100, "Bill 1100")), "Bill 1100"),
    "two texts that have a digit in the same place": (
        pdf(text(70, 100, "12345") + text(70, 100, "67389")),
        "12345 67389",
        "over each other",
    ),
    "mirrored text": (pdf(text(300, 100, "Back", turn="-1 0 0 1")), "Back", "mirrored"),
    "accent that is drawn by itself": (pdf(text(70, 100, "caf") + text(84.5, 100, "´") + text(83.4, 100, "e")), "café"),
    "large symbol in a sentence": (
        pdf(text(70, 104, "§", 16) + text(82, 100, "The rent is due on the first day.")),
        "§ The rent is due on the first day.",
    ),
    "watermark": (
        pdf(text(70, 100, "The rent is due.") + text(70, 130, "DRAFT", 30, turn="0.7 0.7 -0.7 0.7")),
        "The rent is due.\n\nDRAFT",
        "watermark",
    ),
    "Chinese written downwards": (
        pdf(lines(300, 100, *"出借人向借款人提供借") + lines(285, 100, *"款用于购买烘焙设备")),
        "出借人向借款人提供借款用于购买烘焙设备",
    ),
    "hyphens at the ends of lines": (
        pdf(
            lines(70, 100, "An international firm may be an inter-", "national bank that is old and is well-", "known.")
        ),
        "An international firm may be an international bank that is old and is well-known.",
        '"well-known"',
    ),
    "characters with no meaning": (
        pdf(text(70, 100, "Total ") + text(96, 100, "ab", font="Unmapped")),
        "Total \ufffd",
        "does not say",
    ),
    "white text": (pdf(text(70, 100, "Seen") + "1 g " + text(70, 200, "Unseen")), "Seen\n\nUnseen", '"Unseen"'),
    "page numbers": (
        pdf(text(70, 100, "One.") + text(300, 780, "Page 7"), text(70, 100, "Two.") + text(300, 780, "Page 8")),
        "One.\n\nTwo.",
        '"Page 7", "Page 8"',
    ),
    "figures in the margin are no page numbers": (
        pdf(text(70, 780, "Total 120"), text(70, 780, "Total 340")),
        "Total 120\n\nTotal 340",
    ),
    "drawn check boxes": (
        pdf(BOX.format(70) + CROSS + text(83, 100, "Yes") + BOX.format(110) + text(123, 100, "No")),
        "☒ Yes ☐ No",
    ),
    "filled form": (
        annotated(
            text(70, 100, "Name:") + text(85, 150, "Agreed"),
            (105, 90, 200, 104, "/Subtype /Widget /Parent << /FT /Tx /V <FEFF5F204E09> >>"),
            (70, 141, 80, 151, "/Subtype /Widget /FT /Btn /V /Yes /AS /Yes"),
        ),
        "Name: 张三\n\n☒ Agreed",
    ),
    "link, comment and ink": (
        annotated(
            text(70, 100, "Terms") + text(70, 150, "30 days"),
            (70, 90, 100, 104, "/Subtype /Link /A << /S /URI /URI (https://example.com/a b) >>"),
            (70, 140, 110, 154, "/Subtype /Highlight /T (Ann) /Contents (Too short)"),
            (70, 300, 110, 350, "/Subtype /Ink"),
        ),
        '[Terms](https://example.com/a%20b)\n\n30 days\n\n---\n\n- Page 1, Ann, on "30 days": Too short',
        '"Ink"',
        "listed at the end",
    ),
    "picture and bar chart": (
        pdf(text(70, 100, "Sales") + picture(70, 120, 100, 100) + fill(300, 200, 20, 90, "1 0 0")),
        "Sales",
        "Pictures are left out (page 1)",
        "ocr: true",
        "charts",
    ),
    "scanned page with a stamp": (
        pdf(text(70, 100, "Cover."), picture(0, 0, 600, 800) + text(70, 30, "Filed")),
        "Cover.\n\nFiled",
        "ocr: true to read them (page 2)",
    ),
    "nothing but a picture and its title": (
        pdf(picture(0, 0, 600, 800) + text(70, 100, "Diploma")),
        "Diploma",
        "ocr: true to read them (page 1)",
    ),
    "attachment": (
        pdf(text(70, 100, "Invoice"), catalog_entries="/Names << /EmbeddedFiles << >> >>"),
        "Invoice",
        "attached",
    ),
    "text that looks like markup": (pdf(text(70, 100, "> 2*3*4")), r"\> 2\*3\*4"),
}
