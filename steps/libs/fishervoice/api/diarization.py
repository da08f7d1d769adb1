"""Speaker diarization of several recordings."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from fishervoice.api.channels import AudioSelection, Channel, find_duplicate_channels, warn_about_mono
from fishervoice.api.clustering import parse_speaker_range
from fishervoice.api.embedder import Embedder
from fishervoice.api.embeddings import Recordings
from fishervoice.api.model_choice import ModelChoice, Skipped, require_usable_audio
from fishervoice.api.sources import Inputs, find_sources, list_input_items
from fishervoice.api.verification import SpeakerGallery
from fishervoice.backend.embedding_batch import EmbeddingBatch
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.data.recordings import DiarizationInput, read_diarization_inputs
from fishervoice.data.rttm import find_reserved_numbers, require_distinct_labels, skip_reserved_numbers
from fishervoice.diarization.activities import CHUNK_FRAMES, Segmenter
from fishervoice.diarization.channels import remove_crosstalk
from fishervoice.diarization.naming import link_speakers, match_enrolled_speakers
from fishervoice.diarization.turns import Turn, find_runs, merge_turns
from fishervoice.inference.diarizer import DiarizedRecording, diarize_recording, get_default_max_pause, read_chunks
from fishervoice.inference.embedding import estimate_audio_bytes
from fishervoice.inference.model import Model
from fishervoice.model_io.hub import BUILTIN_VAD_PATH
from fishervoice.model_io.networks import read_vad
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import TOO_LARGE, InputError, WorkerExitError, require, summarize_keys, warn_about
from fishervoice.utils.parallel import count_cores, parallel_map
from fishervoice.utils.progress import track_progress
from fishervoice.vad.detector import VAD_SHIFT_SECONDS


@dataclass(frozen=True)
class Diarization:
    model: Model
    turns: dict[str, list[Turn]]  # By recording. Speakers are numbered within each, unless linked or enrolled.
    skipped: list[Skipped]
    speech_detector: str
    seconds: dict[str, float]


def find_diarization_inputs(audio: Inputs, selection: AudioSelection) -> list[DiarizationInput]:
    """Return the recordings with their track and channel. A data directory gives its recordings, not its segments."""
    recordings = []
    other_items = []
    for item in list_input_items(audio):
        if not isinstance(item, tuple | np.ndarray) and Path(item, "wav.scp").is_file():
            recordings += read_diarization_inputs(Path(item))
        else:
            other_items.append(item)
    if other_items:
        recordings += [DiarizationInput(source.name, source.audio) for source in find_sources(other_items)]
    require(recordings, "no audio was given; name some")
    repeated_names = [name for name, count in Counter(recording.name for recording in recordings).items() if count > 1]
    require(
        not repeated_names,
        f"{summarize_keys(repeated_names, 'recording id')} occur in two inputs; diarize those inputs one by one",
    )
    channel = None if selection.channel == "each" else selection.channel
    return [
        recording._replace(channel=channel if recording.channel is None else recording.channel, track=selection.track)
        for recording in recordings
    ]


def _diarize_channels(
    recording: DiarizationInput, model: Model, segmenter: Segmenter, nj: int | None
) -> DiarizedRecording:
    """Return turns in which each distinct channel is one speaker, numbered from 1 by channel."""
    is_duplicate = find_duplicate_channels(recording.audio, recording.track)
    require(len(is_duplicate) != 1, "it has one channel; omit --channel each")
    if any(is_duplicate):
        warn_about([recording.name], "recording", "have identical channels, which count as one")
    # Unreadable audio has no channels, and decoding channel 0 raises its error.
    channels = [channel for channel in range(len(is_duplicate)) if not is_duplicate[channel]] or [0]
    channel_inputs = [recording._replace(channel=channel) for channel in channels]
    masks = []
    for chunks in zip(*(read_chunks(channel_input, model.rate) for channel_input in channel_inputs), strict=True):
        speech = [segmenter.detector(chunk.samples, chunk.rate) for chunk in chunks]
        masks.append(remove_crosstalk([chunk.samples for chunk in chunks], speech))
    speech_masks = np.hstack([*(mask[:, :CHUNK_FRAMES] for mask in masks[:-1]), masks[-1]])
    results = []
    turns = []
    for channel, channel_input, speech_mask in zip(channels, channel_inputs, speech_masks, strict=True):
        oracle_speech = find_runs(speech_mask) * VAD_SHIFT_SECONDS
        results.append(
            diarize_recording(
                channel_input._replace(speech=oracle_speech), model, segmenter, SpeakerCountRange(1, 1), nj
            )
        )
        turns += [turn._replace(speaker=channel + 1) for turn in results[-1].turns]
    speakers = EmbeddingBatch.concatenate(result.speakers for result in results)
    return DiarizedRecording(merge_turns(turns, get_default_max_pause("vbx")), speakers, results[0].seconds)


def _schedule_recordings(
    diarize_row: Callable[[int, int | None], DiarizedRecording | InputError],
    recordings: list[DiarizationInput],
    nj: int | None,
) -> Iterator[tuple[int, DiarizedRecording | InputError]]:
    """Yield each row with the result of `diarize_row(row, nj)`, the longest recording first.

    A recording that would dominate one worker's time is split among all workers. The others get one worker each.
    """
    sizes = [estimate_audio_bytes(recording.audio) for recording in recordings]
    max_single_worker_size = sum(sizes) / (1.6 * (nj or count_cores())) if len(recordings) > 1 else 0
    rows = sorted(range(len(recordings)), key=lambda row: -sizes[row])
    yield from ((row, diarize_row(row, nj)) for row in rows if sizes[row] > max_single_worker_size)
    small_rows = [row for row in rows if sizes[row] <= max_single_worker_size]
    results = parallel_map(lambda row: diarize_row(row, 1), small_rows, nj, lambda _, error: InputError(str(error)))
    yield from zip(small_rows, results, strict=True)


def _score_against_gallery(gallery: SpeakerGallery, speakers: list[EmbeddingBatch]) -> Iterator[Array]:
    """Yield each recording's (speakers, enrolled speakers) LLRs. The gallery is scored against the cohort only once."""
    rows = chain.from_iterable(gallery.model.iterate_llr_blocks(gallery.batch, EmbeddingBatch.concatenate(speakers)))
    return (np.array(list(islice(rows, len(batch.counts)))) for batch in speakers)


