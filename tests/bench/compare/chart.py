"""One panel of bars for each load, as SVG. A bar is a median, and its whisker the range."""

from xml.sax.saxutils import escape

from . import report
from .rows import FOR_SCALE, OURS, UNFENCED

COLUMNS, PANEL_WIDTH, MARGIN = 2, 420, 20
LABEL_WIDTH, BAR_WIDTH, BAR_STEP, HEAD_HEIGHT, GAP = 92, 245, 21, 42, 20
STYLE = """<style>
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.title, .ours { font-weight: 600 } .note { font-size: 12px; fill: #59636e }
.label { text-anchor: end } line { stroke: #1f2328 }
rect { fill: #a5aeb8 } rect.ours { fill: #2f81f7 } rect.limit { fill: #dde2e7 }
rect.page { fill: #fff }
</style>"""


def label(x, y, kind, words):
    return f'<text x="{x:.0f}" y="{y}" class="{kind}">{escape(words)}</text>'


def panel(row, result):
    values = {name: figures["value"] for name, figures in result["figures"].items()}
    scale = BAR_WIDTH / (max(value["most"] for value in values.values()) or 1)
    unit = "a second" if row.unit == "/s" else row.unit
    yield label(0, 14, "title", row.title.replace("`", ""))
    yield label(0, 31, "note", f"{unit}; {'more' if row.higher_is_better else 'less'} is better")
    for index, (name, value) in enumerate(values.items()):
        kind = "ours" if name == OURS else "limit" if name in FOR_SCALE else "peer"
        y = HEAD_HEIGHT + index * BAR_STEP
        least, median, most = (max(value[key], 0) * scale for key in ("least", "median", "most"))
        yield label(LABEL_WIDTH - 8, y + 12, f"label {kind}", name)
        yield f'<rect x="{LABEL_WIDTH}" y="{y}" width="{median:.1f}" height="16" class="{kind}"/>'
        yield (f'<line x1="{LABEL_WIDTH + least:.1f}" x2="{LABEL_WIDTH + most:.1f}" '
               f'y1="{y + 8}" y2="{y + 8}"/>')
        yield label(LABEL_WIDTH + most + 6, y + 12, kind, report.number(value["median"]))


def draw(run):
    shown = [(row, result) for row, result in report.measured(run, growth=False)
             if result["figures"] and row.peer != UNFENCED]
    parts, top = [], MARGIN
    for start in range(0, len(shown), COLUMNS):
        line = shown[start:start + COLUMNS]
        for column, (row, result) in enumerate(line):
            parts += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} {top})">',
                      *panel(row, result), "</g>"]
        top += HEAD_HEIGHT + BAR_STEP * max(len(result["figures"]) for _, result in line) + GAP
    width, height = 2 * MARGIN + COLUMNS * PANEL_WIDTH, top + MARGIN + 10
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        "<title>outgate beside its peers</title>", STYLE,
        f'<rect width="{width}" height="{height}" class="page"/>', *parts,
        label(MARGIN, top + 10, "note", "Bars are medians and lines are ranges. "
              "Pale bars are for scale: “kernel” is plain forwarding."), "</svg>\n"])
