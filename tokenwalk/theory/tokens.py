"""Several tokens on independent walks, whose mean is the measured model."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Tokens:
    """The mean's linearised error is one token's under U / `count`. What is not linear acts on each one's own error."""

    count: int = 1
    average_every: int | None = None

    def own_share(self, forgetting: np.ndarray | float) -> np.ndarray | float:
        """A token's variance over a lone token's, at most, where a step forgets at most this share of an error.

        Tokens drift apart after each average, by twice that share of a lone variance a step, for half a period.
        """
        apart = 1.0 if self.average_every is None else np.minimum(1.0, forgetting * self.average_every)
        return (1 + (self.count - 1) * apart) / self.count

    def recalled_share(self, fading: np.ndarray) -> np.ndarray:
        """What a token still carries of its own earlier steps, weighed by powers of `fading`, beside a lone token.

        An average leaves it one part in `count` of all that came before.
        """
        if self.average_every is None:
            return np.ones_like(fading)
        shared = (1 - fading**self.average_every) / (self.average_every * (1 - fading))
        return 1 - shared * (1 - 1 / self.count)
