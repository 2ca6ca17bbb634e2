"""A manifest with `steps` in place of a handler."""

from dataclasses import replace
from typing import Any

from skillrack.kinds.build import assemble, located
from skillrack.kinds.workflow.steps import read_workflow
from skillrack.problems import BadValue
from skillrack.skills.code import Code
from skillrack.skills.manifest import read_manifest
from skillrack.skills.skill import ManifestFile, ReadResult, Skill

_DEFAULT_TIMEOUT = 300


def workflow_skill(folder: str, data: dict[str, Any], written: ManifestFile, reading: ReadResult) -> Skill:
    with located(written, reading):
        manifest = read_manifest(data | {"timeout": data.get("timeout", _DEFAULT_TIMEOUT)}, reading.name)
        if not manifest.steps:
            raise BadValue(("steps",), "steps must list at least one step.")
        for key in ("execute", "dependencies", "retries"):
            if data.get(key):
                raise BadValue((key,), f"a workflow takes no {key}. That belongs to the skills that it calls.")
        for kind in manifest.permissions.to_json().keys() - {"calls"}:
            raise BadValue(("permissions", kind), f"a workflow holds no {kind}. Each step has its own skill's grants.")
    skill = assemble("workflow", manifest, Code(folder, folder, "", "", {}), written, reading)
    with located(written, reading):
        workflow = read_workflow(manifest.steps, manifest.output, list(skill.parameters.json["properties"]))
    calls = tuple(dict.fromkeys((*workflow.callees, *manifest.permissions.calls)))
    implied = manifest.changed(permissions=manifest.permissions.model_copy(update={"calls": calls}))
    return replace(skill, manifest=implied, workflow=workflow)
