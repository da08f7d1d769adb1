"""Speaker verification and identification: log-likelihood ratios between recordings and enrolled speakers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fishervoice.api.channels import AudioSelection, Channel, select_enrollment_audio
from fishervoice.api.embedder import Embedder, find_precomputed
from fishervoice.api.embeddings import Embeddings, Recordings, SeparateInputs, concatenate_embeddings
from fishervoice.api.model_choice import ModelChoice, Skipped, require_usable_audio
from fishervoice.api.sources import find_sources
from fishervoice.api.stored import require_consistent_speakers
from fishervoice.backend.embedding_batch import MIN_SPEECH_SECONDS, EmbeddingBatch
from fishervoice.clustering.llr_ahc import compute_identification_threshold, split_inconsistent_enrollment
from fishervoice.inference.model import Model
from fishervoice.utils.arrays import Array, group_rows_by_class
from fishervoice.utils.errors import InputError, require

UNKNOWN = "unknown"
Decision = Literal["same", "different", "too little speech"]
_MAX_FILES_NAMED = 10
_MAX_FILES_CHECKED = 2000


class Verdict(NamedTuple):
    name: str
    llr: float | None  # Natural logarithm; None with too little speech.
    decision: Decision
    speech_seconds: float
    score: float  # The score that the model's recipe writes.


@dataclass(frozen=True)
class Verification:
    model: Model
    enrolled_seconds: float
    verdicts: list[Verdict]
    skipped: list[Skipped]


class Match(NamedTuple):
    """With too little speech, all but the path, the speaker and the seconds are None."""

    path: str
    speaker: str  # `nearest` if `llr` is over the threshold, and otherwise UNKNOWN.
    llr: float | None
    nearest: str | None
    runner_up: str | None
    runner_up_llr: float | None
    speech_seconds: float


@dataclass(frozen=True)
class Identification:
    model: Model
    people: list[str]
    threshold: float  # Including the log prior odds for that number of speakers.
    results: list[Match]
    skipped: list[Skipped]


def _format_file_names(embeddings: Embeddings, rows: Array) -> str:
    names = [embeddings.sources[row].name for row in rows[:_MAX_FILES_NAMED]]
    return ", ".join(names if len(rows) <= _MAX_FILES_NAMED else [*names, "..."])


def _require_single_speaker_enrollments(embeddings: Embeddings, enrollments: Mapping[str, Array]) -> None:
    """Raise InputError if an enrollment has two speakers. `enrollments` maps each one's description to its rows."""
    batch = embeddings.batch
    llr_bias = embeddings.model.require_back_end().llr_bias
    checked_rows = {}
    for description, rows in enrollments.items():
        speech_rows = rows[batch.seconds[rows] >= MIN_SPEECH_SECONDS]
        if len(speech_rows) > 1:
            checked_rows[description] = speech_rows[:: len(speech_rows) // _MAX_FILES_CHECKED + 1]
    llr_matrices = embeddings.model.iterate_group_llrs(map(batch.subset, checked_rows.values()))
    for (description, rows), llrs in zip(checked_rows.items(), llr_matrices, strict=True):
        if groups := split_inconsistent_enrollment(llrs, len(enrollments), llr_bias):
            minority, majority = (_format_file_names(embeddings, rows[group]) for group in groups)
            raise InputError(
                f"{description} contains more than one speaker: {minority} unlike {majority}; remove the other "
                "speaker's files or, if there is none, give --check-enrolment false"
            )


@dataclass(frozen=True)
class SpeakerGallery:
    """The enrolled speakers, each pooled from their recordings."""

    model: Model
    names: list[str]
    batch: EmbeddingBatch
    skipped: list[Skipped]

    @staticmethod
    def from_recordings(embedder: Embedder, known: Recordings, *, check: bool = True) -> "SpeakerGallery":
        """Return the speakers of `known`. With `check`, an enrollment that has two speakers is an error."""
        embedder.model.require_back_end()
        parts = []
        for inputs in known if isinstance(known, SeparateInputs) else [known]:
            require_consistent_speakers(inputs)
            parts.append(embedder.get_embeddings(inputs, AudioSelection(), "the enrolled speakers' audio"))
        embeddings = concatenate_embeddings(parts)
        row_speakers = [source.speaker or source.name for source in embeddings.sources]
        names, speaker_indices = np.unique(row_speakers, return_inverse=True)
        require(
            UNKNOWN not in np.char.lower(names),
            f"an enrolled speaker is named '{UNKNOWN}', which is the label of unenrolled ones; rename it",
        )
        speaker_rows = group_rows_by_class(speaker_indices)
        if check:
            descriptions = (f"the enrollment of {name}" for name in names)
            _require_single_speaker_enrollments(embeddings, dict(zip(descriptions, speaker_rows, strict=True)))
        pooled = embeddings.batch.pool_groups(speaker_rows)
        is_usable = pooled.seconds >= MIN_SPEECH_SECONDS
        require(is_usable.any(), "no enrolled speaker has a second of speech; add recordings")
        skipped = [Skipped(name, "too little speech to enroll") for name in names[~is_usable].tolist()]
        return SpeakerGallery(
            embeddings.model, names[is_usable].tolist(), pooled.subset(is_usable), embeddings.skipped + skipped
        )

    def adjust_threshold(self, threshold: float) -> float:
        """Return the user's threshold plus the log prior odds against one enrolled speaker."""
        return threshold + compute_identification_threshold(len(self.names), self.model.require_back_end().llr_bias)

    def match_recordings(self, paths: list[str], tests: EmbeddingBatch, threshold: float = 0) -> list[Match]:
        """Return the two best-scoring speakers, and the decision, for each row of `tests`."""
        min_llr = self.adjust_threshold(threshold)
        llr_rows = (llrs for block in self.model.iterate_llr_blocks(self.batch, tests) for llrs in block)
        matches = []
        for path, seconds, llrs in zip(paths, tests.seconds.tolist(), llr_rows, strict=True):
            if seconds < MIN_SPEECH_SECONDS:
                matches.append(Match(path, UNKNOWN, None, None, None, None, seconds))
                continue
            nearest = self.names[llrs.argmax()]
            llr = float(llrs.max())
            llrs[llrs.argmax()] = -np.inf
            runner_up = self.names[llrs.argmax()] if len(llrs) > 1 else None
            runner_up_llr = float(llrs.max()) if len(llrs) > 1 else None
            speaker = nearest if llr > min_llr else UNKNOWN
            matches.append(Match(path, speaker, llr, nearest, runner_up, runner_up_llr, seconds))
        return matches


def _require_valid_threshold(threshold: float) -> None:
    require(not math.isnan(threshold), f"threshold must be an LLR such as 0 or 4.6, got {threshold}")


def _embed_enrollment(embedder: Embedder, inputs: Recordings, selection: AudioSelection) -> Embeddings:
    """Return the embeddings of `verify`'s enrollment, which need not have the test audio's channel or track."""
    if precomputed := find_precomputed(inputs):
        return embedder.load_embeddings(precomputed, AudioSelection())
    assert not isinstance(inputs, Embeddings)
    embeddings = embedder.extract_embeddings(select_enrollment_audio(find_sources(inputs), selection))
    require_usable_audio(embeddings.sources, embeddings.skipped, "the enrollment audio")
    return embeddings


def identify(
    audio: Recordings,
    known: Recordings,
    *,
    threshold: float = 0.0,
    check_enrolment: bool = True,
    channel: Channel = None,
    track: int | None = None,
    model: ModelChoice = None,
    nj: int | None = None,
) -> Identification:
    """Return, for each recording, which of the speakers in `known` it has, if any."""
    _require_valid_threshold(threshold)
    selection = AudioSelection.parse(channel, track)
    embedder = Embedder(model, nj, known, audio)
    gallery = SpeakerGallery.from_recordings(embedder, known, check=check_enrolment)
    embeddings = embedder.get_embeddings(audio, selection)
    results = gallery.match_recordings(embeddings.names, embeddings.batch, threshold)
    return Identification(
        embeddings.model,
        gallery.names,
        gallery.adjust_threshold(threshold),
        results,
        gallery.skipped + embeddings.skipped,
    )


def verify(
    enroll: Recordings,
    test: Recordings,
    *,
    threshold: float = 0.0,
    check_enrolment: bool = True,
    channel: Channel = None,
    track: int | None = None,
    model: ModelChoice = None,
    nj: int | None = None,
) -> Verification:
    """Return, for each test recording, its LLR against `enroll` and the decision: same if it exceeds `threshold`."""
    _require_valid_threshold(threshold)
    selection = AudioSelection.parse(channel, track)
    embedder = Embedder(model, nj, enroll, test)
    embedder.model.require_back_end()
    enrollment = _embed_enrollment(embedder, enroll, selection)
    if check_enrolment:
        _require_single_speaker_enrollments(enrollment, {"the enrollment": np.arange(len(enrollment.sources))})
    pool = enrollment.batch.pool_groups([np.arange(len(enrollment.sources))])
    tests = embedder.get_embeddings(test, selection, "the test audio")
    enroll_seconds = float(pool.seconds[0])
    rows = np.arange(len(tests.sources))
    scores, llrs = embedder.model.compare(pool, tests.batch, np.zeros_like(rows), rows)
    verdicts = [
        Verdict(name, None, "too little speech", test_seconds, score)
        if min(enroll_seconds, test_seconds) < MIN_SPEECH_SECONDS
        else Verdict(name, llr, "same" if llr > threshold else "different", test_seconds, score)
        for name, llr, test_seconds, score in zip(
            tests.names, llrs.tolist(), tests.speech_seconds.tolist(), scores.tolist(), strict=True
        )
    ]
    return Verification(embedder.model, enroll_seconds, verdicts, enrollment.skipped + tests.skipped)
