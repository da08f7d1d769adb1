"""The same work through each interface that has it, with one job, on a small and a large input.

The gap is the slowest interface's time over the fastest one's. It needs both networks, and GNU time.

example: . ./path.sh; python3 tests/benchmarks/interfaces.py D/data/test A voxconverse /tmp/interfaces
"""

import os
import shlex
import shutil
from pathlib import Path
from typing import Annotated

from timing import ROOT, print_heading, print_row, time_command

from fishervoice.audio.reader import read_audio_info
from fishervoice.corpora.files import find_files
from fishervoice.data.data_directory import DataDir
from fishervoice.workflow.program import run

INTERFACES = "Binary", "Stage", "Recipe", "Command", "API"
AUDIO = "--allow-downsample=true scp:clips/wav.scp ark:out"
NETWORK = '"$(find-network.py speaker)"'
APPLY = f"{shlex.quote(str(ROOT))}/egs/speechocean762/run.sh --work-dir ../trained --systems best"
DIARIZE = f"{shlex.quote(str(ROOT))}/egs/diarization/run.sh --nj 1 --corpus conversations --work-dir out --systems"


def make_command_and_api_calls(command, call, model):
    return {
        "Command": f"fishervoice {command} --model {model} --nj 1",
        "API": f"python3 -c \"import fishervoice; fishervoice.{call}, model='{model}', nj=1)\"",
    }


CLIP_TASKS = {
    "MFCC": {"Binary": f"compute-mfcc-feats.py {AUDIO}", "Stage": "01_make_feats.sh --nj 1 --type mfcc clips out"},
    "CAM++'s vectors": {
        "Binary": f"compute-network-vectors.py {NETWORK} {AUDIO}",
        "Stage": f"05_network_vectors.sh --nj 1 {NETWORK} clips out",
        **make_command_and_api_calls("embed clips --out out", "embed('clips'", "neural"),
    },
    "`best`'s vectors": {
        "Recipe": f"{APPLY} --nj 1 --apply clips --stop-stage 6",
        **make_command_and_api_calls("embed clips --out out", "embed('clips'", "../model"),
    },
    "`cluster`, offline": make_command_and_api_calls("cluster clips --out out", "cluster('clips'", "wideband"),
    "`verify`, offline": make_command_and_api_calls(
        "verify --enroll one --test clips", "verify('one', 'clips'", "wideband"
    ),
    "`identify`, offline": make_command_and_api_calls(
        "identify clips --known one", "identify('clips', 'one'", "wideband"
    ),
}
CONVERSATION_TASKS = {
    f"`diarize`, {system}": {"Recipe": f"{DIARIZE} {system}"}
    | make_command_and_api_calls("diarize conversations --out out", "diarize('conversations'", model)
    for system, model in (("neural", "neural"), ("offline", "wideband"))
}


def benchmark_tasks(rows, input_description):
    for work, commands in rows.items():
        seconds = {}
        for interface, command in commands.items():
            time_command("rm -rf out")
            seconds[interface] = time_command(command).seconds
        cells = (f"{seconds[name]:.1f}" if name in seconds else "" for name in INTERFACES)
        print_row(work, input_description, *cells, f"{max(seconds.values()) / min(seconds.values()):.1f}")


def main(
    clips: Annotated[Path, "a data directory of short recordings"],
    trained: Annotated[
        Path, "a work directory in which egs/speechocean762 has trained `best`; it gains the applied sets"
    ],
    conversation_directory: Annotated[Path, "a directory of audio, each with an RTTM of its name"],
    work_dir: Annotated[Path, "a new directory"],
    *,
    count: Annotated[int, "clips in the large input"] = 300,
):
    data = DataDir.read(clips)
    recordings = find_files(conversation_directory.resolve())
    work_dir = work_dir.resolve()
    work_dir.mkdir(parents=True)
    (work_dir / "trained").symlink_to(trained.resolve())
    keys = sorted(data.utt2spk)
    print_heading("Work", "Input", *INTERFACES, "Gap")
    for size, chosen, conversations in ("small", keys[:4], recordings[:1]), ("large", keys[:count], recordings):
        data.subset(chosen).write(work_dir / size / "clips")
        data.subset(keys[-1:]).write(work_dir / size / "one")
        os.chdir(work_dir / size)
        os.mkdir("conversations")
        for path in conversations:
            shutil.copy(path, "conversations")
            shutil.copy(path.with_suffix(".rttm"), "conversations")
        time_command(f"[[ -d ../model ]] || {APPLY} --stage 8 --export-dir ../model")
        benchmark_tasks(CLIP_TASKS, f"{len(chosen)} clips")
        benchmark_tasks(
            CONVERSATION_TASKS, f"{sum(read_audio_info(path).seconds for path in conversations) / 60:.0f} min"
        )


if __name__ == "__main__":
    run(main)
