"""The beta distribution, which the standard library lacks."""

import math
from functools import lru_cache


@lru_cache(maxsize=65_536)
def compute_beta_quantile(a: float, b: float, probability: float) -> float:
    """Return the quantile by Newton's method, with a bisection step whenever that leaves the bracket."""
    low, high, x = 0.0, 1.0, a / (a + b)
    log_normalizer = math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    for _ in range(100):
        residual = compute_incomplete_beta(a, b, x) - probability
        if abs(residual) < 1e-9:
            break
        low, high = (low, x) if residual > 0 else (x, high)
        density = math.exp(log_normalizer + (a - 1) * math.log(x) + (b - 1) * math.log1p(-x))
        candidate = x - residual / density if density else low
        x = candidate if low < candidate < high else (low + high) / 2
    return x


def compute_incomplete_beta(a: float, b: float, x: float) -> float:
    """Return the regularized incomplete beta function, evaluating its continued fraction by Lentz's method."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):  # the fraction converges quickly only on the other side
        return 1 - compute_incomplete_beta(b, a, 1 - x)
    prefactor = (
        math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x)) / a
    )
    c, d = 1.0, 1 / (1 - (a + b) * x / (a + 1))
    fraction = d
    for m in range(1, 1000):
        even = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        for term in (even, odd):
            c, d = 1 + term / c, 1 / (1 + term * d)
            fraction *= c * d
        if abs(c * d - 1) < 1e-13:
            break
    return prefactor * fraction
