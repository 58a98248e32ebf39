"""PointNet's 1x1 convolution, batch norm, ReLU and maximum over points, without the (N, O, P) tensor between them.

Plain torch, so it serves every device.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

# Scores held at once: a CPU wants them in its cache, a GPU wants few launches.
CPU_SCORES = 1 << 19
GPU_SCORES = 1 << 27
POINTS_PER_GROUP = 32


def pointwise_max(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """1x1 convolution, ReLU and maximum over points, for inference: x (N, C, P) and weight (O, C) give (N, O)."""
    peaks = torch.cat([scores.amax(1) for scores in _scores(x, weight)])
    return torch.relu(peaks + bias)


def pointwise_bn_max(
    x: Tensor, weight: Tensor, bias: Tensor, gamma: Tensor, beta: Tensor, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """1x1 convolution, training-mode batch norm, scale and shift, ReLU and maximum over points. Differentiable.

    x is (N, C, P) and weight (O, C). Returns the (N, O) result, and the convolution's detached batch mean and
    biased variance, each (O,).
    """
    samples, channels, points = x.shape
    with torch.no_grad():
        rising = weight * gamma.sign()[:, None]
        winners = torch.cat([_first_maximum(scores) for scores in _scores(x, rising)])
    # Half precision would not survive the cancellation in the variance.
    with torch.autocast(x.device.type, enabled=False):
        # One row a point, which is how the channels-last convolution before this leaves them.
        rows = x.mT.reshape(-1, channels).to(weight.dtype)
        centre = rows.mean(0)
        centred = rows - centre
        covariance = centred.T @ centred / len(rows)
        mean = weight @ centre + bias
        variance = ((weight @ covariance) * weight).sum(1).clamp_min(0)
        firsts = torch.arange(samples, device=x.device)[:, None] * points
        picked = centred.index_select(0, (firsts + winners).ravel()).unflatten(0, winners.shape)
        # Batch norm cancels the bias, whose gradient is therefore zero rather than missing.
        deviation = (picked * weight).sum(2) + 0 * bias
        out = torch.relu(deviation * (gamma * torch.rsqrt(variance + eps)) + beta)
    return out, mean.detach(), variance.detach()


def _scores(x: Tensor, weight: Tensor) -> Iterator[Tensor]:
    """The convolution without its bias, as (samples, P, O), a few samples at a time."""
    budget = CPU_SCORES if x.is_cpu else GPU_SCORES
    for part in x.split(max(1, budget // (x.shape[2] * len(weight)))):
        yield torch.bmm(part.mT, weight.T.expand(len(part), -1, -1))


def _first_maximum(scores: Tensor) -> Tensor:
    """`scores.argmax(1)`. On a CPU only `amax` is vectorised, so that finds the winner's group first."""
    if not scores.is_cpu or scores.shape[1] % POINTS_PER_GROUP:
        return scores.max(1).indices
    group = scores.unflatten(1, (-1, POINTS_PER_GROUP)).amax(2).max(1).indices
    members = group[:, None] * POINTS_PER_GROUP + torch.arange(POINTS_PER_GROUP)[:, None]
    return group * POINTS_PER_GROUP + scores.gather(1, members).max(1).indices
