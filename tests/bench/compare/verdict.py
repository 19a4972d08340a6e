"""From samples to medians, and from those to whether a target is met."""

import statistics

from .rows import FOR_SCALE, OURS


def summarise(samples):
    columns = {figure: [sample[figure] for sample in samples] for figure in samples[0]}
    return {figure: {"median": statistics.median(values), "least": min(values),
                     "most": max(values), "samples": values} for figure, values in columns.items()}


def judge(row, figures, failures):
    """Compares with the best peer, round by round. After a failure, no target is judged."""
    medians = {name: figure["value"]["median"] for name, figure in figures.items()
               if name not in FOR_SCALE}
    ours, verdict = medians.pop(OURS, None), {}
    if ours is None:
        return verdict
    if medians:
        best = (max if row.higher_is_better else min)(medians, key=medians.get)
        ratios = sorted(our / their for our, their in zip(figures[OURS]["value"]["samples"],
                                                          figures[best]["value"]["samples"]))
        quarter = len(ratios) // 4
        verdict = {"best_peer": best, "ratio": statistics.median(ratios),
                   "middle_half": [ratios[quarter], ratios[-1 - quarter]]}
    if row.most and not failures:
        verdict["met"] = ours <= row.most
    elif row.ratio and not failures and figures.keys() == row.turns.keys():
        verdict["met"] = (verdict["ratio"] >= row.ratio if row.higher_is_better
                          else verdict["ratio"] <= row.ratio)
    return verdict
