"""The gamma functions, free of branches and library calls so that loops vectorise."""

from betaboost.compiling import scalar

SHIFT = 8.0  # From here on, Stirling's series is accurate to 1e-14.


@scalar
def gamma_parts(x: float) -> tuple[float, float, float, float, float]:
    """The gamma functions of x, less the logarithms that a caller can share among arguments.

    With z = x + 8 and P = x (x + 1) ... (x + 7), returns 1 / z, P, s, d and ψ'(x), where

        log Γ(x) = (z - 1/2) log z - z + log(2π) / 2 + s - log P,        ψ(x) = log z + d.
    """
    z = x + SHIFT
    v, dv = x * (x + 7.0), 2.0 * x + 7.0  # The eight factors pair up as v, v + 6, v + 10, v + 12.
    product = v * (720.0 + v * (252.0 + v * (28.0 + v)))
    slope = 720.0 + v * (504.0 + v * (84.0 + v * 4.0))
    bend = 504.0 + v * (168.0 + v * 12.0)
    shared = 1.0 / (z * product)
    r, inverse_product = shared * product, shared * z
    r2 = r * r
    tail = 1 / 1188 + r2 * (-691 / 360360)
    stirling = r * (1 / 12 + r2 * (-1 / 360 + r2 * (1 / 1260 + r2 * (-1 / 1680 + r2 * tail))))
    tail = -1 / 132 + r2 * (691 / 32760)
    series = -1 / 12 + r2 * (1 / 120 + r2 * (-1 / 252 + r2 * (1 / 240 + r2 * tail)))
    first = slope * dv * inverse_product
    second = (bend * dv * dv + 2.0 * slope) * inverse_product
    # Only Newton steps use ψ', so its series stops at a relative error of 1e-7.
    trigamma = r + r2 * (0.5 + r * (1 / 6 + r2 * (-1 / 30))) + (first * first - second)
    return r, product, stirling, r2 * series - 0.5 * r - first, trigamma
