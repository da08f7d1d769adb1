"""The device of a training process, and its connection to the other processes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import distributed

from fishervoice.nnet.options import DeviceOptions
from fishervoice.utils.errors import require
from fishervoice.utils.parallel import count_cores

_MAX_DEFAULT_WORKERS = 12


@dataclass(frozen=True)
class TrainingProcess:
    device: torch.device
    worker_count: int = 0  # Processes that read its examples.
    rank: int = 0  # Process 0 evaluates, and writes all files.
    world_size: int = 1


def _choose_device(name: str, rank: int) -> torch.device:
    gpu_count = torch.cuda.device_count()
    require(name != "cuda" or gpu_count, f"--device is cuda, but torch {torch.__version__} finds no GPU; give cpu")
    return torch.device("cuda", rank % gpu_count) if gpu_count and name != "cpu" else torch.device("cpu")


def seed_torch(seed: int) -> None:
    """Seed the initial weights and the augmentation."""
    torch.manual_seed(seed)


@contextmanager
def start_process(options: DeviceOptions, rank: int = 0, world_size: int = 1) -> Iterator[TrainingProcess]:
    """Yield this process's settings. Several processes first join one group, through the file --rendezvous."""
    device = _choose_device(options.device, rank)
    is_gpu = device.type == "cuda"
    worker_count = options.num_workers
    if worker_count is None:
        core_count = count_cores() // world_size
        worker_count = min(max(core_count - 2, 1), _MAX_DEFAULT_WORKERS) if is_gpu else 0
    if is_gpu:
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    else:
        torch.set_flush_denormal(True)
    if world_size > 1:
        require(options.rendezvous, f"--num-jobs={world_size} needs --rendezvous, a file that all jobs can reach")
        address = Path(options.rendezvous).absolute().as_uri()
        distributed.init_process_group("nccl" if is_gpu else "gloo", address, world_size=world_size, rank=rank)
    yield TrainingProcess(device, worker_count, rank, world_size)
    if world_size > 1:
        distributed.destroy_process_group()
