"""The error's moments: the linear theory's, and what the rule's curvature and each visit's own Jacobian add to them."""

import numpy as np

from tokenwalk.theory.descent import Descent
from tokenwalk.theory.memory import Memory
from tokenwalk.theory.noise import VisitNoise
from tokenwalk.theory.propagation import Propagator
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

    def __init__(
        self, propagator: Propagator, descent: Descent, noise: VisitNoise, memory: Memory, tokens: Tokens, mover: Mover
    ) -> None:
        self.propagator, self.descent, self.noise, self.memory, self.tokens = propagator, descent, noise, memory, tokens
        self.linear, self._random, roots = propagator.linear, np.random.default_rng(0), propagator.roots
        lone, self.echoes = self._under(memory.amounts)
        if not np.isfinite(lone + descent.means).all():
            raise FloatingPointError
        self.rounds = in_rounds(propagator, descent, noise, mover, memory, lone)
        lone = self.rounds.covariances if self.rounds else lone
        probes = int(np.clip(_PROBED_CELLS / noise.dynamics.counts.mean() / len(self.linear.root), *_PROBED_VISITS))
        self._agents = np.searchsorted(np.cumsum(noise.chain.law), (self._random.permutation(probes) + 0.5) / probes)
        self._units = units = roots * self._matters()[propagator.timescale, None]
        quickest = np.array([np.abs(rates).max() for rates in self.linear.rates.values()])[propagator.timescale, None]
        shares = np.sqrt(tokens.own_share(roots**2 * quickest) + 0 * roots)
        self.own = shares * lone * shares.mT

        errors = self._typical_errors(units[-1] * self.own[-1] * units[-1].mT)
        growth = _over(propagator.traces(units * self.own * units.mT).sum(axis=1).clip(0))
        # The path is probed where what it stirs up is best remembered.
        lengths = np.sqrt(propagator.squares(units * descent.means).sum(axis=1))
        most = np.argmax(lengths * propagator.ends**0.5 * np.abs(propagator.onward * roots.mT).max(axis=(1, 2, 3)))
        reach, here, there = _over(lengths, most), self._probe(), self._probe(error=descent.errors[most])
        jolts, moved = self._probe(errors), there - here
        # What differs between agents lasts as the walk's noise does. Rounds have met that of the path already.
        lasts = memory.persistence(roots[:, 0, 0, 0] ** 2 * np.median(np.abs(self.linear.rates["slow"])))
        stirs = np.tensordot(growth[:, None] * np.column_stack([lasts, 1 + 0 * lasts]), jolts @ jolts.mT, 1)
        weights = reach[:, None] * np.column_stack([lasts * (not self.rounds), 1 + 0 * lasts])
        stirs += np.tensordot(reach[:, None] * weights, moved @ moved.mT, 1)
        self.stirred = propagator.white(stirs + np.tensordot(weights, moved @ here.mT + here @ moved.mT, 1))
        pushes, self.damping = self._curvature(errors, growth), 0 * reach

        if len(memory.poles) > 1:
            # The error remembers the visits that led to the present one, whose Jacobian it then meets.
            echoes, (agents, chances) = units[:, None] * self.echoes, noise.visited
            recalled = (echoes[-1, :, None] @ propagator.split_rows(memory.pasts)).sum(axis=0)
            met, response = (
                self._jolts(agents, propagator.join_rows(recalled)),
                np.tensordot(memory.shares, echoes, (0, 1)),
            )
            strength = np.sqrt(sum(((response @ rows[0]) ** 2).sum(axis=(1, 2, 3)) for rows in (here, moved)))
            near, far = (
                self._jolts(self._agents, propagator.join_rows(response[most] @ _columns(rows[0])), error).mean(axis=0)
                for error, rows in ((0.0, here), (descent.errors[most], there))
            )
            pushes += np.outer(_over(strength), chances @ met)
            pushes += np.outer(_over(strength, most) * reach, (far - near) * probes**0.5)
            along, loudest = np.einsum("a,ai,ai", chances, met, memory.sums), memory.levels.max()
            self.damping = _over(strength) * 2 * abs(along) / (loudest + 1e-300)
            if self.rounds and noise.chain.repeats and not memory.solved:
                # A random order that repeats gives each trial a push of its own, which never averages out.
                own = self._probe(propagator.join_rows(units[-1] * self.rounds.swings))[0]
                unit = np.multiply.outer(_over(strength), np.eye(propagator.size))[:, None] / roots
                response = propagator.means(0 * lone[0], unit)
                self.stirred += response @ (own @ own.mT) @ response.mT * noise.chain.hold / noise.chain.one_round
        self.bias = propagator.means(0 * descent.means[0], propagator.split_rows(pushes) / roots)
        self.means = descent.means + self.bias + (self.rounds.means if self.rounds else 0)
        self.stirred /= tokens.count
        self.covariances = lone / tokens.count + self.stirred
        self.curves = propagator.squares(self.means) + propagator.traces(self.covariances).clip(0)

    def replicates(self) -> np.ndarray:
        """Independent estimates of each timescale's last error, less a constant, where any noise was simulated."""
        squares, traces, count = self.propagator.squares, self.propagator.traces, self.tokens.count
        if self.rounds:
            return squares(self.rounds.last + self.means[-1]) - squares(self.rounds.last) * (1 - 1 / count)
        return np.array([traces(self._under(amounts)[0][-1]) for amounts in self.memory.replicates]) / count

    def _under(self, amounts: np.ndarray) -> tuple[np.ndarray, ...]:
        """A lone token's linear covariances and echoes, if the memory had these amounts."""
        split = np.array([self.propagator.split(amount) for amount in amounts])
        return self.propagator.covariances(split, self.memory.poles, cancels=self.noise.chain.exact_zero)

    def _matters(self) -> np.ndarray:
        """For each timescale: is any visit not the mean linear rule along it?"""
        linear, agents = self.linear, self._agents[:8]
        errors = np.tile(self._random.standard_normal(len(linear.root)) / 100, (len(agents), 1))
        found = [
            self._jolts(agents, linear.embed(errors[:, at], name), errors[0], True)
            for name, at in linear.blocks.items()
        ]
        return ~(np.abs(found).max(axis=(1, 2)) <= 1e-11 * np.abs(linear.jacobian).max())

    def _typical_errors(self, covariance: np.ndarray) -> np.ndarray:
        """Rows whose mean outer product is about this. Split systems lack only their correlations."""
        (variances, axes), count = np.linalg.eigh(covariance), _TYPICAL_ERRORS
        signs = np.resize(np.eye(count), (variances.size, count)).T * self._random.choice([-1, 1], variances.size)
        mixed = np.linalg.qr(self._random.standard_normal((count, count)))[0] * count**0.5
        design = (mixed @ signs).reshape(-1, *variances.shape[::-1]).mT * np.sqrt(variances.clip(0))
        return self.propagator.join_rows(axes @ design[..., None])

    def _curvature(self, errors: np.ndarray, growth: np.ndarray) -> np.ndarray:
        linear, size = self.linear, np.linalg.norm(errors) + 1e-100
        # A smaller probe would measure rounding, which the early steps' growth then multiplies.
        probed = max(size, 1e-4 * np.linalg.norm(linear.root) + 1e-6)
        errors, growth = errors * (probed / size), growth * (size / probed) ** 2
        values = linear.field.values(linear.root + np.vstack([errors, -errors, 0 * linear.root]))
        ahead, behind = np.split(values[:-1] - values[-1], 2)
        self.bending = growth * np.linalg.norm((ahead - behind) / 2 @ linear.inverse.T - errors) / probed
        return np.outer(growth, (ahead + behind).mean(axis=0) / 2)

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


def _columns(factors: np.ndarray) -> np.ndarray:
    return np.moveaxis(factors, 2, 0)[..., None]


def _over(sizes: np.ndarray, end: int | np.intp = -1) -> np.ndarray:
    return sizes / sizes[end] if sizes[end] > 1e-100 else 0 * sizes
