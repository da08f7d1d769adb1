"""Speaker clustering, verification and diarization. See docs/own-audio.md for this API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fishervoice.utils.errors import InputError
from fishervoice.utils.telemetry import disable_telemetry

if TYPE_CHECKING:
    from fishervoice.api.clustering import Clustering, cluster
    from fishervoice.api.comparison import compare
    from fishervoice.api.diarization import Diarization, diarize
    from fishervoice.api.embedder import embed
    from fishervoice.api.embeddings import Embeddings
    from fishervoice.api.model_choice import Skipped
    from fishervoice.api.trials import ScoredTrials, verify_trials
    from fishervoice.api.verification import Identification, Match, Verdict, Verification, identify, verify
    from fishervoice.diarization.turns import Turn
    from fishervoice.inference.loading import load_model
    from fishervoice.inference.model import Model

__version__ = "0.3.0"
__all__ = [
    "Clustering",
    "Diarization",
    "Embeddings",
    "Identification",
    "InputError",
    "Match",
    "Model",
    "ScoredTrials",
    "Skipped",
    "Turn",
    "Verdict",
    "Verification",
    "cluster",
    "compare",
    "diarize",
    "embed",
    "identify",
    "load_model",
    "verify",
    "verify_trials",
]
_EXPORTS_BY_MODULE = {
    "api.clustering": ("Clustering", "cluster"),
    "api.comparison": ("compare",),
    "api.diarization": ("Diarization", "diarize"),
    "api.embedder": ("embed",),
    "api.embeddings": ("Embeddings",),
    "api.model_choice": ("Skipped",),
    "api.trials": ("ScoredTrials", "verify_trials"),
    "api.verification": ("Identification", "Match", "Verdict", "Verification", "identify", "verify"),
    "diarization.turns": ("Turn",),
    "inference.loading": ("load_model",),
    "inference.model": ("Model",),
}

disable_telemetry()


def __getattr__(name: str) -> Any:
    """Return a public name, importing its module on first use so that the recipes' binaries start quickly."""
    for module_name, exported_names in _EXPORTS_BY_MODULE.items():
        if name in exported_names:
            return getattr(import_module(f"fishervoice.{module_name}"), name)
    raise AttributeError(f"module 'fishervoice' has no attribute '{name}'")
