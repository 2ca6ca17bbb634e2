"""SKILL.md folders, and the commands that messages tell a user to run."""

import os
import re
import shlex

CLEAN = "---\nname: pdf\ndescription: 读取 PDF 📄\n---\n\n# Steps\n\nRead it.\n"


def write_files(folder, files):
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def guide(home, folder, text=CLEAN, files=None):
    return write_files(home.skills / folder, {"SKILL.md": text, **(files or {})})


def skill_md(name, body="Do it."):
    return f"---\nname: {name}\ndescription: A skill for a test.\n---\n{body}\n"


def run_printed_command(home, text):
    """Run the `skillrack grant` that a text ends with, as printed, from another folder, and agree to it."""
    command = re.search(r"skillrack (grant [^\n]*)\Z", text.rstrip())
    assert command, text
    words = shlex.split(command[1].replace("\\", "\\\\") if os.name == "nt" else command[1])
    return home.cli(*words, stdin="y\n", cwd=home.user).stdout
