"""The diarization section of stage 8: error rates, and timelines of the reference beside each hypothesis."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fishervoice.audio.reader import read_audio_info
from fishervoice.data.data_directory import make_id
from fishervoice.data.recordings import read_diarization_inputs
from fishervoice.data.rttm import read_rttm, read_uem
from fishervoice.evaluation.diarization import METRICS, DerComponents, DerOptions, score_recordings
from fishervoice.evaluation.estimates import Estimate, Result, sample_bootstrap_weights
from fishervoice.report.player import RecordingView, build_system_lanes, prepare_audio
from fishervoice.report.rendering import render_template
from fishervoice.report.results import ReportSection, ResultTable

_HEADINGS = "DER", "missed", "false alarm", "confusion", "JER"
_MAX_TIMELINES = 30
_MAX_EMBEDDED_SECONDS = 1800


def _estimate_error_rates(errors_by_recording: Mapping[str, DerComponents]) -> list[Estimate]:
    """Return the METRICS in percent, with intervals from resampling the recordings."""
    components = np.array(list(errors_by_recording.values()))
    resampled_totals = sample_bootstrap_weights(len(components)) @ components
    resampled = np.array([DerComponents(*totals).to_percentages() for totals in resampled_totals])
    return list(map(Estimate.from_resamples, DerComponents(*components.sum(0)).to_percentages(), resampled.T))


def build_diarization_section(systems: Mapping[str, Path], data_directory: Path, scoring: DerOptions) -> ReportSection:
    """Return the evaluation of each system directory's `rttm` against the data directory's."""
    recordings = {make_id(recording.name): recording for recording in read_diarization_inputs(data_directory)}
    reference_turns = read_rttm([data_directory / "rttm"])
    reference = {name: reference_turns.get(name, []) for name in recordings}
    regions = None
    if (data_directory / "uem").exists():
        regions = {name: spans for name, spans in read_uem([data_directory / "uem"]).items() if name in recordings}
    hypotheses = {system: read_rttm([directory / "rttm"]) for system, directory in systems.items()}
    errors = {system: score_recordings(reference, turns, regions, scoring) for system, turns in hypotheses.items()}
    scored_names = list(next(iter(errors.values())))

    results = []
    cells = {}
    for system, system_errors in errors.items():
        estimates = _estimate_error_rates(system_errors)
        cells[system] = dict(zip(_HEADINGS, estimates, strict=True))
        for metric, estimate in zip(METRICS, estimates, strict=True):
            results.append(Result("diarization", system, "all", metric, estimate, len(scored_names)))
    overlap = "scored" if scoring.score_overlap else "excluded"
    caption = (
        f"Errors (%) on {len(scored_names)} recordings, with a collar of {scoring.collar:g} s and overlap {overlap}"
    )
    table = ResultTable(caption, "system", cells)

    der_index = METRICS.index("der")
    error_rates = {
        name: [errors[system][name].to_percentages()[der_index] for system in systems] for name in scored_names
    }
    worst_names = sorted(scored_names, key=lambda name: -sum(error_rates[name]))[:_MAX_TIMELINES]
    durations = [read_audio_info(recordings[name].audio).seconds for name in worst_names]
    player_audio = prepare_audio([recordings[name] for name in worst_names], durations, _MAX_EMBEDDED_SECONDS, nj=1)
    views = []
    for name, seconds, audio in zip(worst_names, durations, player_audio, strict=True):
        turns_by_system = {system: turns.get(name, []) for system, turns in hypotheses.items()}
        lanes = build_system_lanes({"reference": reference[name]} | turns_by_system)
        views.append(RecordingView(name, seconds, audio, lanes))
    html = render_template(
        "diarization_section.html", results=table, error_rates_by_recording=error_rates, recordings=views
    )
    return ReportSection(results, [table.format_text(show_intervals=True)], html)
