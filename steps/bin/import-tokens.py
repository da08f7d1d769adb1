#!/usr/bin/env python3
"""Turn a recognizer's output into a table of tokens for the utterances of a data directory.

Symbols are numbered by the symbol table, which --learn-symbols first writes. Others become 0.

example: import-tokens.py --learn-symbols data/train phones.ctm symbols.txt ark,scp:tokens.ark,tokens.scp
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import numpy as np

from fishervoice.data.data_directory import DataDir
from fishervoice.data.phone_transcripts import read_ctm, read_token_text
from fishervoice.io.tables import write_table
from fishervoice.options import UnrecordedOptions
from fishervoice.utils.errors import require, warn_about
from fishervoice.utils.text import write_lines
from fishervoice.workflow.program import run


@dataclass(frozen=True)
class Transcript(UnrecordedOptions):
    format: Annotated[Literal["ctm", "text"], "CTM, or lines of `utterance token token ...`"] = "ctm"
    learn_symbols: Annotated[bool, "write the symbol table from these utterances"] = False


def main(
    data_dir: Annotated[Path, "the utterances"],
    transcript: Annotated[Path, "the recognizer's output"],
    symbols: Annotated[Path, "lines of `symbol number`"],
    tokens_wspecifier: Annotated[str, "an int32 vector per utterance"],
    *,
    source: Transcript,
) -> None:
    data = DataDir.read(data_dir, need_speakers=False)
    strings = read_ctm(transcript, data) if source.format == "ctm" else read_token_text(transcript)
    no_speech_keys = [key for key in data.utt2spk if not strings.get(key)]
    require(
        len(no_speech_keys) < len(data.utt2spk),
        f"{transcript} has no utterance of {data_dir}; use the same ids in both",
    )
    if source.learn_symbols:
        vocabulary = sorted({token for key in data.utt2spk for token in strings.get(key, ())} - {"<unk>"})
        write_lines(symbols, (f"{symbol} {number}" for number, symbol in enumerate(["<unk>", *vocabulary])))
    table = read_token_text(symbols)
    require(all("".join(row).isdecimal() for row in table.values()), f"{symbols} needs lines of `symbol number`")
    numbers = {symbol: int(row[0]) for symbol, row in table.items()}
    with write_table(tokens_wspecifier) as write:
        for key in sorted(data.utt2spk):
            write(key, np.array([numbers.get(token, 0) for token in strings.get(key, ())], np.int32))
    warn_about(no_speech_keys, "utterance", "have no tokens and count as having no speech")


if __name__ == "__main__":
    run(main)
