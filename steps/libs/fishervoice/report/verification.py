"""The verification section of stage 8: error rates by condition, and DET curves."""

import math
from collections.abc import Iterator, Mapping
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.special import ndtri

from fishervoice.corpora.cutting import measure_available_durations
from fishervoice.data.data_directory import DataDir
from fishervoice.data.trials import UNLABELED, read_no_speech, read_protocol, read_scores, read_speech_mask
from fishervoice.evaluation.detection import (
    DetectionCosts,
    compute_error_rates,
    evaluate_scores,
    infer_trial_speakers,
    reject_without_speech,
)
from fishervoice.evaluation.estimates import Estimate, Result
from fishervoice.report.plots import create_plot, render_image
from fishervoice.report.rendering import get_color, render_template
from fishervoice.report.results import ReportSection, ResultTable, group_by_condition
from fishervoice.utils.arrays import Array, encode_labels
from fishervoice.utils.errors import error_context

_DURATION_EDGES_SECONDS = 0, 5, 15, 30, math.inf
_DET_TICKS_PERCENT = np.array([0.1, 0.5, 1, 2, 5, 10, 20, 40, 60, 80])
_WITH_SPEECH = "with speech"
_HEADINGS = {"eer": "EER (%)", "min_dcf": "minDCF", "act_dcf": "actDCF", "cllr": "Cllr"}


class _EvaluationSet:
    """A data directory's trials, with the speakers of each trial and a mask of the trials in each condition."""

    def __init__(self, directory: Path) -> None:
        data = DataDir.read(directory, need_speakers=False)
        trials, enrollments = read_protocol(directory, data)
        self.trials = trials
        self.is_labeled = trials.values[0] != UNLABELED
        self.is_target = trials.values == 1

        model_speakers = [data.utt2spk[keys[0]] for keys in enrollments.values()]
        test_speakers = [data.utt2spk[key] for key in trials.tests]
        speaker_indices = encode_labels(model_speakers + test_speakers).astype(np.int32)
        self.speakers = speaker_indices[trials.model_indices], speaker_indices[len(trials.models) + trials.test_indices]
        if not (directory / "utt2spk").exists():
            self.speakers = infer_trial_speakers(self.speakers, self.is_target)

        self.conditions = {"all": np.ones(len(trials), bool)}
        spk2gender = data.extras.get("spk2gender", {})
        model_genders = np.array([spk2gender.get(speaker, "") for speaker in model_speakers])
        self.conditions["female"] = (model_genders == "f")[trials.model_indices]
        self.conditions["male"] = (model_genders == "m")[trials.model_indices]
        if utt2dur := measure_available_durations(data.subset(trials.tests)):
            durations = np.array([utt2dur[key] for key in trials.tests])
            for low, high in pairwise(_DURATION_EDGES_SECONDS):
                name = f"{low}-{high} s" if high < math.inf else f"over {low} s"
                self.conditions[name] = ((durations >= low) & (durations < high))[trials.test_indices]

    def evaluate_system(
        self, system: str, scores: Array, has_speech: Array, costs: DetectionCosts, *, calibrated: bool
    ) -> Iterator[Result]:
        """Yield the system's metrics in each condition that has both targets and non-targets."""
        for condition, mask in self.conditions.items():
            is_target = self.is_target[mask]
            speakers = self.speakers[0][mask], self.speakers[1][mask]
            if condition == "all" or (is_target.any() and not is_target.all()):
                estimates = evaluate_scores(
                    scores[mask], is_target, has_speech[mask], speakers, costs, calibrated=calibrated
                )
                for metric, estimate in estimates.items():
                    yield Result("verification", system, condition, metric, estimate, len(is_target))


