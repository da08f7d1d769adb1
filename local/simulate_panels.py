#!/usr/bin/env python3
"""Write simulated calibration trial sets, which cover many conditions and have non-targets that share one channel.

A set has speakers of one language and one gender, where those are known. Their recordings have random lengths, and pass
through the set's channel; every third may pass through another. The trials are all pairs within a set, and the file
utt2set names each recording's set.

example: simulate_panels.py --noises=/corpora/ESC-10 data/dev data/calibration
"""

import math
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np

from fishervoice.audio.reader import write_wav
from fishervoice.corpora.simulation.channels import RATE, Channel, compute_microphone_corrections, read_noises
from fishervoice.corpora.simulation.sounds import Rng, sample_log_uniform
from fishervoice.data.data_directory import DataDir, claim_directory, group_by_value
from fishervoice.data.utterances import Utterance, list_utterances, read_utterance_samples
from fishervoice.utils.arrays import Array, make_keyed_rng
from fishervoice.utils.errors import require
from fishervoice.utils.progress import track_progress
from fishervoice.utils.text import write_lines
from fishervoice.workflow.program import run

MIN_SECONDS = 0.8
Sessions = list[list[Utterance]]


def sample_recordings(sessions: Sessions, recording_count: int, max_seconds: float, rng: Rng) -> list[Array]:
    """Return up to `recording_count` recordings that share no audio. They take the speaker's sessions in turn."""
    chosen_sessions = [sessions[index] for index in rng.permutation(len(sessions))[:recording_count]]
    shuffled = [[session[index] for index in rng.permutation(len(session))] for session in chosen_sessions]
    recordings_per_session = math.ceil(recording_count / len(shuffled))
    recordings = []
    for index in range(recording_count):
        offset, session_index = divmod(index, len(shuffled))
        if utterances := shuffled[session_index][offset::recordings_per_session]:
            is_one_utterance = rng.random() < 0.4
            seconds = max_seconds if is_one_utterance else sample_log_uniform(rng, MIN_SECONDS, max_seconds)
            utterance_count = 1 if is_one_utterance else 1 + int(seconds / 3)
            samples = np.concatenate(list(read_utterance_samples(utterances[:utterance_count], RATE)))
            recordings.append(samples[: int(seconds * RATE)])
    return recordings


def sample_shared_channel(number: int, sounds: list[Array], rng: Rng) -> Channel | None:
    """Return the channel of the set with that number. None leaves the speakers' own microphones."""
    match number % 5:
        case 0:
            return None
        case 1:
            return Channel.microphone(rng)
        case 2:
            return Channel.low_rate_codec(rng)
        case _:
            return Channel.random(rng, sounds)


def main(
    data_dir: Annotated[Path, "speakers that the system was not trained on; of one corpus"],
    out: Annotated[Path, "a data directory, with its audio and trials"],
    *,
    num_panels: Annotated[int, "number of trial sets"] = 300,
    num_speakers: Annotated[int, "most speakers in a set"] = 6,
    num_recordings: Annotated[int, "most recordings of a speaker in a set"] = 3,
    max_seconds: Annotated[float, "length of the longest recordings"] = 16,
    other_channel_probability: Annotated[float, "probability that every third recording has its own channel"] = 0.5,
    prefix: Annotated[str, "the start of the sets' names"] = "panel",
    noises: Annotated[str, "directories of sounds that are not speech, comma-separated"] = "",
    srand: Annotated[int, "random seed"] = 0,
) -> None:
    require(
        min(num_speakers, num_recordings) >= 2 and max_seconds >= MIN_SECONDS,
        f"expected --num-speakers >= 2, --num-recordings >= 2 and --max-seconds >= {MIN_SECONDS}",
    )
    data = DataDir.read(data_dir)
    sounds = read_noises(noises)
    utterances = {utterance.name: utterance for utterance in list_utterances(data)}
    sessions_by_speaker = dict[str, Sessions]()
    for keys in data.sessions.values():
        sessions_by_speaker.setdefault(data.utt2spk[keys[0]], []).append([utterances[key] for key in keys])
    languages, genders = (data.extras.get(name, {}) for name in ("utt2lang", "spk2gender"))
    group_by_speaker = {
        name: f"{languages.get(keys[0])} {genders.get(name)}" for name, keys in data.spk2utt.items() if len(keys) > 1
    }
    speakers_by_group = {
        group: speakers for group, speakers in group_by_value(group_by_speaker).items() if len(speakers) > 1
    }
    require(
        speakers_by_group,
        f"{data_dir} has no two speakers of one language and gender with two utterances each; add speakers",
    )
    # Speakers with several sessions are few, and only they show the variability between sessions.
    anchor_speakers = [
        name
        for group_speakers in speakers_by_group.values()
        for name in group_speakers
        for _ in range(5 if len(sessions_by_speaker[name]) > 1 else 1)
    ]
    simulated = DataDir()
    trials = []
    claim_directory(out, empty=True)
    for number in track_progress(range(num_panels), num_panels):
        set_name = f"{prefix}{number}"
        rng = make_keyed_rng(set_name, srand)
        members = []
        anchor = anchor_speakers[rng.integers(len(anchor_speakers))]
        shared_channel = sample_shared_channel(number, sounds, rng)
        others = sorted(
            rng.permutation(speakers_by_group[group_by_speaker[anchor]]),
            key=lambda name: (len(sessions_by_speaker[name]) > 1) != (len(sessions_by_speaker[anchor]) > 1),
        )
        recordings_by_speaker = {
            speaker: sample_recordings(sessions_by_speaker[speaker], num_recordings, max_seconds, rng)
            for speaker in others[:num_speakers]
        }
        corrections = compute_microphone_corrections(list(map(np.concatenate, recordings_by_speaker.values())))
        for (speaker, recordings), correction in zip(recordings_by_speaker.items(), corrections, strict=True):
            session_channel = shared_channel and replace(
                shared_channel, equalizer=shared_channel.equalizer + correction
            )
            for index, samples in enumerate(recordings):
                channel = session_channel
                if index % 3 == 2 and rng.random() < other_channel_probability:
                    channel = Channel.random(rng, sounds) if rng.random() < 0.6 else None
                key = f"{speaker}-{set_name}-{index}"
                members.append(key)
                path = out / "audio" / f"{key}.wav"
                write_wav(path, channel(samples, rng) if channel else samples, RATE)
                simulated.add_recording(key, path)
                simulated.utt2spk[key] = speaker
                simulated.set_entry("utt2set", key, set_name)
        for first, second in combinations(members, 2):
            label = "target" if simulated.utt2spk[first] == simulated.utt2spk[second] else "nontarget"
            trials.append(f"{first} {second} {label}")
    simulated.write_new(out)
    write_lines(out / "trials", trials)


if __name__ == "__main__":
    run(main)
