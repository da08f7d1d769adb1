"""A command's --out. It replaces only the unmodified results of the same input, and never an input."""

import glob
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from fishervoice.inference.model import Model
from fishervoice.io.locations import MANIFEST
from fishervoice.utils.errors import InputError, require
from fishervoice.workflow.manifest import (
    StageRecord,
    compute_file_state,
    is_unchanged,
    read_stage_records,
    write_stage_records,
)
from fishervoice.workflow.relocation import relocate_directory, rewrite_scp_paths
from fishervoice.workflow.transactions import list_relative_files, open_transaction

ANY_INPUT = ""  # The input name of files that describe the latest call, whatever its input was.


def make_input_name(inputs: Iterable[object]) -> str:
    """Return the text by which a manifest identifies these inputs: their sorted real paths, one per line."""
    return "\n".join(sorted({os.path.realpath(item) if isinstance(item, Path) else str(item) for item in inputs}))


def _match_files(directory: Path, patterns: Iterable[str]) -> list[str]:
    return [name for pattern in patterns for name in glob.glob(pattern, root_dir=directory)]


@dataclass(frozen=True)
class OutputDirectory:
    path: Path
    output_type: str  # The command's name.
    patterns_by_input: Mapping[str, list[str]]  # By input name, glob patterns of the files that may be written.
    input_files: Collection[str] = ()  # The real paths of the files that the command reads.

    def check(self) -> None:
        """Raise InputError if writing would be rejected. Call it before the computation, so that no work is lost."""
        require(not self.path.is_file(), f"{self.path} is a file; name a directory")
        if self.path.exists():
            with open_transaction(self.path.resolve()):
                self._require_replaceable()

    @contextmanager
    def write_atomically(self, model: Model) -> Iterator[Path]:
        """Yield a staging directory, whose files then replace all earlier results of these inputs, in any format.

        After an exception or a kill, the earlier results are unchanged.
        """
        directory = self.path.resolve()
        with open_transaction(directory) as staging_directory:
            relocate_directory(directory)
            self._require_replaceable()  # Another command may have finished since `check`.
            yield staging_directory
            new_records = self._describe_staged_files(staging_directory, model)
            for name in list_relative_files(staging_directory):
                (directory / name).parent.mkdir(parents=True, exist_ok=True)  # If it fails, it does so uncommitted.
                if name.endswith(".scp"):
                    rewrite_scp_paths(staging_directory / name, staging_directory, directory)
            write_stage_records(
                staging_directory, self._list_retained_records(new_records) + new_records, original_path=str(directory)
            )

    def list_inputs_by_file(self, staging_directory: Path, suffix: str) -> list[tuple[str, str]]:
        """Return (file name, input name) for each result with `suffix` after the commit, from earlier calls too."""
        input_by_file = {name: record.input_name for record in self._list_retained_records([]) for name in record.files}
        for input_name, patterns in self.patterns_by_input.items():
            input_by_file |= dict.fromkeys(_match_files(staging_directory, patterns), input_name)
        return sorted((name, source) for name, source in input_by_file.items() if source and name.endswith(suffix))

    def _is_input(self, name: str) -> bool:
        return os.path.realpath(self.path / name) in self.input_files

    def _require_replaceable(self) -> None:
        records_by_file = {name: record for record in read_stage_records(self.path.resolve()) for name in record.files}
        for input_name, patterns in self.patterns_by_input.items():
            require(MANIFEST not in patterns, f"a result would be named {MANIFEST}; rename {input_name}")
            for name in _match_files(self.path, patterns):
                path = self.path / name
                record = records_by_file.get(name)
                require(not self._is_input(name), f"{path} is an input, and would be replaced; name another --out")
                if record is None or record.input_name is None or not is_unchanged(path, record.files[name]):
                    raise InputError(f"{path} exists, and is not as fishervoice wrote it; name another --out")
                require(
                    record.input_name == input_name,
                    f"{path} is the result of other audio ({record.input_name[:200]}); name another --out",
                )

    def _describe_staged_files(self, staging_directory: Path, model: Model) -> list[StageRecord]:
        """Return one record per input. Stage scripts read them as they do their own."""
        records = []
        for input_name, patterns in self.patterns_by_input.items():
            states = {
                name: compute_file_state(staging_directory / name) for name in _match_files(staging_directory, patterns)
            }
            options = {
                "fishervoice.py": {"--identity": model.identity},
                "fishervoice": {"--model": model.name, "--input": input_name},
            }
            output_type = "summary" if input_name == ANY_INPUT else self.output_type
            if states:
                records.append(
                    StageRecord(self.path, "5" if output_type == "embed" else "7", output_type, options, states)
                )
        return records

    def _list_retained_records(self, new_records: list[StageRecord]) -> list[StageRecord]:
        """Return the existing records without the files that are missing, replaced or superseded.

        Inputs are retained.
        """
        new_names = {name for record in new_records for name in record.files}
        retained_records = []
        for record in read_stage_records(self.path.resolve()):
            is_superseded = record.kind == self.output_type and record.input_name in self.patterns_by_input
            states = {
                name: state
                for name, state in record.files.items()
                if name not in new_names and (self.path / name).exists() and (not is_superseded or self._is_input(name))
            }
            if states:
                retained_records.append(replace(record, files=states))
        return retained_records
