"""Results as text for the terminal, and as Markdown for the docs."""

import re

from .rows import BASE, OURS, ROWS, UNFENCED
from .verdict import ratio_to

MARKERS = re.compile(r"(<!-- make bench: begin -->\n).*(<!-- make bench: end -->)", re.S)


def number(value):
    """Three significant digits."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{0 if abs(rounded) >= 100 else 1 if abs(rounded) >= 10 else 2}f}"


def amount(value, unit):
    return number(value) + (unit if unit.startswith("/") else f" {unit}")


def spread(figure):
    return f"{number(figure['least'])} to {number(figure['most'])}"


def interval(result):
    return "{:.2f} to {:.2f}".format(*result["interval"])


def target(row):
    if row.added:
        return f"at most {row.added} {row.unit} more"
    if row.most:
        return f"at most {row.most} {row.unit}"
    return f"at {'least' if row.higher_is_better else 'most'} {row.ratio}×" if row.ratio else ""


def outcome(result):
    if result.get("load_bound"):
        return "limited by the load"
    return ({True: "met", False: "missed", None: ""}[result.get("met")]
            + ", within the noise" * result.get("close", False))


def measured(run, growth):
    return [(row, run["rows"][row.name]) for row in ROWS
            if row.name in run["rows"] and bool(row.growth) == growth]


def detail_lines(row, result):
    for name, figures in result["figures"].items():
        medians = {key: figure["median"] for key, figure in figures.items()}
        yield [name, amount(medians["value"], row.unit), spread(figures["value"]),
               f"{number(medians['cpu'])} µs/{row.each}" if "cpu" in medians else "",
               *(f"{medians[key]:.0f}%" if key in medians else "" for key in ("busy", "load_busy"))]


def growth_lines(row, result):
    if result["failures"]:
        return
    (small_name, small), (large_name, large) = result["figures"].items()
    for key, cost in row.growth.items():
        low, high = small[key]["median"], large[key]["median"]
        met = high <= (cost.most or low * cost.growth) if cost.most or cost.growth else None
        yield [f"{small_name.split()[0]} and {large_name}", cost.title,
               *(f"{number(size[key]['median'])} ({spread(size[key])})" for size in (small, large)),
               f"{high / low:.2f}×" if low > 0 else "",
               "" if met is None else f"at most {cost.most or f'{cost.growth}×'}",
               outcome({"met": met})]


DETAIL = ["Contender", "Median", "Range", "CPU", "Busy", "Load busy"]
GROWTH = ["With", "Cost", "Few", "Many", "Growth", "Target", "Result"]


def text(row, result):
    lines = ([GROWTH, *growth_lines(row, result)] if row.growth
             else [DETAIL, *detail_lines(row, result)])
    widths = [max(map(len, column)) for column in zip(*lines)]
    head = f"{row.name}: {row.title} ({result['seconds']:.0f} s)"
    if "ratio" in result:
        head += f": {result['ratio']:.2f}× {result['peer']} ({interval(result)})"
    if base := result.get("base"):
        head += f"; {base['ratio']:.3f}× BASE ({interval(base)})"
    if outcome(result):
        head += f"; {target(row) or 'no target'}: {outcome(result).upper()}"
    return "\n".join([head, *("  " + "  ".join(map(str.ljust, line, widths)) for line in lines),
                      *(f"  {name} FAILED: {why}" for name, why in result["failures"].items()), ""])


def table(head, lines):
    return "".join(f"| {' | '.join(line)} |\n" for line in [head, ["---"] * len(head), *lines])


def summary_line(row, result):
    def median(name):
        return amount(result["figures"][name]["value"]["median"], row.unit)
    verdict = [f"{result['ratio']:.2f}×", interval(result), target(row), outcome(result)]
    if row.peer != UNFENCED:
        return [row.title, median(OURS), f"{result['peer']} {median(result['peer'])}", *verdict]
    rivals = [f"{name} {ratio_to(UNFENCED, result['figures'], name)['ratio']:.2f}×"
              for name in result["figures"] if name not in (OURS, UNFENCED, BASE)]
    return [row.title, median(UNFENCED), *verdict, ", ".join(rivals)]


def setting(machine):
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items()
                         if version)
    return table(["", "This run"], [
        ["Machine", f"{machine['cores']} cores of {machine['processor']}, "
                    f"{machine['memory_gib']} GiB"],
        ["System", f"{machine['system']}, Linux {machine['kernel']}, "
                   f"logs on {machine['log_file_system']}"],
        ["Programs", versions],
        ["Clients' veth", f"`{machine['link']}`"],
        ["Turns", f"{machine['rounds']} rounds of {machine['turn_seconds']} s, "
                  f"{'pinned' if machine['pinned'] else 'not pinned'}; "
                  f"load average {machine['load_average']:.1f} at the start"]])


def markdown(run):
    def summary(of_jobs):
        return [summary_line(row, result) for row, result in compared
                if "ratio" in result and (row.peer == UNFENCED) == of_jobs]

    compared, verdict = measured(run, growth=False), ["Interval", "Target", "Result"]
    return "\n".join([
        "### Whole jobs\n",
        table(["Job, from start to exit", "No sandbox", OURS, *verdict, "Beside it"],
              summary(of_jobs=True)),
        "### The gateway itself\n",
        "![outgate beside its peers, for each load in the table below](performance.svg)\n",
        table(["Load", OURS, "Peer", "Ratio", *verdict], summary(of_jobs=False)),
        "### Every contender\n",
        table(["Load", *DETAIL], [["" if index else row.title, *line] for row, result in compared
                                  for index, line in enumerate(detail_lines(row, result))]),
        "### Growth\n",
        table(GROWTH, [line for row, result in measured(run, growth=True)
                       for line in growth_lines(row, result)]),
        "### Machine\n", setting(run["machine"])])


def publish(figures, page):
    rewritten, count = MARKERS.subn(lambda found: f"{found[1]}\n{figures}\n{found[2]}",
                                    page.read_text())
    if not count:
        raise SystemExit(f"{page} has lost its `make bench` markers")
    page.write_text(rewritten)
