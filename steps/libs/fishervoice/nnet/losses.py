"""The losses of the speaker networks: cross-entropies of scaled cosines, with a margin on the true one."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from fishervoice.nnet.options import LossOptions

# The margin rises linearly between these fractions of the training, because at the start it impedes learning.
_MARGIN_RAMP_START = 0.1
_MARGIN_RAMP_END = 0.4
_MAX_COSINE = 1 - 1e-6  # The gradient of acos is infinite at 1.


def _compute_margin_loss(cosines: Tensor, targets: Tensor, options: LossOptions, progress: float) -> Tensor:
    """Return the mean cross-entropy. `targets` has each row's true column, and `progress` is the training's fraction.

    aam: cos(theta + m) (Deng et al. 2019, equation 3). Otherwise cos(theta) - m (Wang et al. 2018, equation 6).
    """
    ramp = (progress - _MARGIN_RAMP_START) / (_MARGIN_RAMP_END - _MARGIN_RAMP_START)
    margin = options.loss_margin * min(max(ramp, 0), 1)
    true_cosines = cosines.gather(1, targets[:, None])
    if options.loss == "aam":
        angles = true_cosines.clamp(-_MAX_COSINE, _MAX_COSINE).acos()
        penalized_cosines = (angles + margin).clamp(max=torch.pi).cos()
    else:
        penalized_cosines = true_cosines - margin
    logits = options.loss_scale * cosines.scatter(1, targets[:, None], penalized_cosines)
    return functional.cross_entropy(logits, targets)


class MarginSoftmax(nn.Module):
    """Classifies each embedding among learned class centers."""

    def __init__(self, options: LossOptions, class_count: int, embedding_dim: int) -> None:
        super().__init__()
        self.options = options
        self.centers = nn.Parameter(torch.randn(class_count, embedding_dim) / embedding_dim**0.5)

    def forward(self, embeddings: Tensor, classes: Tensor, progress: float) -> Tensor:
        cosines = functional.normalize(embeddings) @ functional.normalize(self.centers).T
        return _compute_margin_loss(cosines, classes, self.options, progress)


class ContrastiveLoss(nn.Module):
    """Classifies each embedding's positive among the negatives of the batch (Chen et al. 2020, equation 1).

    A positive pair has equal indices in the batch's two halves. With no centers to learn, it needs far fewer steps.
    """

    def __init__(self, options: LossOptions) -> None:
        super().__init__()
        self.options = options

    def forward(self, embeddings: Tensor, classes: Tensor, progress: float) -> Tensor:
        unit_vectors = functional.normalize(embeddings)
        positive_indices = torch.arange(len(classes), device=classes.device).roll(len(classes) // 2)
        is_excluded = (classes[:, None] == classes).scatter(1, positive_indices[:, None], value=False)
        cosines = (unit_vectors @ unit_vectors.T).masked_fill(is_excluded, -torch.inf)
        return _compute_margin_loss(cosines, positive_indices, self.options, progress)
