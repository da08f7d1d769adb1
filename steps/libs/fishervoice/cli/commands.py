"""Speaker clustering, verification and diarization on your own audio, with no training data."""

import filecmp
import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from threadpoolctl import threadpool_limits

import fishervoice
from fishervoice.api import stored
from fishervoice.api.channels import AudioSelection
from fishervoice.api.clustering import parse_speaker_range
from fishervoice.api.diarization import diarize_inputs, find_diarization_inputs
from fishervoice.api.embedder import Embedder
from fishervoice.api.embeddings import SeparateInputs
from fishervoice.api.sources import find_sources, make_distinct, make_file_stem, make_key
from fishervoice.cli.new_recipe import copy_recipe
from fishervoice.cli.output_directory import ANY_INPUT, OutputDirectory, make_input_name
from fishervoice.cli.printing import print_json, print_summary, print_table, round_float, write_skipped
from fishervoice.cli.turn_files import TurnFiles
from fishervoice.data.recordings import DiarizationInput
from fishervoice.data.trials import require_only_scores, write_scores
from fishervoice.model_io.hub import NETWORKS, UnavailableError, copy_atomically, find_network
from fishervoice.utils.errors import InputError, require
from fishervoice.utils.text import escape_unprintable, write_tsv
from fishervoice.workflow.program import run_subcommand

Audio = Annotated[list[Path], "audio files, directories of them, or a Kaldi data directory"]
OutputPath = Annotated[Path, "directory for the results"]
_KNOWN = "a directory with one subdirectory per speaker, a Kaldi data directory, or embed's output; may be repeated"
Known = Annotated[Sequence[Path] | None, f"the enrolled speakers, whose names become labels: {_KNOWN}"]
CheckEnrollment = Annotated[bool, "reject an enrollment that contains more than one speaker"]
Json = Annotated[bool, "print JSON and not a table"]


@dataclass(frozen=True)
class InferenceOptions:
    channel: Annotated[str | None, "a channel from 0, or `each` for one speaker per channel; without it, the mix"] = (
        None
    )
    track: Annotated[int | None, "the audio track of a container, from 0; without it, each is a channel"] = None
    model: Annotated[
        str | None, "neural, wideband, telephone, an exported directory or FILE.onnx; without it, the best available"
    ] = None
    nj: Annotated[int | None, "the number of processes; without it, one per core"] = None

    def __post_init__(self) -> None:
        require(self.nj is None or self.nj >= 1, f"--nj takes a positive number, got {self.nj}")
        threadpool_limits(self.nj)


@dataclass(frozen=True)
class SpeakerCount:
    num_speakers: Annotated[int | None, "the number of speakers, if you know it"] = None
    min_speakers: Annotated[int, "the minimum for the estimated number of speakers"] = 1
    max_speakers: Annotated[int | None, "the maximum for the estimated number of speakers"] = None


def cluster(
    paths: Audio,
    *,
    out: OutputPath,
    count: SpeakerCount,
    known: Known = None,
    check_enrolment: CheckEnrollment = True,
    inference_options: InferenceOptions,
) -> None:
    """Group recordings by speaker. Writes labels.tsv, skipped.tsv and report.html.

    example: fishervoice cluster recordings/ --out clusters
    """
    from fishervoice.report.cluster_page import write_cluster_page  # Jinja2 is slow to import.

    patterns = {make_input_name(paths): ["labels.tsv", "report.html"], ANY_INPUT: ["skipped.tsv"]}
    output_directory = OutputDirectory(out, "cluster", patterns)
    output_directory.check()
    enrollment = SeparateInputs(known) if known else None
    result = fishervoice.cluster(
        paths, **vars(count), known=enrollment, check_enrolment=check_enrolment, **vars(inference_options)
    )
    rows: list[tuple[object, ...]] = [("path", "cluster"), *result.labels.items()]
    if known:
        labeled_rows = [(name, number, result.speakers.get(number)) for name, number in result.labels.items()]
        rows = [("path", "cluster", "speaker"), *labeled_rows]
    with output_directory.write_atomically(result.model) as staging_directory:
        write_tsv(staging_directory / "labels.tsv", rows)
        write_cluster_page(
            staging_directory / "report.html",
            result.sources,
            result.batch,
            result.clusters,
            speakers=result.speakers,
            model_name=result.model.name,
            skipped=result.skipped,
            nj=inference_options.nj,
        )
        write_skipped(staging_directory, result.skipped)
    summary = f"{len(result.sources)} recordings in {result.clusters.max()} clusters"
    print_summary(summary, result.model, result.skipped, out)


