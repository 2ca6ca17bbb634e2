"""Writes a workflow into a test's folder."""

import json


def flow(home, name, *steps, **manifest):
    return home.write(
        home.skills / name / "skill.json", json.dumps({"description": "A flow.", "steps": steps, **manifest})
    )
