"""The error after a given number of steps, given only where what it neglects is small."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenwalk.core import limits
from tokenwalk.core.projections import Projection
from tokenwalk.core.schedules import Step
from tokenwalk.theory.descent import Descent, descend
from tokenwalk.theory.doubts import TOLERANCE, Pilot, objections
from tokenwalk.theory.linearisation import Linearisation
from tokenwalk.theory.memory import Memory, NoForecast
from tokenwalk.theory.noise import VisitNoise
from tokenwalk.theory.propagation import Propagator
from tokenwalk.theory.second_order import Expansion
from tokenwalk.theory.stability import VisitRates
from tokenwalk.theory.tokens import Tokens
from tokenwalk.walks.chains.simulated import standard_error
from tokenwalk.walks.movers.descriptions import Mover


class Forecast:
    """`curve` is the rescaled error at `steps`. The last one is a mean, `start` + `bias`, and noise of this `spectrum`.

    Along `axis` it is Gaussian with this `mean` and `variance`. It has a `stderr` where any noise was simulated.
    """

    def __init__(
        self,
        steps: np.ndarray,
        curve: np.ndarray,
        spectrum: tuple[np.ndarray, ...],
        start: np.ndarray,
        bias: np.ndarray,
    ) -> None:
        self.steps, self.curve, variances = steps, curve, spectrum[0].clip(0)
        self.axis, self.variance = spectrum[1][:, variances.argmax()], float(variances.max())
        self.mean = float(self.axis @ (start + bias))
        self.stderr: float | None = None
        # The start and the bias share the square of their sum in proportion to their own squares.
        of_start, of_bias, both = (float(part @ part) for part in (start, bias, start + bias))
        share = both / (of_start + of_bias or 1)
        self.parts = {"start": share * of_start, "noise": float(variances.sum()), "bias": share * of_bias}


class Withheld(str):
    """Why there is no forecast. Its rough `parts`, where there are any, are fit for advice and not for print."""

    parts: dict[str, float] | None = None


@dataclass(eq=False)
class Forecaster:
    """What the forecasts of all samplers with one mean field share."""

    linear: Linearisation
    steps: dict[str, Step]
    total: int
    start: np.ndarray
    projection: Projection

    @cached_property
    def propagator(self) -> Propagator:
        return Propagator(self.linear, self.steps, self.total)

    @cached_property
    def descent(self) -> Descent:
        return descend(self.propagator, self.linear.roots.errors(self.start))

    @np.errstate(all="ignore")
    def forecast(
        self, noise: VisitNoise, mover: Mover, visits: VisitRates, pilot: Pilot, tokens: Tokens
    ) -> dict[str, Forecast | str]:
        """For each timescale its forecast, or why there is none."""
        try:
            if (size := self.propagator.size) > limits.FORECAST_DIMENSION:
                raise NoForecast(f"{size:,} coupled coordinates are past its limit of {limits.FORECAST_DIMENSION}.")
            moments = Expansion(self.descent, Memory(noise, self.propagator, self.total), tokens, mover)
        except (NoForecast, FloatingPointError) as error:
            why = str(error) or f"the error overflows. {visits.remedy(self.steps)}"
            return dict.fromkeys(self.steps, Withheld(f"No forecast: {why[0].lower()}{why[1:]}"))
        doubted = objections(moments, visits, self.projection, pilot)
        replicates = np.empty(0) if all(doubted) else moments.replicates()
        start, mean = self.propagator.join_rows(np.array([self.descent.means[-1], moments.means[-1]]))
        found: dict[str, Forecast | str] = {}
        for which, ((name, block), doubt) in enumerate(zip(self.linear.blocks.items(), doubted)):
            last, axes = moments.covariances[-1], self.propagator.axes
            spectrum = np.linalg.eigh(last[0, block, block]) if axes is None else (last[:, which, which], axes)
            curve = moments.curves[1:, which]
            found[name] = one = Forecast(self.propagator.ends[1:], curve, spectrum, start[block], (mean - start)[block])
            one.stderr = standard_error(replicates[:, which]) if len(replicates) else None
            if not doubt and one.stderr and 2 * one.stderr > TOLERANCE * curve[-1]:
                doubt = f"simulating the noise leaves a standard error of {one.stderr / curve[-1]:.0%}. "
                doubt += "Lower optimizer.rate or depth." if noise.replicates else "See the estimate."
            if doubt:
                found[name] = note = Withheld(f"No forecast: {doubt}")
                note.parts = one.parts
        return found
