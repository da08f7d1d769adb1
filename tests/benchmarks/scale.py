"""Run the papers' sizes and beyond, on repeated or synthetic audio: time, peak memory and disk.

The sets repeat speechocean762's recordings under new names, so their accuracy means nothing.

example: . ./path.sh; python3 tests/benchmarks/scale.py /corpora/speechocean762 /tmp/scale
"""

import os
import re
import shlex
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import cycle
from pathlib import Path
from typing import Annotated

import numpy as np
import soundfile
from timing import ROOT, print_heading, print_row, time_command

from fishervoice.audio.reader import open_audio, read_samples, to_int16, write_wav
from fishervoice.data.data_directory import DataDir, Segment
from fishervoice.data.utterances import Utterance, read_utterance_samples
from fishervoice.features.resampling import resample
from fishervoice.io.tables import write_entries
from fishervoice.utils.text import write_lines
from fishervoice.workflow.program import run


def measure_megabytes(directory):
    """Return the directory's size. Files may be deleted meanwhile."""
    return int(time_command(f"du -sm {directory} 2>/dev/null || echo 0").output.split()[0])


def measure_command(work, command, directory):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(time_command, command, {})
        disk = 0
        while wait([running], 2).not_done:
            disk = max(disk, measure_megabytes(directory))
    timing = running.result()
    disk = max(disk, measure_megabytes(directory))
    stages = re.findall(r"^stage (\d) .*: (\d+) s", timing.output, re.MULTILINE)
    print_row(
        work,
        f"{timing.seconds:.0f} s",
        f"{timing.cpu_seconds:.0f} s",
        f"{timing.megabytes:.0f} MB",
        f"{disk} MB",
        " ".join(f"{n}:{s}" for n, s in stages),
    )
    time_command(f"rm -r {directory}")
    return timing.seconds


def make_recipe_command(name, work_dir, options):
    return f"{shlex.quote(str(ROOT))}/egs/{name}/run.sh --work-dir {work_dir} --nj 2 --stage 1 {options}"


def write_repeated_set(source, directory, speakers, utterances):
    """Each copy starts a little later, so that no two vectors are the same."""
    data = DataDir(source.wav)
    groups = list(source.spk2utt.values())
    for number in range(utterances):
        speaker = number % speakers
        take = number // speakers
        source_audio = groups[speaker % len(groups)]
        key = f"{directory.name}{speaker:04d}-{take:03d}"
        data.utt2spk[key] = key.split("-")[0]
        data.segments[key] = Segment(
            source_audio[take % len(source_audio)], 0.0137 * (speaker // len(groups) + 7 * (take // len(source_audio)))
        )
    data.subset(data.utt2spk).write_new(directory)


def join_audio(paths, target, seconds, rate=16000, **settings):
    with soundfile.SoundFile(target, "w", rate, 1, **settings) as out:
        while out.frames < seconds * rate:
            with open_audio(next(paths)) as sound:
                out.write(to_int16(read_samples(sound, rate))[: int(seconds * rate) - out.frames])


def benchmark_gale(train, test):
    write_repeated_set(train, Path("gale/data/train"), 498, 18_324)
    write_repeated_set(test, Path("gale/data/test"), 603, 19_023)
    measure_command(
        "GALE size: 37,347 utterances, 1,101 speakers, 600 draws; four systems",
        make_recipe_command("gale", "gale", "--systems original,eigenvoice,fishervoice,best"),
        "gale",
    )


def benchmark_sre(train, test):
    def write_calls(source, directory, names, seconds):
        groups = [cycle([source.wav[key] for key in keys]) for keys in source.spk2utt.values()]
        directory.mkdir(parents=True)
        for number, name in enumerate(names):
            join_audio(
                groups[number % len(groups)], directory / f"{name}.sph", seconds, 8000, format="NIST", subtype="ULAW"
            )

    write_calls(train, Path("discs/2002/train"), range(3000, 3330), 120)
    write_calls(test, Path("discs/2001/train"), range(1000, 1174), 120)
    write_calls(test, Path("discs/2001/test"), (f"x{number}" for number in range(2038)), 30)
    write_lines(
        "discs/2001/detect1.ndx",
        (f"x{n} " + " ".join(str(1000 + (n % 125 + k) % 174) for k in range(11)) for n in range(2038)),
    )
    write_lines("discs/key", (f"x{number} {1000 + number % 125}" for number in range(2038)))
    command = make_recipe_command(
        "sre2001", "sre", "--stage 0 --corpus discs/2001 --background-corpus discs/2002 --key discs/key"
    )
    measure_command("SRE size: 330 background speakers, 174 models, 2,038 tests; three systems", command, "sre")
    time_command("rm -r discs")


def benchmark_ward(train, test):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(2500, 200)).repeat(40, 0) + rng.normal(size=(100_000, 200))).astype("f")
    write_entries("ark:ward/points", ((f"u{number}", row) for number, row in enumerate(points)))
    measure_command(
        "Ward on 100,000 x 200, one thread",
        "OPENBLAS_NUM_THREADS=1 cluster-vectors.py --num-clusters=2500 ark:ward/points ward/labels",
        "ward",
    )


