"""Importing the API. `ctx` and `skill` are tested with the kinds and guards that they reach."""

import subprocess
import sys


def test_importing_skillrack_loads_only_the_standard_library():
    loaded = "{name.partition('.')[0] for name in sys.modules}"
    code = f"import sys; had = {loaded} | sys.stdlib_module_names; import skillrack.runtime.main; print({loaded} - had)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "{'skillrack'}"
