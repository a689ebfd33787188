"""Turn the kernel benchmarks' JSON into a table and a plot."""

from dataclasses import dataclass, field

from .peers import OURS


@dataclass
class Row:
    """One case, with each contender's seconds a call at its best setting."""

    operation: str
    label: str
    seconds: dict = field(default_factory=dict)
    peak_bytes: dict = field(default_factory=dict)

    @property
    def ratio(self):
        peers = [seconds for name, seconds in self.seconds.items() if name != OURS]
        return min(peers) / self.seconds[OURS] if peers and OURS in self.seconds else None


def _rows(results):
    rows = {}
    for benchmark in sorted(results["benchmarks"], key=lambda entry: -entry["stats"]["min"]):
        info = benchmark["extra_info"]
        batch = f"{info['batch']} x " if info["batch"] > 1 else ""
        label = f"{info['kind']}, {batch}{info['size']:,} → {info['count']:,}"
        key = info["operation"], info["kind"] != "mesh", info["kind"], info["size"], info["batch"]
        row = rows.setdefault(key, Row(info["operation"], label))
        row.seconds[info["name"]] = benchmark["stats"]["min"] / info["calls"]
        row.peak_bytes[info["name"]] = info.get("peak_bytes")
    return [rows[key] for key in sorted(rows)]


def _hardware(results):
    machine = results["machine_info"]
    device = machine["gpu"] or f"{machine['cpu']} ({machine['vectors']}), one thread"
    return f"{device}; clouds from {machine['clouds']}"


def _cell(row, name):
    if name not in row.seconds:
        return "not run"
    milliseconds, peak = row.seconds[name] * 1000, row.peak_bytes[name]
    time = f"{milliseconds:,.0f}" if milliseconds >= 100 else f"{milliseconds:#.3g}"
    return f"{time} ({peak / 2**20:,.1f} MiB)" if peak else time


def table(results):
    """Markdown, with one table an operation."""
    rows, lines = _rows(results), [_hardware(results)]
    for operation in dict.fromkeys(row.operation for row in rows):
        chosen = [row for row in rows if row.operation == operation]
        names = [OURS, *sorted({name for row in chosen for name in row.seconds} - {OURS})]
        cells = [[f"{operation}, ms", *names, "Ratio"]]
        for row in chosen:
            ratio = f"{row.ratio:.1f}x" if row.ratio else ""
            cells.append([row.label, *(_cell(row, name) for name in names), ratio])
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        lines += ["", *(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in cells)]
    return "\n".join(lines)


def plot(results, file):
    """Save a bar for each case's lead over its fastest peer."""
    from matplotlib.figure import Figure

    rows = [row for row in _rows(results) if row.ratio]
    figure = Figure(figsize=(9, 1.5 + 0.27 * len(rows)), layout="constrained")
    axes = figure.subplots()
    labels = [f"{row.operation}: {row.label}" for row in rows]
    bars = axes.barh(labels, [row.ratio for row in rows], color="lightsteelblue")
    axes.bar_label(bars, fmt="%.1fx", padding=3)
    axes.set(xlabel="Times faster than the fastest peer")
    axes.margins(x=0.15, y=0.01)
    axes.invert_yaxis()
    figure.suptitle(_hardware(results))
    figure.savefig(file, dpi=90)
