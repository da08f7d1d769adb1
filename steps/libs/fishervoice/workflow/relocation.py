"""Work directories that were copied or moved, and runs that share a work directory's early stages."""

import os
import shutil
import zlib
from pathlib import Path

from fishervoice.io.locations import MANIFEST, iterate_original_paths, read_original_path, rebase_paths
from fishervoice.utils.streams import open_output
from fishervoice.workflow.manifest import read_stage_records, write_stage_records

_NOT_SHARED = "exp", "runs", "sweeps", "applied", "path.sh", ".lock", MANIFEST


def rewrite_scp_paths(scp: Path, old: object, new: object) -> None:
    """Move the paths below the directory `old` to `new`, keeping the file's modification time."""
    status = scp.stat()
    old_content = scp.read_bytes()
    if (new_content := os.fsencode(rebase_paths(os.fsdecode(old_content), old, new))) == old_content:
        return
    with open_output(scp) as stream:
        stream.write(new_content)
    os.utime(scp, ns=(status.st_atime_ns, status.st_mtime_ns))  # Keeps its stamp in the manifest valid.
    if (marker_path := scp.with_name(".generated")).exists():  # A data directory's fingerprint must stay valid too.
        marker_path.write_text(
            marker_path.read_text().replace(str(zlib.crc32(old_content)), str(zlib.crc32(new_content)))
        )


def relocate_directory(directory: Path) -> None:
    """If `directory` or an ancestor has moved since it was written, point its scp files at its own archives.

    Our readers do not need this, but Kaldi's and the user's do.
    """
    for root in reversed([root for _, root in iterate_original_paths(directory)]):
        old_path = next(iterate_original_paths(root))[0]
        if old_path == str(root) and (root / MANIFEST).exists():
            continue
        subdirectories = {path.parent for name in (MANIFEST, "log") for path in root.rglob(name)} - {root}
        for subdirectory in subdirectories:
            if (subdirectory / MANIFEST).exists() and not read_original_path(
                subdirectory
            ):  # An exported model never changes.
                continue
            if (records := read_stage_records(subdirectory)) or (subdirectory / MANIFEST).exists():
                original_path = (
                    next(iterate_original_paths(subdirectory))[0]
                    if (subdirectory / MANIFEST).exists()
                    else subdirectory
                )
                write_stage_records(subdirectory, records, rebase_paths(f"{original_path}/", old_path, root)[:-1])
        for scp in root.rglob("*.scp"):
            if scp.is_file() and not scp.is_symlink():
                rewrite_scp_paths(scp, old_path, root)
        write_stage_records(root, read_stage_records(root))  # Last, so that an interrupted call is repeated.


def _link_file(path: Path, base: Path, run: Path, *, link: bool) -> None:
    """Copy the file into the run, or hard-link it with `link`.

    Stages never modify a file in place, so links are safe.
    """
    destination = run / path.relative_to(base)
    destination.parent.mkdir(parents=True, exist_ok=True)
    destination.unlink(missing_ok=True)
    try:
        (os.link if link else shutil.copy2)(path, destination)
    except OSError:
        shutil.copy2(path, destination)
    if destination.suffix == ".scp":
        rewrite_scp_paths(destination, base / "exp", run / "exp")


def _link_directory(directory: Path, base: Path, run: Path, stage: str, recorded_paths: set[Path]) -> None:
    relocate_directory(directory)
    destination = run / directory.relative_to(base)
    records = read_stage_records(directory)
    recorded_paths |= {path for record in records for path in record.iterate_paths()}
    if upstream_records := [record for record in records if record.stage < stage]:
        for path in filter(Path.exists, (path for record in upstream_records for path in record.iterate_paths())):
            _link_file(path, base, run, link=True)
        write_stage_records(
            destination,
            upstream_records + [record for record in read_stage_records(destination) if record.stage >= stage],
        )
    for path in sorted(set(directory.iterdir()) - recorded_paths):
        if (
            path.is_dir()
            and path.name != "log"
            and not path.name.startswith(".")
            and not (path / "results.tsv").exists()
        ):
            _link_directory(path, base, run, stage, recorded_paths)
        elif path.is_file() and path.name != MANIFEST and not path.name.startswith("."):
            _link_file(path, base, run, link=False)  # The user's own, of any stage.


def link_upstream_stages(base: Path, run: Path, stage: str) -> None:
    """Link into `run` the outputs of the stages before `stage` in `base`.

    Later stages in `run` do not change `base`.
    """
    (run / "data").mkdir(parents=True, exist_ok=True)
    for path in [*base.iterdir(), *base.glob("data/*")]:
        destination = run / path.relative_to(base)
        if (path / "utt2spk").exists():
            shutil.rmtree(destination, ignore_errors=True)
            shutil.copytree(path, destination)
        elif path.name not in _NOT_SHARED and not os.path.lexists(destination):
            # For relative paths in lists and scripts.
            destination.symlink_to(os.path.relpath(path, destination.parent))
    if (base / "exp").is_dir():
        _link_directory(base / "exp", base, run, stage, set())
