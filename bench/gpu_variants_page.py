"""The results of gpu_variants.py, and their Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpu_stage import RunFailed, table

DEFAULT = "default"
ALL_OFF = "all off"
PEER = "PyTorch"

# Variants differ by rounding, which training amplifies: the first loss must agree closely, while
# the last may be off by a share of how far the loss fell.
FIRST_LOSS_TOLERANCE = 0.02
FALL_TOLERANCE = 0.2


@dataclass(frozen=True)
class Timing:
    milliseconds: float
    mebibytes: int
    losses: tuple[float, float] | None  # the first and the last
    layers: dict[str, tuple[float, float]]  # launches and ms in a step

    @staticmethod
    def parse(output: str) -> "Timing":
        found = re.search(
            r"^([\d.e+]+) ms a step, (\d+) MiB(?:.*loss from (\S+) to (\S+))?", output, re.MULTILINE
        )
        if not found:
            raise RunFailed("it printed no time")
        layers = re.findall(r"^(.+)\t([\d.e+-]+)\t([\d.e+-]+)$", output, re.MULTILINE)
        return Timing(
            float(found[1]),
            int(found[2]),
            (float(found[3]), float(found[4])) if found[3] else None,
            {name: (float(launches), float(time)) for name, launches, time in layers},
        )


@dataclass
class Comparison:
    """The variants of one precision on one number of GPUs."""

    precision: str
    gpus: int
    timings: dict[str, Timing] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def loss_fault(self, variant: str) -> str | None:
        losses = self.timings[variant].losses
        if losses is None:
            return None
        if not losses[1] < losses[0]:
            return "the loss did not fall"
        reference = ALL_OFF if ALL_OFF in self.timings else DEFAULT
        wanted = self.timings[reference].losses if reference in self.timings else None
        if wanted is None:
            return None
        if abs(losses[0] - wanted[0]) > FIRST_LOSS_TOLERANCE * wanted[0]:
            return f"the first loss differs from that of {reference}"
        if abs(losses[1] - wanted[1]) > FALL_TOLERANCE * abs(wanted[0] - wanted[1]):
            return f"the last loss differs from that of {reference}"
        return None

    def faults(self) -> dict[str, str]:
        wrong = {name: fault for name in self.timings if (fault := self.loss_fault(name))}
        return self.failures | wrong

    def step_table(self, rate_heading: str, other: Timing | None) -> str:
        """Each variant's rate is given as a multiple of that of `other`."""
        default = self.timings.get(DEFAULT)
        faults = self.faults()
        rows = [
            [
                name,
                f"{timing.milliseconds:.2f}",
                f"{timing.milliseconds - default.milliseconds:+.2f}" if default else "",
                f"{other.milliseconds / timing.milliseconds:.2f}×" if other else "",
                str(timing.mebibytes),
                *([f"{loss:.4f}" for loss in timing.losses] if timing.losses else ["", ""]),
                f"FAILED: {faults[name]}" if name in faults else "",
            ]
            for name, timing in self.timings.items()
        ]
        rows += [[name, *[""] * 6, f"FAILED: {why}"] for name, why in self.failures.items()]
        losses = ["first loss", "last loss"]
        return table(["variant", "ms", "ms over default", rate_heading, "MiB", *losses, ""], rows)

    def layer_table(self) -> str:
        columns = {name: timing.layers for name, timing in self.timings.items() if timing.layers}
        default = columns.get(DEFAULT, {})

        def cell(variant: str, layer: str) -> str:
            if layer not in columns[variant]:
                return ""
            launches, time = columns[variant][layer]
            usual = default.get(layer, (0, 0))[1]
            text = f"{time:.3f} ({launches:g})"
            stands_out = default and abs(time - usual) > max(0.1 * usual, 0.01)
            return f"**{text}**" if stands_out else text

        def total(layers: dict[str, tuple[float, float]]) -> str:
            launches, time = map(sum, zip(*layers.values(), strict=True))
            return f"{time:.3f} ({launches:g})"

        # By name, so that a shape's passes and the shapes that replace it lie near each other.
        names = sorted({layer for layers in columns.values() for layer in layers})
        rows = [[f"`{layer}`", *(cell(name, layer) for name in columns)] for layer in names]
        return table(["launch", *columns], [*rows, ["total", *map(total, columns.values())]])


def sections(comparisons: list[Comparison], notes: list[str]) -> Iterator[str]:
    yield "# Variants of the headline step"
    yield (
        "Times are of a whole step, and MiB is the peak of tensors. PyTorch runs `torch.compile` "
        "with CUDA graphs, and its MiB is all that it reserves, since its count of tensors leaves "
        "the graphs out."
    )
    yield from notes
    alone = {each.precision: each for each in comparisons if each.gpus == 1}
    for each in comparisons:
        if not each.timings and not each.failures:
            continue
        if each.gpus == 1:
            yield f"## {each.precision}"
            yield each.step_table("rate against PyTorch", each.timings.get(PEER))
        else:
            yield f"## {each.precision} on {each.gpus} GPUs"
            one_gpu = alone[each.precision].timings.get(DEFAULT)
            yield each.step_table("rate of each GPU against one alone", one_gpu)
    for each in alone.values():
        if any(timing.layers for timing in each.timings.values()):
            yield f"## {each.precision} by layer"
            yield (
                "Milliseconds in a step, and launches in brackets. Each launch is timed alone, "
                "without graphs, so a short one includes its wait for the host. Bold differs from "
                "the default by over a tenth and 0.01 ms."
            )
            yield each.layer_table()
