"""Kaldi data directories."""

import math
import re
import shutil
import unicodedata
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from fishervoice.io.locations import read_locations
from fishervoice.utils.errors import InputError, require, summarize_keys
from fishervoice.utils.streams import PathLike
from fishervoice.utils.text import read_mapping, read_rows, write_groups, write_lines, write_mapping

UTTERANCE_FILES = (
    "text",
    "utt2dur",
    "utt2num_frames",
    "utt2session",
    "utt2lang",
    "utt2set",
    "utt2degrade",
    "feats.scp",
    "vad.scp",
)
SPEAKER_FILES = ("spk2gender", "cmvn.scp")
RECORDING_FILES = ("reco2file_and_channel", "reco2dur", "reco2num_spk")
_MARKER_FILE = ".generated"
_GENDERS = {"m": "m", "male": "m", "f": "f", "female": "f"}


class Segment(NamedTuple):
    recording: str
    start: float = 0.0
    end: float | None = None  # None: to the end of the recording.
    channel: int | None = None

    def with_default_channel(self, channel: int | None) -> "Segment":
        return self._replace(channel=channel) if self.channel is None else self


def read_segments(name: PathLike) -> dict[str, Segment]:
    segments = {}
    for number, fields in read_rows(name):
        try:
            key, recording, start, end, *rest = fields
            (channel,) = map(int, rest) if rest else (None,)
            segment = Segment(recording, float(start), None if float(end) == -1 else float(end), channel)
        except ValueError:
            raise InputError(f"{name}:{number}: expected 'utterance recording start end', in seconds") from None
        is_valid = 0 <= segment.start < (1e9 if segment.end is None else segment.end) and (channel or 0) >= 0
        if not (is_valid and math.isfinite(segment.end or 0)):
            raise InputError(f"{name}:{number}: expected 0 <= start < end; correct the line or delete it")
        require(key not in segments, f"{name}:{number}: duplicate key {key}; keep one of its lines")
        segments[key] = segment
    return segments


def parse_gender(text: str) -> str | None:
    return _GENDERS.get(text.strip().lower())


def read_genders(name: PathLike) -> dict[str, str]:
    genders = read_mapping(name)
    for speaker, text in genders.items():
        require(parse_gender(text), f"{name}: speaker {speaker} has '{text}'; write m or f")
    return {speaker: str(parse_gender(text)) for speaker, text in genders.items()}


def parse_channel_name(text: str) -> int | None:
    """Return the channel index for A, B, 1 or 2, and None for anything else."""
    return {"a": 0, "1": 0, "b": 1, "2": 1}.get(text.lower())


def group_by_value(mapping: dict[str, str]) -> dict[str, list[str]]:
    """Return the inverse mapping, sorted, as spk2utt is for utt2spk."""
    groups: dict[str, list[str]] = {}
    for key in sorted(mapping):
        groups.setdefault(mapping[key], []).append(key)
    return dict(sorted(groups.items()))


def make_id(name: str) -> str:
    """Return a file or speaker name as a key, without white space or the special characters of shells and tables."""
    characters = unicodedata.normalize("NFC", name)
    return "".join(
        character if character in ".-" or unicodedata.category(character)[0] in "LMN" else "_"
        for character in characters
    )


