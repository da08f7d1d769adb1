"""The report of `fishervoice diarize`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from fishervoice.data.recordings import DiarizationInput
from fishervoice.data.rttm import format_speaker
from fishervoice.diarization.turns import Turn, find_nonoverlapped_turns
from fishervoice.report.player import RecordingView, build_speaker_lanes, prepare_audio
from fishervoice.report.rendering import write_page

_SAMPLE_SECONDS = 6
_MAX_EMBEDDED_SECONDS = 3 * 3600


def _select_samples(turns: Sequence[Turn]) -> dict[str, Turn]:
    """Return, by speaker, the start of the longest turn, preferring one without overlap."""
    samples = {}
    for candidates in (turns, find_nonoverlapped_turns(turns)):
        for turn in sorted(candidates, key=lambda turn: turn.end - turn.start):
            samples[format_speaker(turn.speaker)] = turn._replace(end=min(turn.end, turn.start + _SAMPLE_SECONDS))
    return samples


def write_diarization_page(
    path: Path,
    recordings: Sequence[DiarizationInput],
    turns: Mapping[str, Sequence[Turn]],
    durations: Mapping[str, float],
    *,
    model_name: str,
    vad_name: str,
    skipped: Sequence[tuple[str, str]],
    nj: int | None,
) -> None:
    """Write a player for each recording. `turns` and `durations`, in seconds, are keyed by its name."""
    speech_recordings = [recording for recording in recordings if turns[recording.name]]
    speech_names = [recording.name for recording in speech_recordings]
    audio = prepare_audio(speech_recordings, [durations[name] for name in speech_names], _MAX_EMBEDDED_SECONDS, nj)
    audio_by_name = dict(zip(speech_names, audio, strict=True))
    views = [
        RecordingView(name, durations[name], audio_by_name.get(name), build_speaker_lanes(recording_turns))
        for name, recording_turns in turns.items()
    ]
    write_page(
        path,
        "diarization_page.html",
        "Who spoke when",
        recordings=views,
        samples={name: _select_samples(turns[name]) for name in speech_names},
        model_name=model_name,
        vad_name=vad_name,
        skipped=skipped,
    )
