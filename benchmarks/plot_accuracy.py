"""Draw docs/accuracy.png from the table of test accuracies in docs/results.md."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"
# The column, its legend and its colour. "default" is the cell that the table has in bold.
ARMS = [
    ("none", "No pruning", "#a6a6a6"),
    ("vote", "The paper's rule", "#e69f00"),
    ("default", "--clsp", "#0072b2"),
    ("truth", "True labels", "#222222"),
]


def read_table() -> list[dict[str, str]]:
    page = (DOCS / "results.md").read_text(encoding="utf-8")
    lines = page[page.index("| Repo | none |") :].partition("\n\n")[0].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return [
        dict(zip(header, row, strict=True), default=next(c for c in row if c.startswith("**")))
        for row in rows
    ]


def main() -> None:
    rows = read_table()
    figure = Figure(figsize=(8.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for number, (column, legend, colour) in enumerate(ARMS):
        cells = [row[column].strip("*†").split("±") for row in rows]
        axes.errorbar(
            [place + 0.17 * (number - 1.5) for place in range(len(rows))],
            [float(mean) for mean, _ in cells],
            yerr=[float(deviation) for _, deviation in cells],
            fmt="o",
            color=colour,
            label=legend,
        )
    for place in range(1, len(rows)):
        axes.axvline(place - 0.5, color="#dddddd", linewidth=0.8)
    axes.set_xticks(range(len(rows)), [row["Repo"].strip("†") for row in rows])
    axes.set_ylabel("Test accuracy (%)")
    axes.set_title("1,000 Fashion-MNIST images: mean ± standard deviation, three seeds", size=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.savefig(DOCS / "accuracy.png", dpi=120)


if __name__ == "__main__":
    main()
