"""Rerun the claims of Gao and Zhou's paper on simulated crowds, and draw them for docs/paper.md."""

import argparse
from pathlib import Path

from paper.figures import PANELS

from dsfast._utils.libraries import import_extra

STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.markersize": 4,
    "lines.linewidth": 1.2,
}


def main():
    names = [plot.__name__ for plot in PANELS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "docs/figures")
    arguments = parser.parse_args()
    import_extra("matplotlib", "plot").rcParams.update(STYLE)
    from matplotlib.figure import Figure

    arguments.output.mkdir(parents=True, exist_ok=True)
    for plot, n_panels in PANELS.items():
        if plot.__name__ in arguments.only:
            figure = Figure((4.2 * n_panels, 3.2), layout="constrained")
            plot(*figure.subplots(1, n_panels, squeeze=False)[0])
            path = arguments.output / f"paper_{plot.__name__}.png"
            figure.savefig(path, dpi=100)
            print(path)


if __name__ == "__main__":
    main()
