"""The linearised error, carried over geometrically growing blocks of steps.

Errors are divided by the root of their step size. The coefficients then change so slowly that they can be held
fixed over a block, whose effect is found by repeated squaring.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from tokenwalk.core.schedules import Step
from tokenwalk.theory.linearisation import Linearisation

_BLOCKS_PER_DOUBLING, _BLOCKS_PER_DOUBLING_IF_LARGE, _LARGE = 8, 4, 20


class Propagator:
    """Where the blocks of Q share orthogonal eigenvectors, as for most rules, it splits into many tiny systems.

    A `split` matrix is [system, row, column], and a split vector has one column. Most arrays have one for each end.
    """

    def __init__(self, linear: Linearisation, steps: dict[str, Step], total: int, ends: Sequence[int] = (0,)) -> None:
        """Any `ends` that are given come first, and are powers of two apart."""
        self.linear, self.steps, self.total = linear, steps, total
        self.axes = _shared_axes(linear)
        widths = [block.stop - block.start if self.axes is None else 1 for block in linear.blocks.values()]
        self.timescale = np.repeat(np.arange(len(widths)), widths)
        self.size, self.jacobian = len(self.timescale), self.split(linear.jacobian)
        self.is_large = self.size > _LARGE
        own, share = list(ends), _BLOCKS_PER_DOUBLING_IF_LARGE if self.is_large else _BLOCKS_PER_DOUBLING
        # The blocks shrink again towards the last step.
        while left := total - own[-1]:
            own.append(own[-1] + 2 ** (max(1, min(own[-1] // share, left // 3)).bit_length() - 1))
        self.ends = np.array(own)
        self.roots = self._roots(self.ends)[:, None, :, None]
        self._times = np.multiply if self.size == 1 else np.matmul

    def split(self, matrices: np.ndarray) -> np.ndarray:
        if (axes := self.axes) is None:
            return matrices[..., None, :, :]
        blocks = self.linear.blocks.values()
        diagonals = [[(axes * (matrices[..., a, b] @ axes)).sum(axis=-2) for b in blocks] for a in blocks]
        return np.moveaxis(np.array(diagonals), (0, 1), (-2, -1))

    def split_rows(self, rows: np.ndarray) -> np.ndarray:
        if self.axes is None:
            return rows[..., None, :, None]
        turned = rows.reshape(-1, len(self.axes)) @ self.axes
        return turned.reshape(*rows.shape[:-1], self.size, -1).mT[..., None]

    def join_rows(self, vectors: np.ndarray) -> np.ndarray:
        rows = vectors[..., 0].mT.reshape(*vectors.shape[:-3], -1)
        return rows if self.axes is None else (rows.reshape(-1, len(self.axes)) @ self.axes.T).reshape(rows.shape)

    def squares(self, vectors: np.ndarray) -> np.ndarray:
        """The squared length of split vectors, with a last axis for the timescales. `traces` is that of matrices."""
        return (vectors**2).sum(axis=(-3, -1)) @ np.eye(len(self.steps))[self.timescale]

    def traces(self, matrices: np.ndarray) -> np.ndarray:
        return np.einsum("...sii->...i", matrices) @ np.eye(len(self.steps))[self.timescale]

    def _roots(self, update: np.ndarray) -> np.ndarray:
        """The root of each coordinate's step size. Step 0 has none, and takes the first's."""
        return np.sqrt(np.array([step.at(np.maximum(update, 1)) for step in self.steps.values()])[self.timescale].T)

    def _single_steps(self, power: int = 1) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each run of blocks of 2^k steps: k, a step's matrix less the identity, and its noise's row factors.

        Errors are divided by this `power` of the root of their step size.
        """
        # Large matrices go one block at a time, which keeps them in the cache.
        runs = groupby(pairwise(self.ends.tolist()), lambda ends: (ends[1] - ends[0], ends[0] * self.is_large))
        for (length, _), run in runs:
            middle = np.array([(low + 1 + high) / 2 for low, high in run])
            now, before, one = self._roots(middle)[:, None], self._roots(middle - 1)[:, None], np.eye(self.size)
            # before / now − 1, whose digits would round away beside 1.
            growth = [
                np.expm1(-step.decay * power / 2 * np.log1p(-1.0 * (middle > 1) / (middle + step.offset)))
                for step in self.steps.values()
            ]
            gain = now[..., None] ** (2 - power)
            change = gain * self.jacobian * before[..., None, :] ** power
            change += one * np.array(growth)[self.timescale].T[:, None, None]
            yield length.bit_length() - 1, change, gain

    @cached_property
    def _responses(self) -> list[tuple[np.ndarray, ...]]:
        """Of each block: to the error before it, to a steady push, and to one that rises from 0 to 1."""
        found: list[tuple[np.ndarray, ...]] = []
        for doublings, change, gain in self._single_steps():
            steady, ramp = np.broadcast_to(np.eye(self.size) * gain**2, change.shape), np.zeros_like(change)
            for _ in range(doublings):
                ramp = ramp + (self._times(change, ramp) + steady) / 2
                steady, change = (2 * part + self._times(change, part) for part in (steady, change))
            found += zip(change + np.eye(self.size), steady, ramp)
        return found

    def means(self, mean: np.ndarray, pushes: np.ndarray, first: int = 0) -> np.ndarray:
        """From `mean` at `ends[first]`, with `pushes` added to the directions there and at the next ends."""
        means, times = [mean], self._times
        for (factor, steady, ramp), (push, later) in zip(self._responses[first:], pairwise(pushes)):
            means.append(times(factor, means[-1]) + times(steady, push) + times(ramp, later - push))
        return np.array(means)

    @cached_property
    def factors(self) -> np.ndarray:
        return np.array([factor for factor, _, _ in self._responses])

    @cached_property
    def onward(self) -> np.ndarray:
        """What multiplies an error at each end, by the last step."""
        products = [np.broadcast_to(np.eye(self.size), self.jacobian.shape)]
        for factor in self.factors[::-1]:
            products.append(self._times(products[-1], factor))
        return np.array(products[::-1])

    def covariances(self, amounts: np.ndarray, poles: np.ndarray, cancels: bool = False) -> tuple[np.ndarray, ...]:
        """Under noise whose covariance at lag k is Σ amounts × poles^k. The split amounts may differ by block.

        Also gives the echoes at each end: the error's covariance with the next noise is Σ echoes × amounts.
        Noise that `cancels` would not, across a jump in its weight, so then errors are divided by the whole step size.
        """
        times, lasts = self._times, np.flatnonzero(poles)
        identity = np.broadcast_to(np.eye(self.size), self.jacobian.shape)
        amounts = np.broadcast_to(amounts, (len(self.ends) - 1, len(poles), *identity.shape))
        covariances, echoes = [0 * identity], np.zeros((len(self.ends), *amounts.shape[1:]))

        def carried(covariance: np.ndarray, echo: np.ndarray, factor: np.ndarray, response: np.ndarray) -> np.ndarray:
            half = times(factor, times(covariance, factor.mT) / 2 + times(echo, response.mT).sum(axis=-4))
            return half + half.mT

        for doublings, change, gain in self._single_steps(1 + cancels):
            own, fading = amounts[len(covariances) - 1 :][: len(change)], poles[lasts, None, None, None]
            added = gain * own.sum(axis=1) * gain.mT
            response, echo = gain[:, None] * own[:, lasts].mT, gain[:, None] * fading * identity
            for _ in range(doublings):
                factor, live = change + identity, np.flatnonzero(fading)
                added = added + carried(added, echo, factor, response)
                response = times(factor[:, None], response) + fading * response
                echo[:, live] += fading[live] * times(factor[:, None], echo[:, live])
                change, fading = 2 * change + times(change, change), fading**2 * (fading > 1e-9)
            for block, factor in enumerate(change + identity):
                before = echoes[len(covariances) - 1, lasts]
                echoes[len(covariances), lasts] = fading * times(factor, before) + echo[block]
                covariances.append(carried(covariances[-1], before, factor, response[block]) + added[block])
        back = self.roots**cancels
        echoes *= back[:, None]
        return back * covariances * back.mT, echoes

    def white(self, amounts: np.ndarray) -> np.ndarray:
        """The covariances under noise with no memory. Its amounts may differ by end."""
        amounts = np.broadcast_to(amounts, (len(self.ends), *self.jacobian.shape))
        by_block = amounts[:-1] + np.diff(amounts, axis=0) / 2 * (np.diff(self.ends) > 1)[:, None, None, None]
        return self.covariances(by_block[:, None], np.zeros(1))[0]


def _shared_axes(linear: Linearisation) -> np.ndarray | None:
    if "fast" not in linear.blocks and (spectrum := linear.spectra["slow"]):
        return spectrum[1]
    parts = [linear.jacobian[a, b] for a in linear.blocks.values() for b in linear.blocks.values()]
    if any(part.shape != parts[0].shape for part in parts):
        return None
    blend = sum(part / max(np.abs(part).max(), 1e-300) * np.pi**-at for at, part in enumerate(parts))
    axes = np.linalg.eigh(blend)[1]
    for part in parts:
        turned = axes.T @ part @ axes
        if np.abs(turned - np.diag(np.diag(turned))).max() > 1e-12 * np.abs(turned).max():
            return None
    return axes
