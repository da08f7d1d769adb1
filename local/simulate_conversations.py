#!/usr/bin/env python3
"""Splice conversations from a data directory's speakers. Writes NAME.wav and NAME.rttm for each.

The speakers take short and long turns, interrupt, and have noises between them. No speech is used twice in one
conversation, so it is shorter than --seconds if the speakers have too little.

example: simulate_conversations.py --noises=/corpora/ESC-10 data/train conversations
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.audio.reader import write_wav
from fishervoice.corpora.simulation.channels import RATE, read_noises
from fishervoice.corpora.simulation.conversations import SplicingOptions, simulate_conversation
from fishervoice.corpora.simulation.turn_patterns import (
    sample_monologue_pattern,
    sample_random_pattern,
    sample_reference_pattern,
)
from fishervoice.data.data_directory import DataDir, claim_directory
from fishervoice.data.rttm import read_rttm, write_rttm
from fishervoice.data.utterances import Utterance, list_utterances, read_utterance_samples
from fishervoice.utils.arrays import Array, make_keyed_rng
from fishervoice.utils.errors import require
from fishervoice.workflow.program import run

AUDIO_PER_SPEECH = 1.6  # Seconds that are read for each second of a turn, since pauses are removed.


def read_audio(utterances: Iterable[Utterance], min_seconds: float) -> list[Array]:
    """Return the samples of the first utterances that last longer than `min_seconds` in total, or of all."""
    audio: list[Array] = []
    sample_count = 0
    for utterance in utterances:
        audio += read_utterance_samples([utterance], RATE)
        sample_count += len(audio[-1])
        if sample_count > min_seconds * RATE:
            break
    return audio


def main(
    data_dir: Annotated[Path, "single speakers"],
    out: Annotated[Path, "a corpus for egs/diarization"],
    *,
    num_conversations: Annotated[int, "number of conversations"] = 8,
    min_speakers: Annotated[int, "they have from this many speakers"] = 2,
    max_speakers: Annotated[int, "to this many, in turn"] = 5,
    brief_share: Annotated[float, "fraction of the speakers who have only one turn, of five seconds"] = 0,
    seconds: Annotated[float, "their length"] = 120,
    monologues: Annotated[bool, "make monologues, each with six one-word answers from a second speaker"] = False,
    patterns: Annotated[Path | None, "an RTTM file of real conversations, whose turns and speakers are copied"] = None,
    splicing: SplicingOptions,
    prefix: Annotated[str, "the start of the conversations' names"] = "conversation",
    noises: Annotated[str, "directories of sounds that are not speech, comma-separated"] = "",
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require(min(num_conversations, seconds) >= 1, "expected --num-conversations >= 1 and --seconds >= 1")
    require(
        1 <= min_speakers <= max_speakers,
        f"expected 1 <= --min-speakers <= --max-speakers, got {min_speakers} and {max_speakers}",
    )
    require(0 <= brief_share < 1, f"expected 0 <= --brief-share < 1, got {brief_share}")
    data = DataDir.read(data_dir)
    sounds = read_noises(noises)
    references = list(read_rttm([patterns]).values()) if patterns else []
    require(references or not patterns, f"{patterns} has no SPEAKER line; name an RTTM file")
    utterances = {utterance.name: utterance for utterance in list_utterances(data)}
    keys_by_speaker = data.spk2utt
    if splicing.one_session:  # The longest one.
        keys_by_speaker = {data.utt2spk[keys[0]]: keys for keys in sorted(data.sessions.values(), key=len)}
    claim_directory(out, empty=True)
    for number in range(num_conversations):
        name = f"{prefix}{number + 1:02d}"
        rng = make_keyed_rng(name, srand)
        if monologues:
            pattern = sample_monologue_pattern(seconds, rng)
        elif references:
            pattern = sample_reference_pattern(references[rng.integers(len(references))], seconds, rng)
        else:
            speaker_count = min(min_speakers + number % (max_speakers - min_speakers + 1), len(keys_by_speaker))
            pattern = sample_random_pattern(speaker_count, int(brief_share * speaker_count), seconds, rng)
        pattern = [turn for turn in pattern if turn.speaker < len(keys_by_speaker)]
        planned_seconds = np.bincount([turn.speaker for turn in pattern], [turn.seconds for turn in pattern])
        speakers = rng.permutation(sorted(keys_by_speaker))[: len(planned_seconds)].tolist()
        audio = {}
        for speaker, speech_seconds in zip(speakers, planned_seconds, strict=True):
            shuffled = (utterances[key] for key in rng.permutation(keys_by_speaker[speaker]))
            audio[speaker] = read_audio(shuffled, AUDIO_PER_SPEECH * speech_seconds)
        samples, turns = simulate_conversation(pattern, audio, sounds, splicing, rng)
        write_wav(out / f"{name}.wav", samples, RATE)
        write_rttm(out / f"{name}.rttm", {name: turns})
    print(f"{out}: {num_conversations} synthetic conversations")


if __name__ == "__main__":
    run(main)
