#!/usr/bin/env python3
"""The library functions behind utils/lib/stage.sh and utils/lib/recipe.sh.

usage: stage.py begin|end JOB OUTPUT_TYPE CHECKS DIR OUTPUT... -- INPUT...
                                         an INPUT is STAGE:FILE, or STAGE:FILE? if it may be missing
       stage.py show FILE...             print the output type and file names of the first that a stage wrote
       stage.py settings PATTERN FILE... print the matching options of the first that a stage wrote
       stage.py help JOB                 describe the options on standard input, given as BINARY OPTION BINARY_OPTION
       stage.py enter DIR                lock descriptor 9, which is open on a file in DIR, and then relocate DIR
       stage.py relocate DIR             mark a work directory, and rewrite its scp files if it has moved
       stage.py share BASE RUN STAGE     link into RUN the stages of BASE before STAGE
"""

import fcntl
import fnmatch
import logging
import shutil
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from fishervoice.io.locations import MANIFEST
from fishervoice.migration.work_directories import migrate_work_directory
from fishervoice.utils.errors import InputError
from fishervoice.workflow import provenance, relocation
from fishervoice.workflow.exits import exit_cleanly
from fishervoice.workflow.manifest import StageRecord, find_stage_record, write_stage_records

_LOCK_DESCRIPTOR = 9
_MAX_WARNINGS = 10
_INTERMEDIATE_SUFFIXES = ".ark", ".acc", ".part", ".ctm", ".note"


def _split_file_arguments(arguments: tuple[str, ...]) -> tuple[list[str], provenance.Inputs]:
    """Return the output patterns before "--", and the input files after it."""
    separator_index = arguments.index("--")
    return list(arguments[:separator_index]), provenance.find_inputs(list(arguments[separator_index + 1 :]))


def begin_stage(job: str, output_type: str, checks: str, directory: str, *file_arguments: str) -> None:
    """Check the inputs, delete the earlier outputs, and create an empty log directory."""
    output_directory = Path(directory).resolve()
    outputs, inputs = _split_file_arguments(file_arguments)
    for used_directory in {output_directory, *(path.parent for path in inputs)}:
        migrate_work_directory(used_directory)
        relocation.relocate_directory(used_directory)
    provenance.require_fresh(inputs)
    if "mixed" not in checks:
        provenance.require_matching(inputs)
    if "keep" in checks:
        provenance.require_inputs_covered(output_directory / outputs[0], inputs)
    provenance.clear_outputs(output_directory, outputs, inputs)
    log_directory = output_directory / "log" / job
    shutil.rmtree(log_directory, ignore_errors=True)
    log_directory.mkdir(parents=True)


def end_stage(job: str, output_type: str, checks: str, directory: str, *file_arguments: str) -> None:
    """Add the stage to the manifest, with the script's own options, which come on standard input."""
    log_directory = Path(directory, "log", job)
    binary_options, warnings, archive_checksums = provenance.read_job_metadata(log_directory)
    script_options = dict(line.partition("=")[::2] for line in sys.stdin.read().splitlines() if line)
    stage_number = job[1] if job[:2].isdigit() else job
    record = StageRecord(Path(directory).resolve(), stage_number, output_type, {job: script_options} | binary_options)
    provenance.record_outputs(record, *_split_file_arguments(file_arguments), archive_checksums)
    for path in log_directory.iterdir():
        if path.suffix in _INTERMEDIATE_SUFFIXES:
            path.unlink()
    for warning in warnings[:_MAX_WARNINGS]:
        print(f"{directory}: {warning}", file=sys.stderr)


def _find_first_record(file_names: tuple[str, ...]) -> StageRecord | None:
    for name in file_names:
        migrate_work_directory(Path(name))
        if record := find_stage_record(Path(name).resolve()):
            return record
    return None


def print_outputs(*file_names: str) -> None:
    if record := _find_first_record(file_names):
        print(record.kind, *record.files)


def print_settings(pattern: str, *file_names: str) -> None:
    if record := _find_first_record(file_names):
        print(*(f"{flag}={record.settings[flag]}" for flag in fnmatch.filter(record.settings, pattern)))


@cache
def _read_help_texts(binary: str) -> dict[str, str]:
    import runpy

    from fishervoice.options import Parser

    return Parser(runpy.run_path(str(shutil.which(binary)))["main"], binary).help_texts


def print_option_help(job: str) -> None:
    help_texts: dict[str, str] = {}
    for binary, option, binary_option in map(str.split, sys.stdin):
        help_texts.setdefault(
            option.replace("_", "-"), _read_help_texts(binary)["--" + binary_option.replace("_", "-")]
        )
    for option, help_text in help_texts.items():
        print(f"  --{option:20} {help_text}")


def lock_work_directory(directory: str) -> None:
    try:
        fcntl.flock(_LOCK_DESCRIPTOR, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"another run is using {directory}; wait for it, or give another --work-dir") from None
    except OSError as error:
        logging.warning("%s cannot be locked (%s), so start no second run there", directory, error.strerror)


def relocate_work_directory(directory: str) -> None:
    path = Path(directory).resolve()
    migrate_work_directory(path)
    relocation.relocate_directory(path)
    if not (path / MANIFEST).exists():
        write_stage_records(path, [])


def enter_work_directory(directory: str) -> None:
    lock_work_directory(directory)
    relocate_work_directory(directory)


def link_shared_stages(base_directory: str, run_directory: str, stage: str) -> None:
    relocation.link_upstream_stages(Path(base_directory).resolve(), Path(run_directory).resolve(), stage)


COMMANDS: dict[str, Callable[..., None]] = {
    "begin": begin_stage,
    "end": end_stage,
    "show": print_outputs,
    "settings": print_settings,
    "help": print_option_help,
    "enter": enter_work_directory,
    "relocate": relocate_work_directory,
    "share": link_shared_stages,
}

if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in COMMANDS:
        sys.exit(__doc__)
    program_name = f"{sys.argv[2]}.sh" if sys.argv[1] in ("begin", "end") else "stage.py"
    exit_cleanly(lambda: COMMANDS[sys.argv[1]](*sys.argv[2:]), program_name)
