"""What `fishervoice diarize` writes for each recording."""

import glob
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated

from fishervoice.audio.reader import open_audio, read_samples, write_wav
from fishervoice.data.recordings import DiarizationInput
from fishervoice.data.rttm import make_directory_name, write_rttm
from fishervoice.data.subtitles import FORMATS
from fishervoice.data.transcripts import Transcript
from fishervoice.diarization.turns import Turn, find_nonoverlapped_turns
from fishervoice.utils.errors import require
from fishervoice.utils.text import write_lines

_MIN_EXPORTED_SECONDS = 1


@dataclass(frozen=True)
class TurnFiles:
    format: Annotated[str, "also write these, comma-separated: json, srt, vtt, audacity"] = ""
    transcript: Annotated[Path | None, "an SRT, VTT or Whisper JSON transcript to label with the speakers"] = None
    export_audio: Annotated[bool, "write each speaker's turns without overlap, as NAME/SPEAKER/*.wav"] = False

    @cached_property
    def _formats(self) -> list[str]:
        names = [name for name in self.format.lower().replace(",", " ").split() if name != "rttm"]
        for name in names:
            require(name in FORMATS, f"no format '{name}'; choose from rttm, {', '.join(FORMATS)}")
        return names

    @cached_property
    def _transcript(self) -> Transcript | None:
        return Transcript(self.transcript) if self.transcript else None

    def list_patterns(self, key: str) -> list[str]:
        """Return the glob patterns of the files that `write` may create for `key`."""
        suffixes = [".rttm", *(FORMATS[name][0] for name in self._formats)]
        if self._transcript:
            suffixes.append(f".transcript{self._transcript.suffix}")
        if self.export_audio:
            suffixes.append("/*/*.wav")
        return [glob.escape(key) + suffix for suffix in dict.fromkeys(suffixes)]

    def write(self, directory: Path, key: str, recording: DiarizationInput, turns: Sequence[Turn]) -> None:
        """Write the recording's files, named by `key`. In the RTTM, a data directory's recording keeps its own id."""
        recording_id = recording.name if isinstance(recording.audio, str) else key
        write_rttm(directory / f"{key}.rttm", {recording_id: turns})
        for suffix, format_lines in map(FORMATS.__getitem__, self._formats):
            write_lines(directory / f"{key}{suffix}", format_lines(turns))
        if self._transcript:
            write_lines(
                directory / f"{key}.transcript{self._transcript.suffix}", self._transcript.label_speakers(turns)
            )
        if self.export_audio:
            _export_audio(directory / key, recording, turns)


def _export_audio(directory: Path, recording: DiarizationInput, turns: Sequence[Turn]) -> None:
    with open_audio(recording.audio, recording.track) as decoder:
        for start, end, speaker in find_nonoverlapped_turns(turns, _MIN_EXPORTED_SECONDS):
            samples = read_samples(decoder, decoder.samplerate, recording.channel, start, end)
            write_wav(
                directory / make_directory_name(speaker) / f"{start:08.2f}-{end:08.2f}.wav", samples, decoder.samplerate
            )