@dataclass
class DataDir:
    wav: dict[str, str] = field(default_factory=dict)
    utt2spk: dict[str, str] = field(default_factory=dict)
    segments: dict[str, Segment] = field(default_factory=dict)
    extras: dict[str, dict[str, str]] = field(default_factory=dict)

    @staticmethod
    def read_audio(path: Path) -> "DataDir":
        """Return the files that locate the audio. A directory for external vectors has none."""
        data = DataDir(read_locations(path / "wav.scp") if (path / "wav.scp").exists() else {})
        if (path / "segments").exists():
            data.segments = read_segments(path / "segments")
        if (path / "reco2file_and_channel").exists():
            data.extras["reco2file_and_channel"] = read_mapping(path / "reco2file_and_channel")
        return data

    @staticmethod
    def read(directory: PathLike, *, need_speakers: bool = True) -> "DataDir":
        """Return all files. Without `need_speakers`, a missing utt2spk makes each utterance its own speaker."""
        path = Path(directory)
        data = DataDir.read_audio(path)
        readers = {"spk2gender": read_genders, "text": _read_transcripts, "utt2dur": _read_durations}
        for name in UTTERANCE_FILES + SPEAKER_FILES + RECORDING_FILES:
            if (path / name).exists():
                data.extras[name] = readers.get(name, read_mapping)(path / name)
        if need_speakers or (path / "utt2spk").exists():
            data.utt2spk = read_mapping(path / "utt2spk", one_word=True)
        else:
            data.utt2spk = {key: key for key in data.segments or data.wav or data.extras.get("feats.scp", {})}
        require(data.utt2spk, f"{path} lists no utterances; put them in wav.scp and utt2spk")
        return data

    @property
    def spk2utt(self) -> dict[str, list[str]]:
        return group_by_value(self.utt2spk)

    @property
    def sessions(self) -> dict[str, list[str]]:
        """The utterances of each session, whose id begins with its speaker's.

        Without utt2session, a speaker has one.
        """
        utt2session = self.extras.get("utt2session", {})
        session_ids = {}
        for key, speaker in self.utt2spk.items():
            session = utt2session.get(key, speaker)
            has_prefix = session == speaker or session.startswith(f"{speaker}-")
            session_ids[key] = session if has_prefix else f"{speaker}-{session}"
        return group_by_value(session_ids)

    def index_sessions(self, keys: list[str]) -> dict[str, list[list[int]]]:
        """Return, by speaker, each session's utterances as indices into `keys`."""
        row_by_key = {key: row for row, key in enumerate(keys)}
        rows = dict[str, list[list[int]]]()
        for session_keys in self.subset(keys).sessions.values():
            rows.setdefault(self.utt2spk[session_keys[0]], []).append([row_by_key[key] for key in session_keys])
        return rows

    @property
    def channels(self) -> dict[str, int | None]:
        """The channel index of each recording in reco2file_and_channel."""
        channels = {
            key: parse_channel_name(line.split()[-1])
            for key, line in self.extras.get("reco2file_and_channel", {}).items()
        }
        for key, channel in channels.items():
            require(channel is not None, f"reco2file_and_channel: the line of {key} must end in A or B")
        return channels

    def get_segment(self, utterance: str) -> Segment:
        return self.segments[utterance] if self.segments else Segment(utterance)

    def sort_by_recording(self, utterances: Iterable[str]) -> list[str]:
        return sorted(utterances, key=lambda key: (self.get_segment(key)[:2], key))

    def has_audio(self, utterance: str) -> bool:
        return (utterance in self.segments or not self.segments) and self.get_segment(utterance).recording in self.wav

    def set_entry(self, name: str, key: str, value: object) -> None:
        self.extras.setdefault(name, {})[key] = str(value)

    def add_recording(self, key: str, path: Path) -> None:
        """Add the file to wav.scp by its absolute path, rejecting any name that would be read as a command."""
        name = str(path.absolute())
        require(
            name.isprintable() or not re.search(r"[\r\n\ud800-\udfff]", name),
            f"{name!r} cannot be written to wav.scp; rename it",
        )
        require(not name.rstrip().endswith("|"), f"{name!r} would be read as a command; rename it")
        require(
            self.wav.setdefault(key, name) == name, f"{name} and {self.wav[key]} both give the id {key}; rename one"
        )

    def subset(self, utterances: Iterable[str]) -> "DataDir":
        utt2spk = {key: self.utt2spk[key] for key in utterances}
        segments = {key: self.segments[key] for key in utt2spk if key in self.segments}
        recordings = {segment.recording for segment in segments.values()} if self.segments else set(utt2spk)
        extras = {}
        for name, mapping in self.extras.items():
            if name in UTTERANCE_FILES:
                keys = set(utt2spk)
            else:
                keys = set(utt2spk.values()) if name in SPEAKER_FILES else recordings
            extras[name] = {key: mapping[key] for key in keys if key in mapping}
        return DataDir({key: self.wav[key] for key in recordings if key in self.wav}, utt2spk, segments, extras)

    def check(self, directory: PathLike) -> None:
        """Raise InputError unless every utterance has audio and a speaker."""
        remedy = "correct it, or drop them with fix_data_dir.sh"
        if keys_without_audio := [key for key in self.utt2spk if not self.has_audio(key)]:
            raise InputError(
                f"{directory}: {summarize_keys(keys_without_audio, 'utterance')} of utt2spk have no audio; {remedy}"
            )
        if keys_without_speaker := (self.segments or self.wav).keys() - self.utt2spk.keys():
            raise InputError(
                f"{directory}: {summarize_keys(keys_without_speaker, 'utterance')} are not in utt2spk; {remedy}"
            )

    def write(self, directory: PathLike) -> None:
        """Write the files, utt2spk last, and delete any earlier data directory file that this one lacks."""
        path = Path(directory)
        files = {
            "wav.scp": self.wav,
            "segments": {key: _format_segment(segment) for key, segment in self.segments.items()},
        }
        files |= {name: self.extras.get(name, {}) for name in UTTERANCE_FILES + SPEAKER_FILES + RECORDING_FILES}
        if files["spk2gender"].keys() != set(self.utt2spk.values()):
            files["spk2gender"] = {}  # Kaldi requires all speakers or none.
        for name, mapping in files.items():
            if mapping:
                write_mapping(path / name, mapping)
            else:
                (path / name).unlink(missing_ok=True)
        write_groups(path / "spk2utt", self.spk2utt)
        write_mapping(path / "utt2spk", self.utt2spk)

    def write_new(self, directory: PathLike) -> None:
        """Write the directory. It may replace one that this package made, but never the user's."""
        path = Path(directory)
        require(self.utt2spk, f"no utterances for {path}; check the corpus")
        claim_directory(path)
        for name in ("utt2spk", "enroll", "trials"):
            (path / name).unlink(missing_ok=True)
        self.write(path)
        write_lines(path / _MARKER_FILE, _compute_fingerprint(path))

    def format_summary(self) -> str:
        return f"{len(self.utt2spk)} utterances of {len(set(self.utt2spk.values()))} speakers"


