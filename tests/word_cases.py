"""DOCX files, each with the Markdown that it must give and a few words from each of its notes."""

from word_files import cell, docx, drawing, equation, item, math, numbering, paragraph, run, table

HALF = math("f", num="1", den="2")
TEXT_BOX = f"<w:txbxContent>{paragraph('Boxed 文本')}</w:txbxContent>"
PICTURE = drawing('<wp:docPr id="1" descr="A map"/><a:blip r:embed="image"/>')
CHART = """<c:ser><c:tx><c:v>Sales</c:v></c:tx>
    <c:cat><c:pt idx="0"><c:v>Q1</c:v></c:pt><c:pt idx="1"><c:v>Q2</c:v></c:pt></c:cat>
    <c:val><c:pt idx="1"><c:v>7</c:v></c:pt></c:val></c:ser>"""
SUPERSCRIPT = '<w:rPr><w:vertAlign w:val="superscript"/></w:rPr>'
HEADING = '<w:outlineLvl w:val="0"/>'


def field(code="", data=""):
    return f"""<w:r><w:fldChar w:fldCharType="begin"><w:ffData>{data}</w:ffData></w:fldChar></w:r>
        <w:r><w:instrText>{code}</w:instrText></w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>"""


CASES = {
    "equation in a sentence": (
        docx(paragraph("面积是 ", equation(HALF, math("sSup", e="r", sup="2")), ".")),
        r"面积是 $\frac{1}{2}r^{2}$.",
    ),
    "equation on its own line": (
        docx(
            paragraph(
                f"<m:oMathPara>{equation(math('nary', sub='0', sup='1', e=math('rad', deg='3', e='x')))}</m:oMathPara>"
            )
        ),
        r"$$\int_{0}^{1}{\sqrt[3]{x}}$$",
    ),
    "equation with brackets, a matrix and an accent": (
        docx(
            paragraph(
                equation(
                    math(
                        "d",
                        '<m:begChr m:val="{"/><m:endChr m:val=""/>',
                        e=math("m", mr=math("acc", e="y").join(["<m:e>", "</m:e>"])),
                    )
                )
            )
        ),
        r"$\left\{\begin{matrix}\hat{y}\end{matrix}\right.$",
    ),
    "equation with scripts, limits, bars and braces": (
        docx(
            paragraph(
                equation(
                    math("sPre", sub="6", sup="14", e="C"),
                    math("limLow", e="m", lim="n"),
                    math("bar", '<m:pos m:val="top"/>', e="AB"),
                    math("groupChr", e="a+b"),
                    math("f", '<m:type m:val="noBar"/>', num="n", den="k"),
                    math("borderBox", '<m:strikeH m:val="1"/>', e="y"),
                )
            )
        ),
        r"${}_{6}^{14}C\underset{n}{m}\overline{AB}\underbrace{a+b}{n \atop k}\cancel{y}$",
    ),
    "equation in a cell": (
        docx(table([cell("Share"), cell(paragraph(equation(HALF)))])),
        "| Share | $\\frac{1}{2}$ |\n| --- | --- |",
    ),
    "old equation object": (
        docx(paragraph("See", '<w:r><w:object><o:OLEObject ProgID="Equation.3"/></w:object></w:r>')),
        "See",
        "Equation.3",
    ),
    "formula as a field": (docx(paragraph("See", field(r"EQ \f(1,2)"))), "See", r"EQ \f(1,2)"),
    "footnote": (
        docx(
            paragraph("Due", '<w:r><w:footnoteReference w:id="2"/></w:r>'),
            footnotes=f'<w:footnote w:id="2">{paragraph("Or ", equation(HALF))}</w:footnote>',
        ),
        "Due<sup>[[1]](#footnote-2)</sup>\n\n1. Or $\\frac{1}{2}$ [↑](#footnote-ref-2)",
    ),
    "footnote that nothing refers to": (
        docx(paragraph("Due"), footnotes=f'<w:footnote w:id="2">{paragraph("Stray")}</w:footnote>'),
        "Due",
        '"Stray"',
    ),
    "comment": (
        docx(
            paragraph("Due", '<w:r><w:commentReference w:id="0"/></w:r>'),
            comments=f'<w:comment w:id="0" w:author="Ann">{paragraph("Too soon")}</w:comment>',
        ),
        "Due<sup>[[1]](#comment-0)</sup>\n\nComment [1]\n:   Ann: Too soon [↑](#comment-ref-0)",
        "comments are listed",
    ),
    "text box in two forms": (
        docx(
            paragraph(
                "Body",
                f"""<w:r><mc:AlternateContent>
                <mc:Choice Requires="wps"><w:drawing>{TEXT_BOX}</w:drawing></mc:Choice>
                <mc:Fallback><w:pict><v:textbox>{TEXT_BOX}</v:textbox></w:pict></mc:Fallback>
                </mc:AlternateContent></w:r>""",
            )
        ),
        "Body\n\nBoxed 文本",
    ),
    "text box in the newer form alone": (docx(paragraph("Body", drawing(TEXT_BOX))), "Body\n\nBoxed 文本"),
    "picture": (docx(paragraph(PICTURE)), "[Picture: A map]", "Pictures and drawings", "ocr: true"),
    "chart": (
        docx(paragraph(drawing('<c:chart r:id="chart"/>')), chart=CHART),
        "|  | Sales |\n| --- | --- |\n| Q1 |  |\n| Q2 | 7 |",
        "Charts",
    ),
    "SmartArt": (
        docx(paragraph(drawing('<dgm:relIds r:dm="diagramData"/>')), diagramData="<a:p><a:t>计划</a:t></a:p>"),
        "计划",
        "SmartArt",
    ),
    "tracked changes": (
        docx(paragraph("Pay ", "<w:del><w:r><w:delText>500</w:delText></w:r></w:del>", f"<w:ins>{run('400')}</w:ins>")),
        "Pay 400",
        "as if accepted",
        '"500"',
    ),
    "moved text": (
        docx(paragraph(f"<w:moveFrom>{run('A')}</w:moveFrom>", "B", f"<w:moveTo>{run('A')}</w:moveTo>")),
        "BA",
        "as if accepted",
    ),
    "merged cells": (
        docx(
            table(
                [cell("Both", '<w:gridSpan w:val="2"/>'), cell("C")],
                [cell("North", '<w:vMerge w:val="restart"/>'), cell("1"), cell("2")],
                [cell("", "<w:vMerge/>"), cell("3"), cell("4")],
            )
        ),
        "| Both |  | C |\n| --- | --- | --- |\n| North | 1 | 2 |\n| North | 3 | 4 |",
        "spans rows",
    ),
    "row that starts late, and two figures in a cell": (
        docx(
            table(
                [cell("A"), cell("B")],
                ['<w:trPr><w:gridBefore w:val="1"/></w:trPr>', cell(paragraph("100") + paragraph("200"))],
            )
        ),
        "| A | B |\n| --- | --- |\n|  | 100<br>200 |",
    ),
    "table in a cell": (
        docx(table([cell("A"), cell(table([cell("x"), cell("y")], [cell("1"), cell("2")]))])),
        "| A | x; y<br>1; 2 |\n| --- | --- |",
        "inside a cell",
    ),
    "list that goes on and starts again": (
        docx(
            item("a") + paragraph("Text") + item("b") + item("c", 1) + paragraph("Text") + item("d", list_id=2),
            numbering=numbering(("decimal", "%1."), ("lowerRoman", "(%2)"), start=4),
        ),
        "4. a\n\nText\n\n5. b\n   - (iv) c\n\nText\n\n1. d",
    ),
    "lettered clauses past z": (
        docx(item("a") + item("b"), numbering=numbering(("lowerLetter", "(%1)"), start=26)),
        "- (z) a\n- (aa) b",
    ),
    "numbered Chinese headings": (
        docx(item("总则", settings=HEADING) * 2, numbering=numbering(("chineseCounting", "第%1条"), start=10)),
        "# 第十条 总则\n\n# 第十一条 总则",
    ),
    "number in an unknown format": (docx(item("a"), numbering=numbering(("hebrew1", "%1."))), "1. a", "hebrew1"),
    "checklist": (docx(item("Signed"), numbering=numbering(("bullet", "☒"))), "- ☒ Signed"),
    "form fields": (
        docx(
            paragraph(
                field("FORMCHECKBOX", "<w:checkBox><w:checked/></w:checkBox>"),
                " Size ",
                field(
                    "FORMDROPDOWN",
                    '<w:ddList><w:result w:val="1"/><w:listEntry w:val="S"/><w:listEntry w:val="L"/></w:ddList>',
                ),
            )
        ),
        "☒ Size L",
    ),
    "symbol fonts": (
        docx(
            paragraph(
                "5 ",
                run("m", '<w:rFonts w:ascii="Symbol"/>'),
                "g ",
                '<w:r><w:sym w:font="Symbol" w:char="F0B3"/></w:r>',
            )
        ),
        "5 μg ≥",
    ),
    "symbol of an unknown font": (
        docx(paragraph('<w:r><w:sym w:font="Own" w:char="F041"/></w:r>')),
        "\uf041",
        "private-use",
    ),
    "superscript by style and by hand": (
        docx(
            paragraph("10", run("6", '<w:rStyle w:val="Up"/>'), " m", run("2", '<w:position w:val="8"/>')),
            styles=f'<w:style w:type="character" w:styleId="Up">{SUPERSCRIPT}</w:style>',
        ),
        "10<sup>6</sup> m<sup>2</sup>",
    ),
    "struck, hidden and underlined text": (
        docx(
            paragraph(
                run("old", "<w:dstrike/>"), " ", run("secret", "<w:vanish/>"), " ", run("key", '<w:u w:val="single"/>')
            )
        ),
        "~~old~~ secret key",
        'hides is included: "secret"',
        'not shown: "key"',
    ),
    "pinyin": (
        docx(paragraph(f"<w:r><w:ruby><w:rt>{run('hàn')}</w:rt><w:rubyBase>{run('汉')}</w:rubyBase></w:ruby></w:r>")),
        "汉(hàn)",
    ),
    "drop cap": (docx(paragraph("O", settings='<w:framePr w:dropCap="drop"/>') + paragraph("nce")), "Once"),
    "text that looks like markup": (
        docx(paragraph("# of 2*3*4 &lt;b&gt; snake_case")),
        r"\# of 2\*3\*4 \<b> snake_case",
    ),
    "page header": (docx(paragraph("Body"), header=paragraph("机密 draft")), "Body", '"机密 draft"'),
    "inserted file": (docx(paragraph("Body") + '<w:altChunk r:id="other"/>'), "Body", "inserted whole"),
}
