"""The order of an autoregression

A series follows x[t] = a1 x[t-1] + a2 x[t-2] + a3 x[t-3] + noise. Each order is a regression on the same
responses, so AIC, BIC and the evidence can all choose among them. The evidence of one order is derived
below. Run this file to see how often each way finds the true order among 0 to 20, on simulated series.
"""

import argparse
from collections import Counter

import numpy as np
from scipy.signal import lfilter

import symbayes as sb

ROOTS = [0.9, 0.5 * np.exp(0.85j * np.pi), 0.5 * np.exp(-0.85j * np.pi)]
NOISE_VARIANCE = 10
WARM_UP = 300
PRIOR = {"shape": 1, "scale": 1}


def simulate(length, generator):
    noise = generator.normal(0, np.sqrt(NOISE_VARIANCE), WARM_UP + length)
    return lfilter([1], np.poly(ROOTS).real, noise)[WARM_UP:]


def chosen_orders(series, max_order):
    """The order that each way picks. The second prior is scaled to the lags, so it is far less vague."""
    lags = np.column_stack([series[max_order - k : -k] for k in range(1, max_order + 1)])
    vague, scaled = {}, {}
    for order in range(max_order + 1):
        inverse = np.linalg.inv(lags[:, :order].T @ lags[:, :order])
        vague[order] = sb.autoregression(series, order, max_order, unscaled_covariance=10, **PRIOR)
        scaled[order] = sb.autoregression(
            series, order, max_order, unscaled_covariance=5 * (inverse + inverse.T), **PRIOR
        )
    return {
        "AIC": sb.compare(vague, by="aic").best,
        "BIC": sb.compare(vague, by="bic").best,
        "evidence, V = 10 I": sb.compare(vague).best,
        "evidence, V = 10 inv(X'X)": sb.compare(scaled).best,
    }


def share_correct(responses, series, max_order=20, rng=0, progress=iter):
    """For each way, the share of the simulated series on which it picks the true order."""
    generator, wins = np.random.default_rng(rng), Counter()
    for _ in progress(range(series)):
        orders = chosen_orders(simulate(max_order + responses, generator), max_order)
        wins.update({way: int(order == len(ROOTS)) for way, order in orders.items()})
    return {way: count / series for way, count in wins.items()}


def main():
    from tqdm import tqdm

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=int, default=1_000, help="how many to simulate for each length")
    parser.add_argument("--responses", type=int, nargs="+", default=[35, 50, 75, 100, 200, 300])
    options = parser.parse_args()
    columns = {
        length: share_correct(
            length,
            options.series,
            rng=length,
            progress=lambda steps, length=length: tqdm(steps, f"T = {length}"),
        )
        for length in options.responses
    }
    print("% with the true order".ljust(28) + "".join(f"{f'T = {length}':>9}" for length in columns))
    for way in columns[options.responses[0]]:
        print(way.ljust(28) + "".join(f"{100 * shares[way]:9.1f}" for shares in columns.values()))


example = simulate(103, np.random.default_rng(0))
derivation = sb.explain(sb.autoregression(example, 3, unscaled_covariance=10, **PRIOR).log_evidence)

if __name__ == "__main__":
    main()
