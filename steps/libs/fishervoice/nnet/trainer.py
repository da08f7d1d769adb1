"""The training loop of all networks: AdamW, checkpoints, the learning curve, and data parallelism.

A step's batch and its augmentation depend only on the seed, the step and the rank. So a resumed training equals an
uninterrupted one.
"""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, Dataset

from fishervoice.nnet.devices import TrainingProcess, seed_torch
from fishervoice.nnet.options import ScheduleOptions
from fishervoice.utils.arrays import Array
from fishervoice.utils.errors import require
from fishervoice.utils.progress import track_progress
from fishervoice.utils.streams import open_output

BatchSampler = Callable[[np.random.Generator], Sequence[Array]]
_DEFAULT_LEARNING_RATE = 3e-3
_MAX_GRADIENT_NORM = 5.0
_MIN_CURVE_POINTS = 20
_MAX_STEPS_PER_POINT = 1000


class Objective(nn.Module, ABC):
    """A network together with its loss."""

    @abstractmethod
    def forward(self, batch: Sequence[Tensor], progress: float) -> Tensor:
        """Return the batch's mean loss. `progress` is the completed fraction of the training."""

    def evaluate(self) -> float | None:
        """Return the EER in percent on development data, or None if there are none."""
        return None


class CurvePoint(NamedTuple):
    step: int
    loss: float  # The mean since the previous point.
    dev_eer: float | None


@dataclass
class _BatchDataset(Dataset[Sequence[Array]]):
    """The batches of one process, indexed by step."""

    sample_batch: BatchSampler
    seed: int
    rank: int

    def __getitem__(self, step: int) -> Sequence[Array]:
        return self.sample_batch(np.random.default_rng([self.seed, step, self.rank]))


def compute_learning_rate(schedule: ScheduleOptions, progress: float) -> float:
    """Return the rate at that fraction of the training: a linear warm-up times a cosine decay."""
    warmup = min(progress / schedule.warmup_fraction, 1) if schedule.warmup_fraction else 1
    return (schedule.learning_rate or _DEFAULT_LEARNING_RATE) * warmup * (1 + math.cos(math.pi * progress)) / 2


class Trainer:
    def __init__(
        self, objective: Objective, schedule: ScheduleOptions, process: TrainingProcess, checkpoint_path: Path | None
    ) -> None:
        self._objective = objective.to(process.device)
        if process.device.type == "cuda":  # On a CPU this layout gains little, and torch crashes on narrow layers.
            objective.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._schedule = schedule
        self._process = process
        self._checkpoint_path = checkpoint_path
        matrices = [weights for weights in objective.parameters() if weights.ndim > 1]
        vectors = [weights for weights in objective.parameters() if weights.ndim <= 1]
        groups = [{"params": matrices, "weight_decay": schedule.weight_decay}, {"params": vectors, "weight_decay": 0}]
        self._optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
        self.curve: list[CurvePoint] = []

    def _load_checkpoint(self) -> int:
        """Restore the state of an interrupted training, and return the number of steps that it completed."""
        if not (self._checkpoint_path and self._checkpoint_path.exists()):
            return 0
        state = torch.load(self._checkpoint_path, map_location=self._process.device, weights_only=True)
        self._objective.load_state_dict(state["objective"])
        self._optimizer.load_state_dict(state["optimizer"])
        self.curve = [CurvePoint(*point) for point in state["curve"]]
        logging.info("resuming after step %d, from %s", self.curve[-1].step, self._checkpoint_path)
        return self.curve[-1].step

    def _write_checkpoint(self) -> None:
        if self._checkpoint_path:
            state = {
                "objective": self._objective.state_dict(),
                "optimizer": self._optimizer.state_dict(),
                "curve": [tuple(point) for point in self.curve],
            }
            with open_output(self._checkpoint_path) as stream:
                torch.save(state, stream)

    def _record_point(self, step: int, losses: list[Tensor], seconds_left: float) -> None:
        """Check the losses since the previous point. On rank 0, evaluate, log, and write a checkpoint."""
        mean_loss = torch.stack(losses).mean() / self._process.world_size
        if self._process.world_size > 1:
            distributed.all_reduce(mean_loss)
        loss = mean_loss.item()
        require(
            math.isfinite(loss),
            f"the loss is {loss} at step {step}; lower --learning-rate, and check that the features are log energies",
        )
        if self._process.rank == 0:
            with torch.no_grad():
                dev_eer = self._objective.eval().evaluate()
            self._objective.train()
            self.curve.append(CurvePoint(step, loss, dev_eer))
            self._write_checkpoint()
            eer_text = "" if dev_eer is None else f", development EER {dev_eer:.2f}%"
            logging.info("step %d: loss %.4f%s; about %.1f minutes left", step, loss, eer_text, seconds_left / 60)

    def _run_step(self, module: nn.Module, batch: Sequence[Tensor], progress: float) -> Tensor:
        """Update the weights, and return the loss before the update."""
        for group in self._optimizer.param_groups:
            group["lr"] = compute_learning_rate(self._schedule, progress)
        loss = module([tensor.to(self._process.device, non_blocking=True) for tensor in batch], progress)
        self._optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(module.parameters(), _MAX_GRADIENT_NORM)
        self._optimizer.step()
        return loss.detach()

    def train(self, sample_batch: BatchSampler, step_count: int, seed: int) -> None:
        """Train the objective in place, from the checkpoint if there is one."""
        process = self._process
        first_step = self._load_checkpoint() + 1
        steps = range(first_step, step_count + 1)
        module: nn.Module = self._objective.train()
        if process.world_size > 1:
            module = nn.parallel.DistributedDataParallel(module)
        batches = DataLoader(
            _BatchDataset(sample_batch, seed, process.rank),
            batch_size=None,
            sampler=steps,
            num_workers=process.worker_count,
            pin_memory=process.device.type == "cuda",
        )
        steps_per_point = min(math.ceil(step_count / _MIN_CURVE_POINTS), _MAX_STEPS_PER_POINT)
        logging.info("training for %d steps on %s", step_count, process.device)
        start_time = time.monotonic()
        losses = []
        for step, batch in zip(track_progress(steps, len(steps)), batches, strict=True):
            seed_torch(np.random.SeedSequence([seed, step, process.rank]).generate_state(1).item())
            losses.append(self._run_step(module, batch, (step - 0.5) / step_count))
            if step % steps_per_point == 0 or step == step_count:
                seconds_per_step = (time.monotonic() - start_time) / (step - first_step + 1)
                self._record_point(step, losses, seconds_per_step * (step_count - step))
                losses = []
        self._objective.eval()
