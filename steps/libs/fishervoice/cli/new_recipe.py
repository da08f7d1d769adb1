"""A working copy of a recipe, linked to this installation's stages."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from fishervoice.utils.errors import require
from fishervoice.utils.text import write_lines

_PACKAGE = Path(__file__).resolve().parent.parent
TREE = _PACKAGE / "tree" if (_PACKAGE / "tree").is_dir() else _PACKAGE.parents[2]


def copy_recipe(recipe: str, directory: Path) -> None:
    names = sorted(path.parent.name for path in TREE.glob("egs/*/run.sh"))
    require(recipe in names, f"no recipe '{recipe}'; choose from {', '.join(names)}")
    require(not directory.exists() or not any(directory.iterdir()), f"{directory} is not empty; name a new directory")
    (directory / "conf").mkdir(parents=True)
    for conf in [
        *TREE.glob("conf/*"),
        *TREE.glob(f"egs/{recipe}/conf/*"),
    ]:  # The recipe's lines come last, and override.
        with (directory / "conf" / conf.name).open("ab") as copy:
            copy.write(conf.read_bytes())
    for name in ("steps", "utils"):
        (directory / name).symlink_to(TREE / name)
    python_dir = shlex.quote(os.path.dirname(sys.executable))
    path_sh = shlex.quote(str(TREE / "path.sh"))
    path_lines = '_copy=$(dirname "$(readlink -f "${BASH_SOURCE:-$0}")")', "export PATH=$_copy/local:$_copy/steps:$PATH"
    write_lines(directory / "path.sh", [f"export FISHERVOICE_PYTHON_DIR={python_dir}", f". {path_sh}", *path_lines])
    (directory / "local").mkdir()  # For the systems' scripts, and the user's own stages.
    scripts = {f"local/{path.name}": path for path in TREE.glob("local/run_*.sh")}
    for name, script in (scripts | {"run.sh": TREE / "egs" / recipe / "run.sh"}).items():
        shutil.copyfile(script, directory / name)
        (directory / name).chmod(0o755)
