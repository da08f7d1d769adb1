"""The output of a data preparation script."""

from pathlib import Path

from fishervoice.data.data_directory import DataDir, claim_directory


def write_sets(output_directory: Path, **sets: DataDir) -> None:
    for name in sets:  # Check all before writing any, since one may be the user's.
        claim_directory(output_directory / name)
    for name in sets:
        (output_directory / name / "utt2spk").unlink(missing_ok=True)
    for name, data in sets.items():
        data.write_new(output_directory / name)
        print(f"{output_directory / name}: {data.format_summary()}")
