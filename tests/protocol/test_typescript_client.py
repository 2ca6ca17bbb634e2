import json
import shutil
import subprocess

from harness import PROJECT, SKILLRACK, needs, params

CLIENT = PROJECT / "tests" / "typescript"


def test_the_typescript_client_sees_a_dropped_folder_beside_awkward_schemas(home):
    needs(shutil.which("node") and (CLIENT / "node_modules").is_dir(), "npm install --prefix tests/typescript")
    awkward = [
        {"type": "object", "properties": {"anything": True, "list": {"type": "array"}}},
        {"type": "object", "properties": {"a": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"type": "object"}}},
        {"type": "object", "properties": {"word": {"pattern": "(?i)^a$"}, "odd": {"nullable": True, "id": "x"}}},
    ]
    for number, schema in enumerate(awkward):
        home.skill(f"awkward{number}", parameters=schema, returns=schema)
    new = home.skill(
        "../double", "def run(n): return 2 * n", parameters=params(n="integer"), returns={"type": "integer"}
    )
    command = ["node", CLIENT / "hot_add.js", new, home.skills / "double", *SKILLRACK, "serve"]
    seen = json.loads(subprocess.check_output(command, cwd=home.path))
    assert seen["before"] == ["find_skills", "run_skill", "awkward0", "awkward1", "awkward2"]
    assert seen["after"] == [*seen["before"], "double"]
    assert seen["ok"]["structuredContent"] == {"status": "ok", "skill": "double", "version": "0.0.0", "data": 42}
    assert (seen["refused"]["isError"], seen["refused"]["structuredContent"]["error"]["fields"]) == (True, ["n"])
