"""From samples to medians, and from those to whether a target is met."""

import math
import statistics

from .rows import BASE, FOR_SCALE, OURS

SATURATED = 90  # per cent of a core


def summarise(samples):
    columns = {figure: [sample[figure] for sample in samples] for figure in samples[0]}
    return {figure: {"median": statistics.median(values), "least": min(values),
                     "most": max(values), "samples": values} for figure, values in columns.items()}


def interval(values):
    """Holds the true median with 95% confidence, by the sign test; for under six, their range."""
    values, outside = sorted(values), 0
    while sum(math.comb(len(values), below) for below in range(outside + 2)) <= 2**len(values) / 40:
        outside += 1
    return [values[outside], values[-1 - outside]]


def is_load_bound(figures):
    """Whether the load had no time to spare while the contender had."""
    return ("load_busy" in figures
            and figures["busy"]["median"] < SATURATED <= figures["load_busy"]["median"])


def ratio_to(other, figures, name=OURS):
    ratios = [our / their for our, their in zip(figures[name]["value"]["samples"],
                                                figures[other]["value"]["samples"])]
    return {"ratio": statistics.median(ratios), "interval": interval(ratios)}


def compare(row, figures, medians):
    best = (max if row.higher_is_better else min)(medians, key=medians.get)
    return {"peer": best, **ratio_to(best, figures),
            "load_bound": row.pinned and any(is_load_bound(figures[name]) for name in (OURS, best))}


def judge(row, figures, failures):
    """Compares with the row's peer or the best, round by round, and judges if the run can."""
    medians = {name: figure["value"]["median"] for name, figure in figures.items()
               if name not in FOR_SCALE and (not row.peer or name in (OURS, row.peer))}
    ours = medians.pop(OURS, None)
    if ours is None:
        return {}
    verdict = compare(row, figures, medians) if medians else {}
    if BASE in figures:
        verdict["base"] = ratio_to(BASE, figures)
    if failures or verdict.get("load_bound"):
        return verdict
    if row.most:
        verdict["met"] = ours <= row.most
    elif row.added and BASE in figures and not row.peer:
        verdict["met"] = ours - figures[BASE]["value"]["median"] <= row.added
    elif row.added and medians:
        verdict["met"] = ours - min(medians.values()) <= row.added
    elif row.ratio and figures.keys() >= {*([row.peer] if row.peer else row.turns)}:
        low, high = verdict["interval"]
        verdict["close"] = low < row.ratio < high
        verdict["met"] = (verdict["ratio"] >= row.ratio if row.higher_is_better
                          else verdict["ratio"] <= row.ratio)
    return verdict