def _name_speakers(
    results: list[DiarizedRecording], model: Model, gallery: SpeakerGallery | None, link: bool
) -> Iterator[list[Turn]]:
    """Yield each recording's turns, with linked speaker numbers and the names of enrolled speakers."""
    calibration = model.require_back_end()
    speakers = [result.speakers for result in results]
    global_indices = link_speakers(speakers, model.scorer, calibration, calibration.llr_bias) if link else []
    llrs = (
        _score_against_gallery(gallery, [result.speakers for result in results if result.turns])
        if gallery
        else iter(())
    )
    reserved_numbers = find_reserved_numbers(gallery.names if gallery else [])
    for index, result in enumerate(results):
        local_numbers = sorted({turn.speaker for turn in result.turns})
        names: list[int | str] = list((global_indices[index] + 1).tolist()) if link else list(local_numbers)
        if gallery and result.turns:
            matches = match_enrolled_speakers(next(llrs), calibration.llr_bias)
            names = [
                gallery.names[row] if row >= 0 else skip_reserved_numbers(int(name), reserved_numbers)
                for row, name in zip(matches, names, strict=True)
            ]
        name_by_number = dict(zip(local_numbers, names, strict=True))
        yield [turn._replace(speaker=name_by_number[turn.speaker]) for turn in result.turns]


def diarize(
    audio: Inputs,
    num_speakers: int | None = None,
    *,
    min_speakers: int = 1,
    max_speakers: int | None = None,
    known: Recordings | None = None,
    link: bool = False,
    check_enrolment: bool = True,
    channel: Channel = None,
    track: int | None = None,
    model: ModelChoice = None,
    nj: int | None = None,
) -> Diarization:
    """Return the speaker turns of each recording. Turns may overlap, and a recording without speech has none."""
    bounds = parse_speaker_range(num_speakers, min_speakers, max_speakers)
    selection = AudioSelection.parse(channel, track)
    recordings = find_diarization_inputs(audio, selection)
    return diarize_inputs(recordings, bounds, selection, Embedder(model, nj, known), known, link, check_enrolment)


def diarize_inputs(
    recordings: list[DiarizationInput],
    bounds: SpeakerCountRange,
    selection: AudioSelection,
    embedder: Embedder,
    known: Recordings | None,
    link: bool,
    check_enrolment: bool,
) -> Diarization:
    """Return what `diarize` does, for the recordings that `find_diarization_inputs` listed."""
    by_channel = selection.channel == "each"
    require(
        not by_channel or bounds == SpeakerCountRange(),
        "with --channel each, each channel is one speaker; omit the number of speakers",
    )
    embedder.model.require_back_end()
    warn_about_mono({recording.name: recording.audio for recording in recordings}, selection, embedder.nj)
    gallery = SpeakerGallery.from_recordings(embedder, known, check=check_enrolment) if known else None
    require_distinct_labels(gallery.names if gallery else [])
    network = None if by_channel else embedder.segmentation
    segmenter = Segmenter(read_vad(BUILTIN_VAD_PATH), network)

    def diarize_row(row: int, nj: int | None) -> DiarizedRecording | InputError:
        recording = recordings[row]
        recording_bounds = bounds
        if recording.num_speakers and bounds == SpeakerCountRange():
            recording_bounds = SpeakerCountRange(recording.num_speakers, recording.num_speakers)
        try:
            if by_channel:
                return _diarize_channels(recording, embedder.model, segmenter, nj)
            return diarize_recording(recording, embedder.model, segmenter, recording_bounds, nj)
        except (InputError, WorkerExitError) as error:
            return InputError(str(error))
        except MemoryError:
            return InputError(TOO_LARGE)

    results = dict(
        track_progress(_schedule_recordings(diarize_row, recordings, embedder.nj), len(recordings), "recordings")
    )
    results_by_name = {}
    skipped = []
    for row, recording in enumerate(recordings):
        result = results[row]
        if isinstance(result, InputError):
            skipped.append(Skipped(recording.name, str(result)))
        else:
            results_by_name[recording.name] = result
    require_usable_audio(results_by_name, skipped, "the audio")
    named_results = _name_speakers(list(results_by_name.values()), embedder.model, gallery, link)
    return Diarization(
        embedder.model,
        dict(zip(results_by_name, named_results, strict=True)),
        (gallery.skipped if gallery else []) + skipped,
        "segmentation network" if network else "built-in detector",
        {name: result.seconds for name, result in results_by_name.items()},
    )
