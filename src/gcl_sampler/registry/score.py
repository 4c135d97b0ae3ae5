"""How encoders are ranked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Score:
    """Over the validation workloads: the mean error and the geometric mean speedup."""

    error_percent: float
    speedup: float

    def beats(self, other: "Score", error_budget_percent: float) -> bool:
        """The lower error wins. Errors within the budget count as equal, and then the higher speedup wins."""

        def rank(score: Score) -> tuple[float, float]:
            return max(score.error_percent, error_budget_percent), -score.speedup

        return rank(self) < rank(other)

    def __str__(self) -> str:
        return f"{self.error_percent:.3f}% error at {self.speedup:.2f}×"
