"""The benchmark's tables of network blocks."""

from __future__ import annotations

from collections.abc import Iterable

from benchmarks.blocks import Block, listed
from benchmarks.suites import Run, Table, ratios
from benchmarks.timing import Column, apart, best

OURS = "blocks_on_tensorflow"
PEERS = {
    "xla": ("Stock, XLA", OURS, "time_stock"),
    "pytorch": ("PyTorch", "blocks_on_pytorch", "time_eager"),
    "compile": ("`torch.compile`", "blocks_on_pytorch", "time_compiled"),
}


def _peers(run: Run, cases: list[Block]) -> dict[str, Column]:
    return {title: (module, timer, cases) for key, (title, module, timer) in PEERS.items() if key in run.peers}


def _beside_peers(run: Run, cases: list[Block], ours: dict[str, list[Block]]) -> Table:
    columns: dict[str, Column] = {title: (OURS, "time_ours", given) for title, given in ours.items()}
    columns |= _peers(run, cases)
    table = [[f"Block ({run.unit})", *columns, "Speed-up on the best"]]
    for block, *times in zip(cases, *run.columns(list(columns.values())), strict=True):
        gain = ratios(best(times[len(ours) :]), best(times[: len(ours)]))
        table.append([block.name, *(run.cell(*each) for each in times), gain])
    return table


def blocks(run: Run) -> Table:
    """The blocks of today's networks, beside stock TensorFlow, PyTorch and torchvision."""
    cases = run.chosen(listed(run.device))
    return _beside_peers(run, cases, {"tf_warp_ops": cases, "Under XLA": [b.varied(xla=True) for b in cases]})


def block_variants(run: Run) -> Table:
    """Each block under XLA in bfloat16, beside stock ops, and in deterministic mode; and the memory that it holds."""
    cases = [b.varied(xla=True) for b in run.chosen(listed(run.device)) if b.op != "rotate_uint8"]
    halves = [b.varied(dtype="bfloat16") for b in cases]
    columns: dict[str, Column] = {"bfloat16": (OURS, "time_ours", halves)}
    if "xla" in run.peers:
        columns["Stock, bfloat16"] = (OURS, "time_stock", halves)
    columns["Deterministic"] = (OURS, "time_ours", [b.varied(deterministic=True) for b in cases])
    rows = zip(cases, *run.columns(list(columns.values())), strict=True)
    table = [[f"Block ({run.unit})", *columns], *([b.name, *(run.cell(*t) for t in times)] for b, *times in rows)]
    if run.device == "gpu":
        table[0] += ["Tensors (MB)", "Most held besides (MB)"]
        for row, sizes in zip(table[1:], apart(OURS, "peak_bytes", cases), strict=True):
            row += [f"{size / 1e6:.0f}" for size in sizes]
    return table


def _odd_blocks() -> Iterable[Block]:
    for channels in (7, 20, 33):
        levels = ((61, 83), (31, 42), (16, 21))
        yield Block(
            f"attention, 5 heads of {channels}",
            "attention",
            batch=8,
            levels=levels,
            heads=5,
            channels=channels,
            points=3,
        )
    for channels in (19, 100):
        yield Block(f"deform_conv, {channels} channels", "deform_conv", (8, 93, 127, channels))
        yield Block(
            f"roi_align, {channels} channels", "roi_align", (8, 101, 167, channels), boxes=300, size=(5, 9), samples=3
        )
    for channels, groups in ((8, 1), (30, 5)):
        yield Block(
            f"sweep, {channels} channels in {groups}", "sweep", (8, 93, 127, channels), planes=13, groups=groups
        )
    yield Block("lookup, 96 channels", "lookup", (8, 47, 61, 96), iterations=12)
    yield Block("lookup, noise of 16 pixels", "lookup", (8, 46, 96, 256), iterations=12, roughness=32)
    yield Block("lookup, moving by 1.5 pixels", "lookup", (8, 46, 96, 256), iterations=12, stored=True, drift=1.5)
    yield Block("correlation_3d, 10 channels, radius 2", "correlation_3d", (1, 41, 53, 67, 10), radius=2)


def odd_blocks(run: Run) -> Table:
    """Blocks of odd sizes and channel counts, beside the same peers."""
    cases = run.chosen(b if run.device == "gpu" else b.eighth() for b in _odd_blocks())
    return _beside_peers(run, cases, {"tf_warp_ops, XLA": [b.varied(xla=True) for b in cases]})


SUITES = {suite.__name__: suite for suite in (blocks, block_variants, odd_blocks)}
