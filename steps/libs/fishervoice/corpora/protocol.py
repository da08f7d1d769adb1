"""Enrollments and trials for a labeled set: one model per session, tested on other sessions."""

import random
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from fishervoice.corpora.cutting import measure_durations
from fishervoice.data.data_directory import DataDir, group_by_value
from fishervoice.utils.errors import require
from fishervoice.utils.text import write_groups, write_lines, write_mapping


def list_sessions(data: DataDir) -> dict[str, list[str]]:
    """Return each session's utterances. If under a quarter of the speakers have two, each speaker is split in half."""
    sessions = data.sessions
    spk2utt = data.spk2utt
    session_counts = Counter(data.utt2spk[keys[0]] for keys in sessions.values())
    if 4 * sum(count > 1 for count in session_counts.values()) >= len(spk2utt):
        return sessions
    utt2session = {}
    for speaker, keys in spk2utt.items():
        for index, key in enumerate(keys):
            utt2session[key] = f"{speaker}-a" if 2 * index < len(keys) else f"{speaker}-b"
    return group_by_value(utt2session)


def select_enrollments(
    sessions: dict[str, list[str]], durations: dict[str, float], seconds: float, min_seconds: float
) -> dict[str, list[str]]:
    """Return, for each session of at least `min_seconds`, its first utterances up to a total of `seconds`."""
    enroll = {}
    for session, keys in sessions.items():
        totals = list(accumulate(durations[key] for key in keys))
        if totals[-1] >= min_seconds:
            enroll[session] = keys[: bisect_left(totals, seconds) + 1]
    return enroll


def generate_trial_lines(
    data: DataDir, sessions: dict[str, list[str]], enroll: dict[str, list[str]], max_impostors: int | None
) -> Iterator[str]:
    """Yield each model's trials: against its speaker's other sessions, and against other speakers of its gender."""
    spk2utt = data.spk2utt
    genders = data.extras.get("spk2gender", {})
    keys_by_gender = group_by_value({key: genders.get(speaker, "") for key, speaker in data.utt2spk.items()})
    for model in sorted(enroll):
        speaker = data.utt2spk[enroll[model][0]]
        session_keys = set(sessions[model])
        test_keys = keys_by_gender[genders.get(speaker, "")]
        if len(test_keys) == len(spk2utt[speaker]):
            test_keys = sorted(data.utt2spk)  # The only speaker of that gender.
        if max_impostors and len(test_keys) > max_impostors + len(spk2utt[speaker]):
            test_keys = sorted({*random.Random(model).sample(test_keys, max_impostors), *spk2utt[speaker]})
        for key in test_keys:
            if key not in session_keys:
                yield f"{model} {key} {'target' if data.utt2spk[key] == speaker else 'nontarget'}"


def write_protocol(
    data: DataDir, directory: Path, seconds: float = 120, min_seconds: float = 0, max_trials: int | None = None
) -> None:
    """Write enroll, trials and utt2dur into the data directory."""
    sessions = list_sessions(data)
    enroll = select_enrollments(sessions, measure_durations(data), seconds, min_seconds)
    require(enroll, f"no session of {directory} has {min_seconds:g} s of audio to enroll; add audio")
    write_groups(directory / "enroll", enroll)
    max_trials_per_model = max_trials and max(10, max_trials // len(enroll))
    write_lines(directory / "trials", generate_trial_lines(data, sessions, enroll, max_trials_per_model))
    write_mapping(directory / "utt2dur", data.extras["utt2dur"])
