"""The clustering section of stage 8: the paper's Table 1, and a projection of each system's embeddings."""

import math
import random
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fishervoice.backend.subspace import project_pca_2d
from fishervoice.data.data_directory import group_by_value
from fishervoice.data.labels import NO_SPEECH, read_draws
from fishervoice.evaluation.clustering import Contingency, evaluate_clusterings
from fishervoice.evaluation.estimates import Estimate, Result
from fishervoice.io.tables import read_vectors
from fishervoice.report.plots import get_series_style, plot_intervals, render_image
from fishervoice.report.rendering import render_template
from fishervoice.report.results import ReportSection, ResultTable, group_by_condition
from fishervoice.utils.arrays import encode_labels, has_speech
from fishervoice.utils.errors import require_keys
from fishervoice.utils.text import read_mapping

_MAX_PLOTTED_SPEAKERS = 8
_MAX_PLOTTED_UTTERANCES = 40  # Per speaker.


def _build_contingency(labels: dict[str, str], speaker_indices: dict[str, int], directory: Path) -> Contingency:
    require_keys(speaker_indices, labels, f"{directory} is not for this test set, which")
    indices_by_label = {NO_SPEECH: -1}
    clusters = [indices_by_label.setdefault(label, len(indices_by_label)) for label in labels.values()]
    return Contingency(np.array([speaker_indices[key] for key in labels]), np.array(clusters))


def _evaluate_system(system: str, directory: Path, labels: dict[str, str], utt2spk: dict[str, str]) -> list[Result]:
    """Return the metrics at each speaker count, from the entire set's `labels` and any random subsets."""
    require_keys(labels, utt2spk, directory / "labels")
    speaker_indices = dict(zip(utt2spk, encode_labels(list(utt2spk.values())).tolist(), strict=True))
    subset_labels = read_draws(directory / "draws") if (directory / "draws").exists() else {}
    tables_by_count: dict[int, list[Contingency]] = {}
    for clustering in [*subset_labels.values(), labels]:
        table = _build_contingency(clustering, speaker_indices, directory)
        tables_by_count.setdefault(table.num_speakers, []).append(table)
    return [
        Result("clustering", system, str(speaker_count), metric, estimate, len(tables))
        for speaker_count, tables in sorted(tables_by_count.items())
        for metric, estimate in evaluate_clusterings(tables).items()
    ]


def _plot_projections(systems: dict[str, Path], utt2spk: dict[str, str]) -> Figure:
    """Return a scatter plot per system of the same few speakers, on the first two principal axes."""
    spk2utt = group_by_value(utt2spk)
    speakers = random.Random(0).sample(list(spk2utt), min(_MAX_PLOTTED_SPEAKERS, len(spk2utt)))
    keys = []
    for speaker in speakers:
        keys += spk2utt[speaker][:: len(spk2utt[speaker]) // _MAX_PLOTTED_UTTERANCES + 1]
    key_speakers = np.array([utt2spk[key] for key in keys])
    column_count = 2 if len(systems) == 4 else min(len(systems), 3)
    row_count = math.ceil(len(systems) / column_count)
    figure = Figure((3.3 * column_count, 3 * row_count), layout="constrained")
    for position, (system, directory) in enumerate(systems.items(), 1):
        _, vectors = read_vectors(f"scp:{directory / 'vectors.scp'}", keys)
        has_speech_mask = has_speech(vectors)
        points = project_pca_2d(vectors[has_speech_mask])
        axes = figure.add_subplot(row_count, column_count, position, title=system, xticks=[], yticks=[])
        for index, speaker in enumerate(speakers):
            x, y = points[key_speakers[has_speech_mask] == speaker].T
            axes.scatter(x, y, s=16, alpha=0.8, linewidths=0, **get_series_style(index))
    return figure


def _is_count_estimated(cluster_counts: dict[str, Estimate]) -> bool:
    """Return whether a system's mean number of clusters ever differs from the number of speakers, which is the key."""
    return any(abs(estimate.value - int(speaker_count)) > 1e-6 for speaker_count, estimate in cluster_counts.items())


def build_clustering_section(systems: dict[str, Path], data_directory: Path) -> ReportSection:
    """Return the evaluation of each system directory's `labels` and `draws` against utt2spk."""
    utt2spk = read_mapping(data_directory / "utt2spk", one_word=True)
    results = []
    no_speech_count = 0
    for system, directory in systems.items():
        labels = read_mapping(directory / "labels", one_word=True)
        results += _evaluate_system(system, directory, labels, utt2spk)
        no_speech_count = max(no_speech_count, list(labels.values()).count(NO_SPEECH))
    summary = f"{len(utt2spk)} utterances of {len(set(utt2spk.values()))} speakers; {no_speech_count} had no speech"
    summary += " and count as errors." if no_speech_count else "."

    accuracies = group_by_condition(results, "accuracy")
    main_tables = [ResultTable("Clustering accuracy (%)", "speakers", accuracies)]
    cluster_counts = group_by_condition(results, "clusters")
    estimated_counts = {system: counts for system, counts in cluster_counts.items() if _is_count_estimated(counts)}
    if estimated_counts:
        main_tables.append(ResultTable("Clusters found", "speakers", estimated_counts))
    detail_tables = [
        ResultTable("Purity (%)", "speakers", group_by_condition(results, "purity")),
        ResultTable("Normalized mutual information (%)", "speakers", group_by_condition(results, "nmi")),
    ]
    curves = {system: {int(count): value for count, value in row.items()} for system, row in accuracies.items()}
    systems_with_vectors = {system: path for system, path in systems.items() if (path / "vectors.scp").exists()}
    html = render_template(
        "clustering_section.html",
        summary=summary,
        main_tables=main_tables,
        detail_tables=detail_tables,
        accuracy_image=render_image(plot_intervals(curves, "speakers", "accuracy (%)")),
        projection_image=render_image(_plot_projections(systems_with_vectors, utt2spk))
        if systems_with_vectors
        else None,
    )
    return ReportSection(results, [*(table.format_text() for table in main_tables), summary], html)
