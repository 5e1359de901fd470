"""The README's chart."""

import matplotlib.pyplot as plt


def draw(groups, caption, path):
    """`groups` maps each rival to the ratios against it."""
    figure, axes = plt.subplots(
        len(groups),
        figsize=(8.5, 5.6),
        layout="constrained",
        height_ratios=list(map(len, groups.values())),
    )
    for axis, (rival, ratios) in zip(axes, groups.items(), strict=True):
        bars = axis.barh(list(ratios), list(ratios.values()), height=0.7, color="#2a6f97")
        axis.bar_label(
            bars, [f"{x:.0f}x" if x >= 20 else f"{x:.1f}x" for x in ratios.values()], padding=4
        )
        axis.set_title(f"Times faster than {rival}", loc="left", fontsize=11, fontweight="bold")
        axis.set(xticks=[], xlim=(0, 1.12 * max(ratios.values())))
        axis.invert_yaxis()
        axis.tick_params(length=0)
        axis.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel(caption, fontsize=7.5, color="#555555")
    figure.savefig(path, dpi=110)