def _verify_trials(trials: Path, out: Path, root: Path | None, json: bool, inference_options: InferenceOptions) -> None:
    require_only_scores(out, trials)
    result = fishervoice.verify_trials(trials, root=root, **vars(inference_options))
    write_scores(out, result.trials, result.llrs)
    metrics = {name: round(value, 4) for name, value in result.figures.items()}
    if json:
        print_json(result.model, result.skipped, trials=len(result.trials), unheard=result.unheard, **metrics)
    elif metrics:
        print("EER {eer:.2f}%  minDCF {min_dcf:.3f}  Cllr {cllr:.3f}".format(**metrics), flush=True)
    summary = f"{out}: {len(result.trials)} pairs"
    if result.unheard:
        summary += f", of which {result.unheard} lack speech on a side and score 0"
    print_summary(summary, result.model, result.skipped)


def verify(
    *,
    enroll: Annotated[list[Path] | None, "recordings of one known speaker"] = None,
    test: Annotated[list[Path] | None, "recordings to test against that speaker"] = None,
    trials: Annotated[Path | None, "in place of those two, lines of `a b [target|nontarget]` or `1|0 a b`"] = None,
    out: Annotated[Path | None, "with --trials, the file that gets lines of `a b llr`"] = None,
    root: Annotated[Path | None, "the base directory of the trials' paths, a data directory, or embed's output"] = None,
    threshold: Annotated[float, "decide `same` above this LLR: 0 for equal error costs, 4.6 for 100 to 1"] = 0.0,
    check_enrolment: CheckEnrollment = True,
    json: Json = False,
    inference_options: InferenceOptions,
) -> None:
    """Tell whether recordings are of one speaker, by a calibrated log-likelihood ratio.

    example: fishervoice verify --enroll known1.wav known2.wav --test unknown.wav
             fishervoice verify --trials pairs.txt --out scores.txt
    """
    if trials and out and not (enroll or test):
        _verify_trials(trials, out, root, json, inference_options)
        return
    if not (enroll and test) or trials or out or root:
        raise InputError("give --enroll and --test, or else --trials and --out; see --help")
    result = fishervoice.verify(
        enroll, test, threshold=threshold, check_enrolment=check_enrolment, **vars(inference_options)
    )
    column_names = "path", "llr", "decision", "speech_seconds"
    if json:
        results = [
            dict(zip(column_names, map(round_float, verdict), strict=False), score=round(verdict.score, 4))
            for verdict in result.verdicts
        ]
        seconds = round_float(result.enrolled_seconds)
        print_json(result.model, result.skipped, threshold=threshold, enrolled_speech_seconds=seconds, results=results)
    else:
        skipped_rows = [(name, None, f"left out: {reason}", None) for name, reason in result.skipped]
        print_table(column_names, [*(verdict[:4] for verdict in result.verdicts), *skipped_rows], result.model)
    summary = f"{len(result.verdicts)} tested against {result.enrolled_seconds:.1f} s of enrolled speech"
    print_summary(summary, result.model, result.skipped)


def identify(
    paths: Audio,
    *,
    known: Annotated[Sequence[Path], _KNOWN],
    threshold: Annotated[float, "name a speaker above this LLR plus the log of the number of enrolled speakers"] = 0.0,
    check_enrolment: CheckEnrollment = True,
    json: Json = False,
    inference_options: InferenceOptions,
) -> None:
    """Tell which enrolled speaker speaks in each recording, or `unknown`.

    example: fishervoice identify voicemail.wav --known people/
    """
    result = fishervoice.identify(
        paths, SeparateInputs(known), threshold=threshold, check_enrolment=check_enrolment, **vars(inference_options)
    )
    column_names = result.results[0]._fields
    if json:
        results = [dict(zip(column_names, map(round_float, match), strict=True)) for match in result.results]
        print_json(result.model, result.skipped, people=len(result.people), threshold=result.threshold, results=results)
    else:
        print_table(column_names, result.results, result.model)
    summary = f"{len(result.results)} tested against {len(result.people)} people, at an LLR of {result.threshold:.2f}"
    print_summary(summary, result.model, result.skipped)


def _list_input_files(
    recordings: Sequence[DiarizationInput], known: Sequence[Path], transcript: Path | None
) -> set[str]:
    """Return the real paths of the audio and the transcript that `diarize` reads."""
    enrollment = [source for path in known if not stored.find_stored_embeddings(path) for source in find_sources(path)]
    paths = [*(recording.audio for recording in recordings), *(source.audio for source in enrollment), transcript]
    return {os.path.realpath(path) for path in paths if isinstance(path, Path | str)}


