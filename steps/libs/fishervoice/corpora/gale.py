"""GALE Mandarin: LDC audio and .tdf transcripts, matched by their file names."""

import random
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fishervoice.audio.reader import read_audio_info
from fishervoice.corpora.files import AUDIO_SUFFIXES, find_files
from fishervoice.corpora.overlap import find_overlapping_pairs
from fishervoice.data.data_directory import DataDir, Segment, make_id, parse_gender
from fishervoice.utils.errors import error_context, require, warn_about
from fishervoice.utils.text import iterate_numbered_lines

PAPER_SPEAKERS = 498, 603
# Generic names, which identify a speaker only within one show.
_LOCAL_NAME = re.compile(
    r"(?:(?:fe)?male|man|woman|child|speaker|spkr?|unknown|unidentified|reporter|anchor|host|guest|caller"
    r"|interviewe[er]|announcer|narrator|translator|interpreter|记者|主持人|嘉宾|解说|男|女|_)*(?:\d+|(?<=_)[a-z])?"
)


class _TdfTurn(NamedTuple):
    start: float
    end: float
    speaker: str
    gender: str | None
    channel: int


def _make_speaker_id(name: str, show: str) -> str:
    folded_name = unicodedata.normalize("NFKC", name).casefold().replace("-", "_")
    normalized_name = re.sub(r"_+", "_", make_id(folded_name)).strip("_")
    if not _LOCAL_NAME.fullmatch(normalized_name):
        return normalized_name
    return f"{show}_{re.sub(r'[_]0*', '', normalized_name)}"


def read_tdf(path: Path, show: str, malformed: list[str]) -> Iterator[_TdfTurn]:
    """Yield the transcribed turns that have a speaker.

    The location of each unreadable row is appended to `malformed`.
    """
    initial_malformed_count = len(malformed)
    has_valid_row = False
    for number, line in iterate_numbered_lines(path):
        fields = [field.strip().strip('"') for field in line.split("\t")]
        if fields[0].startswith(";;") or fields[0].lower().partition(";")[0] == "file":
            continue
        try:
            _, channel, start, end, speaker, gender = fields[:6] if len(fields) > 5 else [*fields, ""]
            turn = _TdfTurn(
                float(start), float(end), _make_speaker_id(speaker, show), parse_gender(gender), int(channel or 0)
            )
        except ValueError:
            malformed.append(f"{path.name}:{number}")
            continue
        has_valid_row = True
        if not (0 <= turn.start <= turn.end < 1e6 and turn.channel >= 0):
            malformed.append(f"{path.name}:{number}")
        elif (
            speaker
            and speaker.lower() != "no speaker"
            and "nontrans" not in (section_type.lower() for section_type in fields[11:12])
        ):
            yield turn
    require(
        has_valid_row or len(malformed) == initial_malformed_count,
        f"{path}: no row is 'file channel start end speaker ...' with tabs between and times as 1.5; save it as TDF",
    )


def _get_show_name(path: Path) -> str:
    return make_id(re.sub(r"(\.sph|\.qr?tr|\s*\(\d+\))+$", "", path.stem, flags=re.IGNORECASE)).upper()


def read_gale(roots: list[Path], min_seconds: float) -> DataDir:
    audio: dict[str, Path] = {}
    transcripts: dict[str, list[Path]] = {}
    for path in (path for root in roots for path in find_files(root, AUDIO_SUFFIXES | {".tdf"})):
        if path.suffix.lower() == ".tdf":
            transcripts.setdefault(_get_show_name(path), []).append(path)
        else:
            audio.setdefault(_get_show_name(path), path)  # A recording can recur in a later release.
    require(
        audio.keys() & transcripts.keys(),
        f"found {len(audio)} recordings and {len(transcripts)} .tdf files, and no pair with one name; "
        "--corpus must hold an audio release and its transcripts",
    )
    data = DataDir()
    malformed: list[str] = []
    overruns: list[str] = []
    for show in sorted(audio.keys() & transcripts.keys()):
        data.add_recording(show, audio[show])
        with error_context(f"recording {show}"):
            duration = read_audio_info(audio[show]).seconds
        # Two transcripts of a show may number its speakers differently, so only the more complete one is used.
        turns = max((list(read_tdf(path, show, malformed)) for path in transcripts[show]), key=len)
        for turn in turns:
            key = f"{turn.speaker}-{show}-{round(turn.start * 1000):08d}"
            end = min(turn.end, duration)
            if turn.end > duration + 0.01:
                overruns.append(key)
            if end - turn.start >= max(min_seconds, 0.001):
                data.utt2spk[key] = turn.speaker
                data.segments[key] = Segment(show, turn.start, end)
                data.set_entry("utt2session", key, f"{turn.speaker}-{show}")
                if turn.gender:
                    data.set_entry("spk2gender", turn.speaker, turn.gender)
    warn_about(transcripts.keys() - audio.keys(), "transcript", "have no audio and were skipped")
    warn_about(malformed, "row", "are malformed and were skipped")
    warn_about(overruns, "segment", "overrun their recording and were truncated")
    pairs = find_overlapping_pairs((segment, key) for key, segment in data.segments.items())
    overlapped_keys = {key for pair in pairs if data.utt2spk[pair[0]] != data.utt2spk[pair[1]] for key in pair}
    return data.subset(key for key in data.utt2spk if key not in overlapped_keys)


def split_like_paper(data: DataDir, min_utterances: int, max_utterances: int, seed: int) -> tuple[DataDir, DataDir]:
    """Return disjoint training and test sets of 498 and 603 speakers, or in that proportion if there are fewer."""
    rng = random.Random(seed)
    spk2utt = data.spk2utt
    speakers = [speaker for speaker, keys in spk2utt.items() if len(keys) >= min_utterances]
    require(
        len(speakers) >= 4,
        f"only {len(speakers)} speakers have {min_utterances} usable utterances, and four are needed; "
        "add releases, or lower --min-utterances",
    )
    speakers = rng.sample(speakers, min(len(speakers), sum(PAPER_SPEAKERS)))
    boundary = round(len(speakers) * PAPER_SPEAKERS[0] / sum(PAPER_SPEAKERS))
    train, test = (
        data.subset(
            key
            for speaker in set_speakers
            for key in rng.sample(spk2utt[speaker], min(len(spk2utt[speaker]), max_utterances))
        )
        for set_speakers in (speakers[:boundary], speakers[boundary:])
    )
    return train, test
