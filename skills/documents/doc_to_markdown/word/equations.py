"""Writes Word's equations (OMML, in ECMA-376 part 1, section 22.1) as LaTeX. Symbols such as α stay as they are."""

import re

from lxml import etree

from word.elements import VERBATIM, Element, descendants, find, find_all, is_on, new_run, replace, text_of, value

_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "#$%_{}"}
    | {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim ", "\u2061": "", "\u2062": "", "\u200b": ""}
)
_OPERATORS = {"∑": "sum", "∏": "prod", "∐": "coprod", "∫": "int", "∬": "iint", "∭": "iiint", "∮": "oint"}
_OPERATORS |= {"⋃": "bigcup", "⋂": "bigcap", "⋁": "bigvee", "⋀": "bigwedge"}
_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0302": "hat", "\u0303": "tilde", "\u0304": "bar", "\u0305": "bar"}
_ACCENTS |= {"\u0306": "breve", "\u0307": "dot", "\u0308": "ddot", "\u030c": "check", "\u20d7": "vec", "‾": "bar"}
_BRACKETS = {"": ".", "{": r"\{", "}": r"\}", "‖": r"\Vert ", "⟨": r"\langle ", "⟩": r"\rangle ", "〈": r"\langle "}
_BRACKETS |= {"〉": r"\rangle ", "⌊": r"\lfloor ", "⌋": r"\rfloor ", "⌈": r"\lceil ", "⌉": r"\rceil "}
_ALPHABETS = {"double-struck": "mathbb", "script": "mathcal", "fraktur": "mathfrak"}
_FUNCTION = re.compile(r"(arc)?(sin|cos|tan)|(sin|cos|tan|cot)h|cot|sec|csc|log|ln|lg|exp|lim|min|max|sup|inf|det|gcd")


def replace_equations(root: Element) -> None:
    """Replace each equation with its LaTeX, between `$`, or between `$$` if it has a line of its own."""
    for display in descendants(root, "m:oMathPara"):
        equations = [f"$${_latex(equation).strip()}$$" for equation in descendants(display, "m:oMath")]
        replace(display, [new_run(" ".join(equations), VERBATIM)])
    for equation in descendants(root, "m:oMath"):
        replace(equation, [new_run(f"${_latex(equation).strip()}$", VERBATIM)])


def _latex(element: Element | None) -> str:
    if element is None:
        return ""

    def part(name: str) -> str:
        return _latex(find(element, f"m:{name}"))

    match etree.QName(element).localname:
        case "r":
            return _run(element)
        case "f":
            return _fraction(value(element, "m:fPr/m:type"), part("num"), part("den"))
        case "sSub" | "sSup" | "sSubSup":
            return _group(part("e")) + _scripts(part("sub"), part("sup"))
        case "sPre":
            return "{}" + _scripts(part("sub"), part("sup")) + _group(part("e"))
        case "rad":
            return _root(part("deg"), part("e"))
        case "nary":
            return (
                _operator(value(element, "m:naryPr/m:chr", "∫"))
                + _scripts(part("sub"), part("sup"))
                + f"{{{part('e')}}}"
            )
        case "d":
            return _bracketed(element)
        case "func":
            return f"{part('fName')}{{{part('e')}}}"
        case "limLow":
            return _command("underset", part("lim"), part("e"))
        case "limUpp":
            return _command("overset", part("lim"), part("e"))
        case "acc":
            return _accented(value(element, "m:accPr/m:chr", "\u0302"), part("e"))
        case "bar":
            is_above = value(element, "m:barPr/m:pos") == "top"
            return _command("overline" if is_above else "underline", part("e"))
        case "groupChr":
            return _braced(element, part("e"))
        case "borderBox":
            return _boxed(element, part("e"))
        case "phant" if value(element, "m:phantPr/m:show") in ("0", "false", "off"):
            return _command("phantom", part("e"))
        case "m":
            rows = [" & ".join(map(_latex, find_all(row, "m:e"))) for row in find_all(element, "m:mr")]
            return _environment("matrix", rows)
        case "eqArr":  # Here alone, an & is a point of alignment.
            rows = [_latex(row).replace(r"\&", "&") for row in find_all(element, "m:e")]
            return _environment("aligned", rows)
        case _:
            return "".join(map(_latex, element))


def _run(run: Element) -> str:
    text = text_of(run).translate(_ESCAPES).replace("&", r"\&")
    if not text:
        return ""
    if _FUNCTION.fullmatch(text) and value(run, "m:rPr/m:sty") == "p":
        return f"\\{text} "
    if is_on(run, "m:rPr/m:nor"):
        return _command("text", text)
    alphabet = _ALPHABETS.get(value(run, "m:rPr/m:scr"))
    if alphabet:
        return _command(alphabet, text)
    if value(run, "m:rPr/m:sty") in ("b", "bi"):
        return _command("mathbf", text)
    return text


def _command(name: str, *arguments: str) -> str:
    return "\\" + name + "".join(f"{{{argument}}}" for argument in arguments)


def _environment(name: str, rows: list[str]) -> str:
    return _command("begin", name) + r" \\ ".join(rows) + _command("end", name)


def _group(latex: str) -> str:
    """Put braces round anything but a single character, so that a script applies to all of it."""
    if len(latex) == 1:
        return latex
    return f"{{{latex}}}"


def _scripts(below: str, above: str) -> str:
    scripts = ""
    if below:
        scripts += f"_{{{below}}}"
    if above:
        scripts += f"^{{{above}}}"
    return scripts


def _fraction(kind: str | None, numerator: str, denominator: str) -> str:
    if kind == "noBar":
        return rf"{{{numerator} \atop {denominator}}}"
    return _command("frac", numerator, denominator)


def _root(degree: str, radicand: str) -> str:
    if degree:
        return _command(f"sqrt[{degree}]", radicand)
    return _command("sqrt", radicand)


def _operator(character: str) -> str:
    if character in _OPERATORS:
        return _command(_OPERATORS[character])
    return character


def _bracketed(element: Element) -> str:
    opening = value(element, "m:dPr/m:begChr", "(")
    closing = value(element, "m:dPr/m:endChr", ")")
    separator = value(element, "m:dPr/m:sepChr", "|")
    inside = separator.join(map(_latex, find_all(element, "m:e")))
    return rf"\left{_BRACKETS.get(opening, opening)}{inside}\right{_BRACKETS.get(closing, closing)}"


def _accented(accent: str, base: str) -> str:
    if accent in _ACCENTS:
        return _command(_ACCENTS[accent], base)
    return _command("overset", accent, base)


def _braced(element: Element, base: str) -> str:
    """A brace or an arrow that is stretched above or below something."""
    character = value(element, "m:groupChrPr/m:chr", "⏟")
    if character == "⏟":
        return _command("underbrace", base)
    if character == "⏞":
        return _command("overbrace", base)
    is_above = value(element, "m:groupChrPr/m:pos") == "top"
    return _command("overset" if is_above else "underset", character, base)


def _boxed(element: Element, inside: str) -> str:
    """Word strikes a term out by giving it a box with a line across."""
    for line in ("strikeH", "strikeV", "strikeBLTR", "strikeTLBR"):
        if is_on(element, f"m:borderBoxPr/m:{line}"):
            return _command("cancel", inside)
    return _command("boxed", inside)