def diarize(
    paths: Audio,
    *,
    out: OutputPath,
    count: SpeakerCount,
    known: Known = None,
    link: Annotated[bool, "give one person one label in all the recordings"] = False,
    files: TurnFiles,
    check_enrolment: CheckEnrollment = True,
    inference_options: InferenceOptions,
) -> None:
    """Find who spoke when. Writes NAME.rttm for each recording, recordings.tsv, skipped.tsv and report.html.

    example: fishervoice diarize meeting.flac --out meeting
    """
    from fishervoice.report.diarization_page import write_diarization_page  # Jinja2 is slow to import.

    bounds = parse_speaker_range(**vars(count))
    selection = AudioSelection.parse(inference_options.channel, inference_options.track)
    recordings = find_diarization_inputs(paths, selection)
    require(not files.transcript or len(recordings) == 1, "--transcript is for one recording; name only that")
    stems = make_distinct([make_file_stem(make_key(recording.name, recording.audio)) for recording in recordings])
    patterns = {ANY_INPUT: ["recordings.tsv", "skipped.tsv", "report.html"]}
    for recording, stem in zip(recordings, stems, strict=True):
        patterns.setdefault(make_input_name([recording.audio]), []).extend(files.list_patterns(stem))
    output_directory = OutputDirectory(
        out, "diarize", patterns, _list_input_files(recordings, known or [], files.transcript)
    )
    output_directory.check()

    enrollment = SeparateInputs(known) if known else None
    embedder = Embedder(inference_options.model, inference_options.nj, enrollment)
    result = diarize_inputs(recordings, bounds, selection, embedder, enrollment, link, check_enrolment)
    diarized = {
        stem: recording for stem, recording in zip(stems, recordings, strict=True) if recording.name in result.turns
    }
    with output_directory.write_atomically(result.model) as staging_directory:
        for stem, recording in diarized.items():
            files.write(staging_directory, stem, recording, result.turns[recording.name])
        write_diarization_page(
            staging_directory / "report.html",
            list(diarized.values()),
            result.turns,
            result.seconds,
            model_name=result.model.name,
            vad_name=result.speech_detector,
            skipped=result.skipped,
            nj=inference_options.nj,
        )
        rttm_inputs = output_directory.list_inputs_by_file(staging_directory, ".rttm")
        write_tsv(staging_directory / "recordings.tsv", [("rttm", "audio"), *rttm_inputs])
        write_skipped(staging_directory, result.skipped)

    for stem, recording in diarized.items():
        turns = result.turns[recording.name]
        counts = f"{len({turn.speaker for turn in turns})} speaker(s), {len(turns)} turn(s)"
        print(escape_unprintable(f"{out / stem}.rttm: {counts if turns else 'no speech found, so it is empty'}"))
    summary = f"{len(result.turns)} recording(s) diarized, with speech found by {result.speech_detector}"
    print_summary(summary, result.model, result.skipped, out)


def embed(paths: Audio, *, out: OutputPath, inference_options: InferenceOptions) -> None:
    """Write a vector per recording: vectors.ark, vectors.scp, keys.tsv and recordings.json.

    example: fishervoice embed recordings/ --out vectors
    """
    patterns = {make_input_name(paths): list(stored.FILES), ANY_INPUT: ["skipped.tsv"]}
    output_directory = OutputDirectory(out, "embed", patterns)
    output_directory.check()
    result = fishervoice.embed(paths, **vars(inference_options))
    with output_directory.write_atomically(result.model) as staging_directory:
        stored.write_embeddings(staging_directory, result)
        write_skipped(staging_directory, result.skipped)
    print_summary("{} vectors of {} dimensions".format(*result.vectors.shape), result.model, result.skipped, out)


def download(directory: Annotated[Path, "gets speaker.onnx and segmentation.onnx"]) -> None:
    """Fetch the pretrained networks into a directory, for FISHERVOICE_MODELS on a machine that is offline.

    example: fishervoice download networks
    """
    failures = []
    for name in NETWORKS:
        try:
            source = find_network(name)
            target = directory / f"{name}.onnx"
        except UnavailableError as error:
            failures.append(str(error).partition(";")[0])
            continue
        is_up_to_date = target.exists() and filecmp.cmp(source, target, shallow=False)
        require(
            is_up_to_date or not target.exists(), f"{target} is another file; move it away, or name a new directory"
        )
        if not is_up_to_date:
            copy_atomically(source, target)
        print(target)
    require(not failures, f"{'; '.join(failures)}; try again where huggingface.co can be reached")
    print(f"To use them: export FISHERVOICE_MODELS={shlex.quote(str(directory.resolve()))}")


def new(recipe: Annotated[str, "such as quickstart"], directory: Annotated[Path, "the copy to make"]) -> None:
    """Make a working copy of a recipe, to edit and run.

    example: fishervoice new quickstart my_experiment
    """
    copy_recipe(recipe, directory)
    print(f"Run {directory / 'run.sh'}, or see its --help. Settings are in {directory / 'conf'}.")


def main() -> None:
    run_subcommand("fishervoice", __doc__, [cluster, verify, identify, diarize, embed, download, new])
