"""Draws the next token at random, on the host."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Sampler:
    random: np.random.Generator
    temperature: float
    top_k: int | None = None
    top_p: float = 1

    def __call__(self, logits: NDArray[np.float32]) -> int:
        """Draws a token. The temperature applies first, then `top_k`, and then `top_p` among the tokens left."""
        tokens = np.arange(len(logits))
        if self.top_k is not None and self.top_k < len(logits):
            tokens = np.argpartition(-logits, self.top_k)[: self.top_k]
        if self.top_p < 1:
            tokens = tokens[np.argsort(-logits[tokens])]
        with np.errstate(over="ignore"):
            totals = np.exp((logits[tokens].astype(np.float64) - logits.max()) / self.temperature).cumsum()
        kept = totals[np.searchsorted(totals, self.top_p * totals[-1])]
        return int(tokens[np.searchsorted(totals, (1 - self.random.random()) * kept)])
