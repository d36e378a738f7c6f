"""The stated limits. Each is checked before the allocation that it guards."""

from tokenwalk.errors import InputError

NODES = 20_000_000
EDGES = 200_000_000
ROWS = 100_000_000
FEATURES = 5_000_000
DENSE_CELLS = 500_000_000
THEORY_DIMENSION = 2_000
FORECAST_DIMENSION = 400
CONTROLLED_STATES = 1_000
ORDER_NODES = 5_000
TRIALS = 10_000_000
STEPS = 10**12
BATCH = 100_000
CASES = 10_000
RESULT_BYTES = 8 * 2**30


def require(amount: float, limit: int, what: str, remedy: str) -> None:
    if amount > limit:
        raise InputError(f"{what}: {amount:,.0f} is past the limit of {limit:,}. {remedy}")
