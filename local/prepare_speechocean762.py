#!/usr/bin/env python3
"""Make data directories for protocol A from speechocean762, downloading it if need be.

example: prepare_speechocean762.py --corpus=/corpora/speechocean762 data
"""

from pathlib import Path
from typing import Annotated

from fishervoice.corpora.download import OPENSLR, fetch_archive
from fishervoice.corpora.files import find_corpus_root
from fishervoice.corpora.output import write_sets
from fishervoice.data.data_directory import DataDir
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run


def read_speechocean(root: Path, part: str, prefix: str = "") -> DataDir:
    """Return the utterances that the corpus's lists name. Its audio directory has additional recordings."""
    require((root / part / "wav.scp").exists(), f"{root} has no {part}/wav.scp; name the speechocean762 directory")
    corpus_data = DataDir.read(root / part)
    data = DataDir()
    corpus_data.check(root / part)
    for key, speaker in corpus_data.utt2spk.items():
        utterance = f"{prefix}{speaker}-{key}"
        path = root / corpus_data.wav[key]
        require(path.is_file(), f"{path} is missing; unpack the corpus again")
        data.add_recording(utterance, path)
        data.utt2spk[utterance] = prefix + speaker
        data.set_entry("utt2session", utterance, prefix + speaker)
    data.extras["spk2gender"] = {
        prefix + speaker: gender for speaker, gender in corpus_data.extras.get("spk2gender", {}).items()
    }
    return data


def main(
    out: Annotated[Path, "gets train/ and test/"],
    *,
    corpus: Annotated[str, "the unpacked corpus; without it, a download"] = "",
    mirror: Annotated[str, "OpenSLR or a mirror of it"] = "",
    downloads: Annotated[Path, "where a download goes"] = Path("downloads"),
    speaker_prefix: Annotated[str, "put before every id, to keep them apart from another corpus's"] = "",
) -> None:
    if not corpus:
        fetch_archive(f"{mirror or OPENSLR}/101/speechocean762.tar.gz", downloads)
    root = find_corpus_root(Path(corpus or downloads), "speechocean762")
    write_sets(out, **{part: read_speechocean(root, part, speaker_prefix) for part in ("train", "test")})


if __name__ == "__main__":
    run(main)
