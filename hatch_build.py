"""Puts the recipes, stages and settings into the wheel, as fishervoice/tree."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TREE = "path.sh", "conf/*", "steps/*.sh", "steps/bin/*.py", "utils/**/*", "local/*", "egs/*/run.sh", "egs/*/conf/*"


class IncludeTree(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":  # It runs from the checkout.
            return
        for pattern in TREE:
            for path in filter(Path.is_file, Path(self.root).glob(pattern)):
                build_data["force_include"][str(path)] = f"fishervoice/tree/{path.relative_to(self.root)}"
