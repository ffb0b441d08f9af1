"""FORCE as textbooks write it, with a plain ``P``."""

import numpy as np


def force_by_hand(advance, targets, due, alpha, delays=(0,), powers=(1,)):
    """The final weights. ``advance(k, output)`` runs sample ``k``, and returns its features."""
    past, weights, P, output = [], None, None, np.zeros(targets.shape[1])
    for k, target in enumerate(targets):
        past.append(advance(k, output))
        delayed = [past[k - delay] if delay <= k else 0 * past[0] for delay in delays]
        stacked = np.array([[x**power for power in powers] for x in delayed])
        r = np.append(stacked, 1)
        if weights is None:
            weights = np.zeros((len(r), len(target)))
        if k in due:
            if P is None:
                squares = np.mean(stacked**2, axis=(0, 2), keepdims=True) + 0 * stacked
                P = np.diag(squares.flat[0] / np.append(squares, 1) / alpha)
            gain = P @ r / (1 + r @ P @ r)
            weights -= np.outer(gain, r @ weights - target)
            P -= np.outer(gain, P @ r)
        output = r @ weights
    return weights
