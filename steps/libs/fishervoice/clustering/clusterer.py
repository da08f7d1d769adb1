"""Ward clustering at a given or an estimated number of clusters, with optional refinement."""

from dataclasses import dataclass
from typing import Annotated

from fishervoice.clustering.ahc import cut_tree
from fishervoice.clustering.refinement import refine_clusters
from fishervoice.clustering.stopping import SpeakerCountRange, count_speakers
from fishervoice.clustering.subsets import ClusteringInput
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class RefinementOptions:
    refine: Annotated[bool, "after Ward, move each vector to its nearest cluster, by cosine"] = False
    neighbours: Annotated[int, "given the count, first average each vector with this many nearest neighbors"] = 0

    def __post_init__(self) -> None:
        require(self.neighbours >= 0, f"--neighbours cannot be negative, got {self.neighbours}")

    def get_neighbor_count(self, vector_count: int, num_clusters: int | None) -> int:
        """Return how many neighbors to average: 0 if the clusters are smaller than that, or if their number is unknown.

        The stopping criterion is trained without averaging.
        """
        return self.neighbours if num_clusters and vector_count > self.neighbours * num_clusters else 0


@dataclass(frozen=True)
class Clusterer:
    rule: Array | None = None
    bounds: SpeakerCountRange = SpeakerCountRange()  # noqa: RUF009
    refinement: RefinementOptions = RefinementOptions()

    def cut(self, subset: ClusteringInput, num_clusters: int | None) -> Array:
        """Return the labels. If `num_clusters` is None, the stopping criterion estimates it."""
        if num_clusters is None and self.rule is not None:
            num_clusters = count_speakers(subset.tree, self.rule, self.bounds)
        labels = cut_tree(subset.tree, num_clusters or 1)
        refine = self.refinement.refine
        return refine_clusters(labels, subset.squared_lengths, subset.affinities) if refine else labels

    def __call__(self, vectors: Array, num_clusters: int | None) -> Array:
        neighbor_count = self.refinement.get_neighbor_count(len(vectors), num_clusters)
        return self.cut(ClusteringInput.from_vectors(vectors, neighbor_count), num_clusters)
