"""The description of an exported model: a tree of components, each with its resolved options and weight files."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from fishervoice.backend.scoring import NormalizationOptions
from fishervoice.clustering.clusterer import RefinementOptions
from fishervoice.features.frontend import FrontendOptions
from fishervoice.features.options import FbankOptions, MfccOptions, PlpOptions
from fishervoice.gmm.align import StatsOptions
from fishervoice.options import list_flags, require_known_flags
from fishervoice.utils.checksums import compute_sha256
from fishervoice.utils.errors import require
from fishervoice.vad.energy import EnergyVad
from fishervoice.vectors.concatenation import ConcatenationOptions
from fishervoice.vectors.covariance import CovarianceOptions
from fishervoice.vectors.network import NetworkInputConfig
from fishervoice.vectors.supervector import SupervectorOptions


class ComponentSchema(NamedTuple):
    flags: list[str]  # The options that the component applies.
    required_files: tuple[str, ...] = ()  # By role.
    optional_files: tuple[str, ...] = ()


SCHEMAS = {
    "fbank": ComponentSchema(list_flags(FbankOptions, EnergyVad), optional_files=("vad",)),
    "mfcc": ComponentSchema(list_flags(MfccOptions, EnergyVad), optional_files=("vad",)),
    "plp": ComponentSchema(list_flags(PlpOptions, EnergyVad), optional_files=("vad",)),
    "frontend": ComponentSchema(list_flags(FrontendOptions), optional_files=("transform",)),
    "stats": ComponentSchema(list_flags(StatsOptions), ("ubm",)),
    "supervector": ComponentSchema(list_flags(SupervectorOptions), ("ubm",)),
    "ivector": ComponentSchema([], ("ubm", "loadings")),
    "covariance": ComponentSchema(list_flags(CovarianceOptions)),
    "network": ComponentSchema([*list_flags(NetworkInputConfig), "--sample-frequency"], ("network",), ("vad",)),
    "join": ComponentSchema(list_flags(ConcatenationOptions)),
    "projection": ComponentSchema(["--normalize-length"], ("subspace",)),
    "scorer": ComponentSchema(list_flags(NormalizationOptions), optional_files=("plda", "cohort")),
    "ward": ComponentSchema(list_flags(RefinementOptions), ("stopping",)),
    "llr_ahc": ComponentSchema([]),
    "qmf": ComponentSchema([], ("calibration",)),
    "duration": ComponentSchema([], ("calibration",)),
}


@dataclass(frozen=True)
class Component:
    """One processing step, such as feature extraction or a projection. `inputs` are the steps whose output it takes."""

    type: str
    options: dict[str, str] = field(default_factory=dict)  # {"--flag": "value"}, as the step's binary takes them.
    files: dict[str, Path] = field(default_factory=dict)  # By role.
    inputs: list["Component"] = field(default_factory=list)

    def validate(self, location: object) -> None:
        """Raise an InputError that names `location` if this component has anything that would not be applied."""
        require(self.type in SCHEMAS, f"{location} has the unknown component type '{self.type}'; upgrade fishervoice")
        schema = SCHEMAS[self.type]
        require_known_flags(self.options, schema.flags, location)
        require(
            set(schema.required_files) <= self.files.keys() <= {*schema.required_files, *schema.optional_files},
            f"{location}: expected the files {list(schema.required_files)} for '{self.type}', got {list(self.files)}",
        )

    def iterate_tree(self) -> Iterator["Component"]:
        """Yield this component, then all of its inputs, depth first."""
        yield self
        for component in self.inputs:
            yield from component.iterate_tree()

    def map_files(self, map_file: Callable[[str, Path], Path]) -> "Component":
        """Return the tree with each file replaced by map_file(role, path)."""
        files = {role: map_file(role, path) for role, path in self.files.items()}
        return replace(self, files=files, inputs=[component.map_files(map_file) for component in self.inputs])


@dataclass(frozen=True)
class ModelConfig:
    identity: str  # Equal where embeddings are comparable; see `is_same_identity`.
    accepts_narrowband: bool  # Whether the calibration covers audio from 8 kHz up.
    extractor: Component
    scorer: Component
    clusterer: Component
    calibration: Component  # From scores to LLRs.
    score_calibration: Component | None = None  # The recipe's own, which gives the reported `score`.
    has_checksums: bool = True  # Whether the files were verified when the configuration was read.


def compute_identity(extractor: Component, *, accepts_narrowband: bool) -> str:
    """Return a hash of everything that affects embeddings: the components' types, options and file contents."""
    description: list[object] = [accepts_narrowband]
    for component in extractor.iterate_tree():
        checksums = {role: compute_sha256(path) for role, path in component.files.items()}
        description.append([component.type, component.options, checksums, len(component.inputs)])
    return hashlib.sha256(json.dumps(description, sort_keys=True).encode()).hexdigest()[:16]
