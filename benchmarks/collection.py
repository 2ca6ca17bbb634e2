"""How much of a collection of SKILL.md skills can be used: which scripts start, and which skills make their file.

python benchmarks/collection.py PATH [--only files|scripts] [--state DIR]

PATH is a clone of the collection. Packages come from the real indexes, and --state keeps them for the next run.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path

from rig import Ask, connected

# For each file-making skill of anthropics/skills: the file, a command as its instructions teach, and that one's input.
JOBS = {
    "docx": (
        "letter.docx",
        'node - && python "$SKILL_DIR/scripts/office/validate.py" letter.docx',
        """const { Document, Packer, Paragraph } = require("docx");
        const letter = new Document({ sections: [{ children: [new Paragraph("Dear Ada")] }] });
        Packer.toBuffer(letter).then((bytes) => require("fs").writeFileSync("letter.docx", bytes));""",
    ),
    "pdf": (
        "letter.pdf",
        "python -",
        "from reportlab.pdfgen.canvas import Canvas\npage = Canvas('letter.pdf', pageCompression=0)\n"
        "page.drawString(72, 720, 'Dear Ada')\npage.save()",
    ),
    "xlsx": (
        "sums.xlsx",
        'python - && python "$SKILL_DIR/scripts/recalc.py" sums.xlsx',
        "from openpyxl import Workbook\nbook = Workbook()\nbook.active.append(['Dear Ada', '=6*7'])\n"
        "book.save('sums.xlsx')",
    ),
    "pptx": (
        "talk.pptx",
        "node - && python -m markitdown talk.pptx",
        """const talk = new (require("pptxgenjs"))();
        talk.addSlide().addText("Dear Ada", { x: 1, y: 1 });
        talk.writeFile({ fileName: "talk.pptx" });""",
    ),
    "slack-gif-creator": (
        "wave.gif",
        "python -",
        "from PIL import Image\nfrom core.gif_builder import GIFBuilder\ngif = GIFBuilder(128, 128, fps=10)\n"
        "for shade in range(0, 250, 25):\n    gif.add_frame(Image.new('RGB', (128, 128), (shade, 0, 0)))\n"
        "gif.save('wave.gif')",
    ),
}
# A script is an entry point if it reads its command line, or does more than refuse when it is the main program.
IS_ENTRY_POINT = re.compile(
    r"""__name__ *== *["']__main__["']:(?!\s*raise RuntimeError)|sys\.argv|\b(process|Bun)\.argv|import\.meta\.main"""
)
DID_NOT_START = re.compile(
    r"ModuleNotFoundError|ImportError|SyntaxError|Cannot find (module|package)|not installed|command not found"
    r"|\[skillrack\].*(package|program)|error while loading shared|pip install.*\n?\Z"
)


class Rack:
    """A folder with a config, and the commands that a user would run in it."""

    def __init__(self, folder: Path, state: str, skills: str) -> None:
        self.folder = folder
        folder.mkdir()
        (folder / "skillrack.toml").write_text(f"state = {json.dumps(state)}\nskills = [{json.dumps(skills)}]\n")

    def command(self, *words: str) -> list[str]:
        return [sys.executable, "-m", "skillrack", *words, "--config", str(self.folder / "skillrack.toml")]

    def run(self, *words: str) -> str:
        return subprocess.run(self.command(*words), check=True, capture_output=True, text=True).stdout


def call(ask: Ask, name: str, **arguments: object) -> dict:
    """Call a skill as a model would, which tries again while packages are being installed."""
    while True:
        envelope = ask("tools/call", {"name": name, "arguments": arguments})["structuredContent"]
        if "still being installed" not in envelope.get("error", {}).get("message", ""):
            return envelope


def is_sound(file: Path) -> bool:
    """Whether a file has the format that its name promises, and what the job put in it."""
    if file.suffix == ".gif":
        return file.read_bytes().startswith(b"GIF89a")
    if file.suffix == ".pdf":
        return file.read_bytes().startswith(b"%PDF") and b"Dear Ada" in file.read_bytes()
    with zipfile.ZipFile(file) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    has_result = file.suffix != ".xlsx" or b"<v>42</v>" in content  # LibreOffice has worked the formula out.
    return b"Dear Ada" in content and has_result


def make_files(collection: Path, rack: Rack) -> None:
    names = [name for name in JOBS if list(collection.glob(f"**/{name}/SKILL.md"))]
    made = 0
    for name in names:
        file_name, command, program = JOBS[name]
        began = time.monotonic()
        rack.run("add", str(collection), "--skill", name, "--shell", "--yes")
        added = time.monotonic()
        with connected(rack.command("serve")) as ask:
            envelope = call(ask, name, command=command, stdin=program)
        data = envelope.get("data", {})
        is_listed = file_name in [file["name"] for file in data.get("files", ())]
        if data.get("exit_code") == 0 and is_listed and is_sound(rack.folder / "work" / file_name):
            made += 1
            print(f"{name}: added in {added - began:.0f} s, made {file_name} in {time.monotonic() - added:.0f} s")
        else:
            print(f"{name}: FAILED: {envelope}")
    print(f"{made} of {len(names)} file-making skills made their file")


def entry_points(folder: Path) -> list[str]:
    """The scripts of one skill that are meant to be run, and not only imported."""
    scripts = []
    for file in sorted(folder.rglob("*")):
        name = file.relative_to(folder).as_posix()
        is_nested = any((parent / "SKILL.md").exists() for parent in file.parents if folder in parent.parents)
        if is_nested or not file.is_file() or "node_modules" in name:
            continue
        is_code = file.suffix in (".py", ".js", ".mjs", ".cjs", ".ts")
        if file.suffix == ".sh" or (is_code and IS_ENTRY_POINT.search(file.read_text(errors="replace"))):
            scripts.append(name)
    return scripts


def outcome_of(envelope: dict) -> tuple[str, str]:
    """How a script fared, and the end of what it said. One with no --help may start, and then fail on that word."""
    if envelope["status"] == "error":
        return "did not start", envelope["error"]["message"]
    data = envelope["data"]
    output = data["stdout"] + data["stderr"]
    is_killed = data["exit_code"] < 0
    if data["exit_code"] == 0:
        return "exited with 0", ""
    return "did not start" if is_killed or DID_NOT_START.search(output) else "started and failed", output


def start_scripts(rack: Rack) -> None:
    outcomes: Counter[str] = Counter()
    for skill in json.loads(rack.run("list", "--json"))["skills"]:
        scripts = entry_points(Path(skill["folder"]))
        if not scripts:
            continue
        rack.run("grant", skill["name"], "--yes")
        with connected(rack.command("serve")) as ask:
            for script in scripts:
                outcome, output = outcome_of(call(ask, skill["name"], script=script, args=["--help"]))
                outcomes[outcome] += 1
                if output:
                    print(f"{outcome}: {skill['name']}/{script}: {' '.join(output.split())[-300:]}", flush=True)
    started = outcomes.total() - outcomes["did not start"]
    print(f"{started} of {outcomes.total()} entry points start: {dict(outcomes)}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("path", type=Path)
    parser.add_argument("--only", choices=["files", "scripts"])
    parser.add_argument("--state", type=Path)
    options = parser.parse_args()
    collection = options.path.resolve()
    with tempfile.TemporaryDirectory() as scratch:
        state = str((options.state or Path(scratch, "state")).resolve())
        if options.only != "scripts":
            make_files(collection, Rack(Path(scratch, "files"), state, skills="skills"))
        if options.only != "files":
            start_scripts(Rack(Path(scratch, "scripts"), state, skills=str(collection)))


main()