def _compute_fingerprint(path: Path) -> list[str]:
    return [str(zlib.crc32(file.read_bytes())) for file in (path / "utt2spk", path / "wav.scp") if file.exists()]


def claim_directory(path: Path, *, empty: bool = False) -> None:
    """Mark the directory as generated, or raise InputError if the user made or changed it. With `empty`, clear it.

    The marker file is blank until the directory is complete.
    """
    if path.is_dir() and any(path.iterdir()):
        marker_path = path / _MARKER_FILE
        require(
            marker_path.exists() and marker_path.read_text().split() in ([], _compute_fingerprint(path)),
            f"{path} holds files that no recipe wrote; move them away or, to use them, start at --stage 1",
        )
        if empty:
            for entry in path.iterdir():
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                elif entry.name != _MARKER_FILE:
                    entry.unlink()
    path.mkdir(parents=True, exist_ok=True)
    (path / _MARKER_FILE).write_text("")


def _read_transcripts(name: PathLike) -> dict[str, str]:
    return {fields[0]: "".join(fields[1:]) for _, fields in read_rows(name, max_split=1)}


def _read_durations(name: PathLike) -> dict[str, str]:
    durations = read_mapping(name)
    for key, seconds in durations.items():
        require(
            re.fullmatch(r"\d*\.?\d+(e-?\d+)?", seconds), f"{name}: {key} has '{seconds}'; write its seconds, as in 3.5"
        )
    return durations


def _format_segment(segment: Segment) -> str:
    end = -1 if segment.end is None else round(segment.end, 6)
    channel = "" if segment.channel is None else f" {segment.channel}"
    return f"{segment.recording} {round(segment.start, 6)} {end}{channel}"
