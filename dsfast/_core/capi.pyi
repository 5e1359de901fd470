from .._utils.types import Floats, Values

capsule: object

def write_posteriors(
    csr: tuple[Values, ...], skill: Floats, prior: Floats | None, proba: Floats
) -> float: ...
def write_accuracy(
    csr: tuple[Values, ...], proba: Floats, projection: float, accuracy: Floats
) -> None: ...
def write_moments(csr: tuple[Values, ...], unbiased: bool, accuracy: Floats) -> float: ...
