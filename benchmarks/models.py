"""How well each of some embedding models finds skills, on the sets that routing.py takes.

    python benchmarks/models.py FOLDER MODEL...

A model is a hub name or a folder. The last column has Chinese requests for ToolE's English skills. Those are in
chinese_requests.jsonl, and are model-written and model-labelled.
"""

import argparse
import os
import tempfile
from dataclasses import replace
from pathlib import Path

from foreign_schemas import rows
from routing_sets import Rack, confidence, heading, hits, read_sets, row

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("folder", type=Path, metavar="FOLDER")
parser.add_argument("models", nargs="+", metavar="MODEL")
options = parser.parse_args()

sets = list(read_sets(options.folder))
chinese = rows(Path(__file__).with_name("chinese_requests.jsonl"))
sets += [replace(each, name="toole, in Chinese", cases=chinese) for each in sets if each.name == "toole"]

with tempfile.TemporaryDirectory() as scratch:
    racks = [Rack(Path(scratch), each.name, each.tools) for each in sets]
    heading("hit@1 / hit@5, and below that confident / right when so / so with no right skill", [s.name for s in sets])
    for model in (None, *options.models):
        location = os.path.abspath(model) if model and os.path.isdir(model) else model
        found = [rack.answers(each.cases, location) for rack, each in zip(racks, sets, strict=True)]
        rankings = [[answer.names for answer in answers] for answers in found]
        label = os.path.basename(model or "keywords alone")[:32]
        row(label, (hits(names, each.cases) for names, each in zip(rankings, sets, strict=True)))
        row("", map(confidence, found))