def benchmark_trials(train, test):
    rng = np.random.default_rng(0)
    keys = [f"s{number // 11}-{number % 11}" for number in range(11_000)]
    points = (rng.normal(size=(1000, 200)).repeat(11, 0) + rng.normal(0, 2, (11_000, 200))).astype("f")
    write_entries("ark,scp:trials/a/test/vectors.ark,trials/a/test/vectors.scp", zip(keys, points, strict=True))
    DataDir(utt2spk={key: key.split("-")[0] for key in keys}).write(Path("trials/data"))
    write_lines("trials/data/enroll", (f"s{number} s{number}-0" for number in range(1000)))
    tests = [(key, number // 11) for number, key in enumerate(keys) if number % 11]
    lines = (f"s{m} {key} {'target' if m == s else 'nontarget'}" for m in range(1000) for key, s in tests)
    write_lines("trials/data/trials", lines)
    measure_command(
        "10 M trials, scored and reported", "cd trials; 07_score.sh data a a/test; 08_report.sh data . a/test", "trials"
    )


def benchmark_long(train, test):
    join_audio(cycle(list(test.wav.values())[:120]), "long.flac", 3 * 3600)
    DataDir({"long": os.path.abspath("long.flac")}, {"long": "someone"}).write(Path("long/data"))
    stages = "cd long; 01_make_feats.sh data f; 02_add_deltas.sh f; 03_train_ubm.sh f f f; 04_acc_stats.sh f f f"
    measure_command("A three-hour FLAC as one utterance, stages 1 to 4", stages, "long")
    join_audio(cycle(list(test.wav.values())[:120]), "long.flac", 10 * 3600)
    for command in ("embed", "diarize"):
        measure_command(
            f"A ten-hour FLAC, `fishervoice {command}`", f"fishervoice {command} long.flac --out long", "long"
        )


def benchmark_many(train, test):
    """Each file is another 1.5 s of a speaker's recordings, played a little faster or slower."""
    rng = np.random.default_rng(0)
    names = []
    for data in (train, test):
        for keys in data.spk2utt.values():
            speech = np.concatenate(
                list(read_utterance_samples((Utterance(key, data.wav[key]) for key in keys), 16000))
            )
            for rate in rng.integers(14000, 18000, 40):
                source_audio = resample(speech, 16000, rate)
                speaker = len(names) // 10
                for start in rng.integers(0, len(source_audio) - 24000, 10):
                    names.append(f"files/{speaker}/{len(names)}.wav")
                    write_wav(names[-1], source_audio[start : start + 24000], 16000)
    write_lines("pairs", (f"{names[a]} {names[b]}" for a, b in rng.integers(0, len(names), (600_000, 2))))
    measure_command("`fishervoice embed` on 100,000 files", "fishervoice embed files --out known; mkdir out", "out")
    measure_command("`cluster` on what it wrote, report included", "fishervoice cluster known --out out", "out")
    identify = (
        "fishervoice identify files/1?? --known known --check-enrolment false >out"  # Clips this short may fail it.
    )
    measure_command("`identify`: 1,000 files among 10,000 people, from stored vectors", identify, "out")
    measure_command(
        "`verify --trials`: 600,000 pairs of those", "fishervoice verify --trials pairs --root known --out out", "out"
    )
    time_command("rm -r files known")


def benchmark_growth(train, test):
    seconds = []
    for times in (1, 10):
        write_repeated_set(train, Path("growth/data/train"), 125 * times, 1250 * times)
        write_repeated_set(test, Path("growth/data/test"), 125 * times, 1250 * times)
        command = make_recipe_command("speechocean762", "growth", "--stop-stage 5 --systems fishervoice,best")
        seconds.append(
            measure_command(f"Stages 1 to 5 on {2500 * times:,} utterances; fishervoice and `best`", command, "growth")
        )
    print_row("Ten times the audio", f"{seconds[1] / seconds[0]:.1f} times", "", "", "", "")


def main(
    corpus: Annotated[Path, "speechocean762"],
    work_dir: Annotated[Path, "needs 15 GB"],
    *,
    rows: Annotated[str, "which to run"] = "gale,sre,ward,trials,long,many,growth",
):
    time_command(shlex.join(["prepare_speechocean762.py", f"--corpus={corpus}", str(work_dir / "data")]))
    os.chdir(work_dir)
    print_heading("Work", "Time", "CPU time", "Largest process", "Most disk", "Seconds by stage")
    for row in (
        benchmark_gale,
        benchmark_sre,
        benchmark_ward,
        benchmark_trials,
        benchmark_long,
        benchmark_many,
        benchmark_growth,
    ):
        if row.__name__.removeprefix("benchmark_") in rows.split(","):
            row(DataDir.read("data/train"), DataDir.read("data/test"))


if __name__ == "__main__":
    run(main)
