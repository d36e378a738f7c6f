"""The error's moments: the linear theory's, and what the rule's curvature and each visit's own Jacobian add to them."""

import numpy as np

from tokenwalk.theory.descent import Descent
from tokenwalk.theory.memory import Memory
from tokenwalk.theory.rounds import in_rounds
from tokenwalk.theory.tokens import Tokens
from tokenwalk.walks.movers.descriptions import Mover

_TYPICAL_ERRORS = 8
_PROBED_CELLS, _PROBED_VISITS = 2**19, (16, 1024)


class Expansion:
    """Split and rescaled, at each end: the `means` and `covariances` of the tokens' mean, and each one's `own`.

    The second order adds a `bias` to the means, and what is `stirred` up to the covariances. It leaves out the shares
    by which the noise changes the mean Jacobian (`bending`), and lingering near an agent changes the noise (`damping`).
    Each effect is probed once, and taken to grow and shrink with its cause.
    """

    def __init__(self, descent: Descent, memory: Memory, tokens: Tokens, mover: Mover) -> None:
        self.descent, self.memory, self.tokens, self.noise = descent, memory, tokens, memory.noise
        self.propagator = propagator = descent.propagator
        self.linear, self._random, roots = propagator.linear, np.random.default_rng(0), propagator.roots
        lone, self.echoes = memory.response(memory.amounts)
        _require_finite(lone + descent.means)
        self.rounds = in_rounds(descent, memory, mover, lone)
        lone = self.rounds.covariances if self.rounds else lone
        quickest = np.array([np.abs(rates).max() for rates in self.linear.rates.values()])[propagator.timescale, None]
        shares = np.sqrt(tokens.own_share(roots**2 * quickest) + 0 * roots)
        self.own = shares * lone * shares.mT
        self._forgetting = roots[:, 0, 0, 0] ** 2 * np.median(np.abs(self.linear.rates["slow"]))

        self._probe_path()
        felt = self._units * self.own * self._units.mT
        errors, growth = self._typical_errors(felt[-1]), _over(propagator.traces(felt).sum(axis=1).clip(0))
        self.stirred, self.damping = self._stirred(errors, growth), 0 * growth
        pushes = self._curvature(errors, growth) + (self._recall() if len(memory.poles) > 1 else 0)
        self.bias = propagator.means(0 * descent.means[0], propagator.split_rows(pushes) / roots)
        self.means = descent.means + self.bias + (self.rounds.means if self.rounds else 0)
        self.stirred /= tokens.count
        self.covariances = lone / tokens.count + self.stirred
        self.curves = propagator.squares(self.means) + propagator.traces(self.covariances).clip(0)
        _require_finite(self.curves)

    def replicates(self) -> np.ndarray:
        """Independent estimates of each timescale's last error, less a constant, where any noise was simulated."""
        squares, traces, count = self.propagator.squares, self.propagator.traces, self.tokens.count
        if self.rounds:
            return squares(self.rounds.last + self.means[-1]) - squares(self.rounds.last) * (1 - 1 / count)
        return np.array([traces(self.memory.response(amounts)[0][-1]) for amounts in self.memory.replicates]) / count

    def _probe_path(self) -> None:
        """The visits `_here` at the root, and `_there` on the path, at the end whose noise is `_most` remembered."""
        propagator, noise, roots = self.propagator, self.noise, self.propagator.roots
        probes = int(np.clip(_PROBED_CELLS / noise.dynamics.counts.mean() / len(self.linear.root), *_PROBED_VISITS))
        self._agents = np.searchsorted(np.cumsum(noise.chain.law), (self._random.permutation(probes) + 0.5) / probes)
        self._units = roots * self._matters()[propagator.timescale, None]
        lengths = np.sqrt(propagator.squares(self._units * self.descent.means).sum(axis=1))
        remembered = propagator.ends**0.5 * np.abs(propagator.onward * roots.mT).max(axis=(1, 2, 3))
        self._most = np.argmax(lengths * remembered)
        self._reach, self._far = _over(lengths, self._most), self.descent.errors[self._most]
        self._here, self._there = self._probe(), self._probe(error=self._far)

    def _matters(self) -> np.ndarray:
        """For each timescale: is any visit not the mean linear rule along it?"""
        linear, agents = self.linear, self._agents[:8]
        errors = np.tile(self._random.standard_normal(len(linear.root)) / 100, (len(agents), 1))
        tangents = [linear.embed(errors[:, block], name) for name, block in linear.blocks.items()]
        found = [self._jolts(agents, own, errors[0], drawn=True) for own in tangents]
        return ~(np.abs(found).max(axis=(1, 2)) <= 1e-11 * np.abs(linear.jacobian).max())

    def _typical_errors(self, covariance: np.ndarray) -> np.ndarray:
        """Rows whose mean outer product is about this. Split systems lack only their correlations."""
        (variances, axes), count = np.linalg.eigh(covariance), _TYPICAL_ERRORS
        signs = np.resize(np.eye(count), (variances.size, count)).T * self._random.choice([-1, 1], variances.size)
        mixed = np.linalg.qr(self._random.standard_normal((count, count)))[0] * count**0.5
        design = (mixed @ signs).reshape(-1, *variances.shape[::-1]).mT * np.sqrt(variances.clip(0))
        return self.propagator.join_rows(axes @ design[..., None])

    def _stirred(self, errors: np.ndarray, growth: np.ndarray) -> np.ndarray:
        """By the noise of visits off the root: at typical errors, and along the path."""
        jolts, here, moved = self._probe(errors), self._here, self._there - self._here
        # What differs between agents lasts as the walk's noise does. Rounds have met that of the path already.
        lasts = np.column_stack([self.memory.persistence(self._forgetting), np.ones_like(growth)])
        on_path = self._reach[:, None] * lasts * [not self.rounds, 1]
        weights = np.hstack([growth[:, None] * lasts, self._reach[:, None] * on_path, on_path])
        noises = np.concatenate([jolts @ jolts.mT, moved @ moved.mT, moved @ here.mT + here @ moved.mT])
        return self.propagator.white(np.tensordot(weights, noises, 1))

    def _curvature(self, errors: np.ndarray, growth: np.ndarray) -> np.ndarray:
        linear, size = self.linear, np.linalg.norm(errors) + 1e-100
        # A smaller probe would measure rounding, which the early steps' growth then multiplies.
        probed = max(size, 1e-4 * np.linalg.norm(linear.root) + 1e-6)
        errors, growth = errors * (probed / size), growth * (size / probed) ** 2
        values = linear.field.values(linear.root + np.vstack([errors, -errors, 0 * linear.root]))
        ahead, behind = np.split(values[:-1] - values[-1], 2)
        self.bending = growth * np.linalg.norm((ahead - behind) / 2 @ linear.inverse.T - errors) / probed
        return np.outer(growth, (ahead + behind).mean(axis=0) / 2)

    def _recall(self) -> np.ndarray:
        """The push of an error that remembers the visits that led to the present one, whose Jacobian it then meets."""
        propagator, memory, chain, most = self.propagator, self.memory, self.noise.chain, self._most
        kept = self.tokens.recalled_share(np.outer(1 - self._forgetting.clip(max=1), memory.poles))[
            ..., None, None, None
        ]
        echoes, (agents, chances) = self._units[:, None] * kept * self.echoes, self.noise.visited
        recalled = (echoes[-1, :, None] @ propagator.split_rows(memory.pasts)).sum(axis=0)
        met, response = self._jolts(agents, propagator.join_rows(recalled)), np.tensordot(memory.shares, echoes, (0, 1))
        here, there = self._here[0], self._there[0]
        loudness = here @ here.mT + (there - here) @ (there - here).mT
        strength = np.sqrt((response @ loudness * response).sum(axis=(1, 2, 3)).clip(0))
        near, far = (
            self._jolts(self._agents, propagator.join_rows(response[most] @ np.moveaxis(rows, 2, 0)[..., None]), error)
            for error, rows in ((0.0, here), (self._far, there))
        )
        along = np.einsum("a,ai,ai", chances, met, memory.sums)
        self.damping = _over(strength) * 2 * abs(along) / (memory.levels.max() + 1e-300)
        if self.rounds and chain.repeats and not memory.solved:
            # A random order that repeats gives each trial a push of its own, which never averages out.
            own = self._probe(propagator.join_rows(self._units[-1] * self.rounds.swings))[0]
            unit = np.multiply.outer(_over(strength), np.eye(propagator.size))[:, None] / propagator.roots
            response = propagator.means(0 * self.own[0], unit)
            self.stirred += response @ (own @ own.mT) @ response.mT * chain.hold / chain.one_round
        on_path = np.outer(_over(strength, most) * self._reach, (far - near).sum(axis=0) / len(far) ** 0.5)
        return np.outer(_over(strength), chances @ met) + on_path

    def _jolts(
        self, agents: np.ndarray, tangents: np.ndarray | None, error: np.ndarray | float = 0.0, drawn: bool = False
    ) -> np.ndarray:
        """How each visit differs from the mean one at this error: in its directions, or along its tangent."""
        own = self.noise.visits.by_agent(self.linear.root + error, agents, tangents, drawn)
        mean = own.mean(axis=0) if tangents is None else tangents @ self.linear.jacobian.T
        return self.linear.roots.from_nearest(own - mean)

    def _probe(self, tangents: np.ndarray | None = None, error: np.ndarray | float = 0.0) -> np.ndarray:
        """Factors of the covariance of jolts: between agents, and between the draws of one's rows."""
        tangents = None if tangents is None else np.resize(tangents, (len(self._agents), len(self.linear.root)))
        whole = self._jolts(self._agents, tangents, error)
        drawn = self._jolts(self._agents, tangents, error, True) if self.noise.dynamics.rows_drawn else whole
        rows = self.propagator.split_rows(np.array([whole, drawn - whole]) / len(whole) ** 0.5)
        return np.moveaxis(rows[..., 0], 1, -1)


def _require_finite(moments: np.ndarray) -> None:
    if not np.isfinite(moments).all():
        raise FloatingPointError


def _over(sizes: np.ndarray, end: int | np.intp = -1) -> np.ndarray:
    return sizes / sizes[end] if sizes[end] > 1e-100 else 0 * sizes
