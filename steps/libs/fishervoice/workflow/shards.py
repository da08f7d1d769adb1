"""The options of a binary that selects its own part of the work."""

from dataclasses import dataclass
from typing import Annotated

from fishervoice.options import UnrecordedOptions
from fishervoice.utils.errors import require


@dataclass(frozen=True)
class JobShard(UnrecordedOptions):
    job: Annotated[int, "which shard of the work to process, from 1"] = 1
    num_jobs: Annotated[int, "number of shards"] = 1

    def __post_init__(self) -> None:
        require(
            1 <= self.job <= self.num_jobs, f"expected 1 <= --job <= --num-jobs, got {self.job} and {self.num_jobs}"
        )
