"""Speaker clustering of single-speaker recordings."""

from dataclasses import dataclass
from itertools import compress

from fishervoice.api.channels import AudioSelection, Channel
from fishervoice.api.embedder import Embedder
from fishervoice.api.embeddings import Embeddings, Recordings
from fishervoice.api.model_choice import ModelChoice, Skipped, require_usable_audio
from fishervoice.api.verification import SpeakerGallery
from fishervoice.clustering.stopping import SpeakerCountRange
from fishervoice.utils.arrays import Array, group_rows_by_class
from fishervoice.utils.errors import require, require_positive_integer


@dataclass(frozen=True)
class Clustering(Embeddings):
    clusters: Array  # From 1, in order of first appearance.
    speakers: dict[int, str]  # With enrolled speakers: each cluster's speaker, or "unknown".

    @property
    def labels(self) -> dict[str, int]:
        return dict(zip(self.names, self.clusters.tolist(), strict=True))


def parse_speaker_range(num_speakers: int | None, min_speakers: int, max_speakers: int | None) -> SpeakerCountRange:
    """Return the validated range of the number of speakers."""
    require_positive_integer("--num-speakers", num_speakers)
    require_positive_integer("--min-speakers", min_speakers)
    require_positive_integer("--max-speakers", max_speakers)
    require(
        num_speakers is None or (min_speakers, max_speakers) == (1, None),
        "give the number of speakers or bounds on it, not both",
    )
    return SpeakerCountRange(num_speakers or min_speakers, num_speakers or max_speakers)


def cluster(
    audio: Recordings,
    num_speakers: int | None = None,
    *,
    min_speakers: int = 1,
    max_speakers: int | None = None,
    known: Recordings | None = None,
    check_enrolment: bool = True,
    channel: Channel = None,
    track: int | None = None,
    model: ModelChoice = None,
    nj: int | None = None,
) -> Clustering:
    """Return the recordings, of one speaker each, grouped by speaker.

    Without `num_speakers`, the number is estimated.
    """
    bounds = parse_speaker_range(num_speakers, min_speakers, max_speakers)
    selection = AudioSelection.parse(channel, track)
    embedder = Embedder(model, nj, audio, known)
    if num_speakers is None:
        embedder.model.require_back_end()
    gallery = SpeakerGallery.from_recordings(embedder, known, check=check_enrolment) if known else None
    embeddings = embedder.get_embeddings(audio, selection)
    min_count = bounds.min_clusters
    recording_count = len(embeddings.sources)
    require(
        min_count <= recording_count,
        f"{recording_count} usable recordings cannot hold {min_count} speakers; ask for fewer",
    )
    labels = embeddings.model.cluster(embeddings.batch, bounds)
    is_assigned = labels >= 0
    skipped = embeddings.skipped + [
        Skipped(name, "too little speech to assign to a cluster") for name in compress(embeddings.names, ~is_assigned)
    ]
    require_usable_audio(labels[is_assigned], skipped, "the audio")
    assigned = embeddings.batch.subset(is_assigned)
    sources = list(compress(embeddings.sources, is_assigned))
    speakers = {}
    if gallery:
        pools = assigned.pool_groups(group_rows_by_class(labels[is_assigned]))
        matches = gallery.match_recordings([""] * len(pools.counts), pools)
        speakers = {number: match.speaker for number, match in enumerate(matches, 1)}
        skipped = gallery.skipped + skipped
    return Clustering(
        embeddings.model, sources, assigned.vectors, assigned.quality, skipped, labels[is_assigned] + 1, speakers
    )