def _plot_det_curves(curves: Mapping[str, tuple[Array, Array]]) -> Figure:
    """Return each system's (miss rates, false alarm rates) on probit axes."""
    figure, axes = create_plot(6.4, 5)
    for index, (system, rates) in enumerate(curves.items()):
        misses, false_alarms = (ndtri(rate.clip(1e-6, 1 - 1e-6)) for rate in rates)
        axes.plot(false_alarms, misses, label=system, color=get_color(index))
    ticks = ndtri(_DET_TICKS_PERCENT / 100)
    tick_labels = [f"{tick:g}" for tick in _DET_TICKS_PERCENT]
    axes.plot(ticks, ticks, color="grey", linewidth=0.6, linestyle=":")
    axes.set(xlabel="false alarms (%)", ylabel="misses (%)", aspect="equal", xlim=ticks[[0, -1]], ylim=ticks[[0, -1]])
    axes.set_xticks(ticks, tick_labels)
    axes.set_yticks(ticks, tick_labels)
    axes.grid()
    figure.legend(loc="outside right upper")
    return figure


def _summarize_trials(evaluation_set: _EvaluationSet, systems: dict[str, Path]) -> str:
    trials = evaluation_set.trials
    no_speech_keys = {key for path in systems.values() for key in chain(*read_no_speech(path / "scores"))}
    summary = f"{len(trials)} trials of {len(trials.models)} models and {len(trials.tests)} test utterances"
    if evaluation_set.is_labeled:
        summary += f", {evaluation_set.is_target.sum()} of them targets"
    summary += f"; {len(no_speech_keys)} utterances or models had no speech"
    summary += (
        f", and their trials count as rejected; the column '{_WITH_SPEECH}' omits them." if no_speech_keys else "."
    )
    if not evaluation_set.is_labeled:
        summary += (
            f" Without a key there are no error rates; the scores are in {', '.join(map(str, systems.values()))}."
        )
    return summary


def build_verification_section(systems: dict[str, Path], data_directory: Path, costs: DetectionCosts) -> ReportSection:
    """Return the evaluation of each system directory's `scores` against the data directory's trials."""
    evaluation_set = _EvaluationSet(data_directory)
    trials = evaluation_set.trials
    speech_masks = {system: read_speech_mask(directory / "scores", trials) for system, directory in systems.items()}
    common_speech_mask = np.logical_and.reduce(list(speech_masks.values()))
    if not common_speech_mask.all():
        evaluation_set.conditions[_WITH_SPEECH] = common_speech_mask

    results: list[Result] = []
    curves = {}
    for system, directory in systems.items():
        scores = read_scores(directory / "scores", trials)
        has_speech = speech_masks[system]
        is_calibrated = (directory / "scores.calibrated").exists()
        if evaluation_set.is_labeled:
            with error_context(data_directory / "trials"):
                results += evaluation_set.evaluate_system(system, scores, has_speech, costs, calibrated=is_calibrated)
                curves[system] = compute_error_rates(
                    reject_without_speech(scores, has_speech), evaluation_set.is_target
                )
    summary = _summarize_trials(evaluation_set, systems)
    if not evaluation_set.is_labeled:
        return ReportSection([], [summary], render_template("verification_section.html", summary=summary, tables=[]))

    overall: dict[str, dict[str, Estimate]] = {system: {} for system in systems}
    for result in results:
        if result.condition == "all":
            overall[result.system][_HEADINGS[result.metric]] = result.estimate
    overall_table = ResultTable("Verification, with 95% intervals", "system", overall)
    eer_table = ResultTable("EER (%) by gender and test duration", "system", group_by_condition(results, "eer"))
    dcf_table = ResultTable("minDCF by gender and test duration", "system", group_by_condition(results, "min_dcf"), 3)
    html = render_template(
        "verification_section.html",
        summary=summary,
        costs=costs,
        tables=[overall_table, eer_table, dcf_table],
        det_image=render_image(_plot_det_curves(curves)),
    )
    return ReportSection(
        results, [overall_table.format_text(show_intervals=True), eer_table.format_text(), summary], html
    )
