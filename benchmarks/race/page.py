"""Writes a race's results into docs/performance.md, between its markers, and draws their chart."""

import argparse
import json
import re
import statistics
from pathlib import Path

from benchmarks.race.chart import chart
from benchmarks.race.contest import best_peer, leads
from benchmarks.race.engines import ENGINES, OURS, PEERS
from benchmarks.race.workloads import GROUPS

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"


def write(results, page):
    text = page.read_text(encoding="utf-8")
    for name, content in sections(results).items():
        start, end = f"<!-- {name} -->", f"<!-- end of {name} -->"
        if not (found := re.search(f"{start}.*{end}", text, re.DOTALL)):
            raise ValueError(f"{page} lacks the markers {start} and {end}")
        text = text.replace(found[0], f"{start}\n{content}\n{end}")
    page.write_text(text, encoding="utf-8")
    if results.get("uncapped") is None:
        page.with_suffix(".svg").write_text(chart(_group(results, "fused")), encoding="utf-8")


def sections(results):
    """A race that was held to AVX2 has one section of its own."""
    if results.get("uncapped") is not None:
        left_out = " and ".join(PEERS[engine].title for engine in results["uncapped"])
        note = f" {left_out} cannot be held to AVX2, so nothing is claimed over them here." * bool(left_out)
        return {"avx2": "\n\n".join([_machine(results) + note, summary(results), _losses(results["workloads"])])}
    return {
        "machine": _machine(results),
        "summary": summary(results),
        **{group: _times(_group(results, group), results["versions"]) for group in GROUPS},
        "losses": _losses(results["workloads"]),
        "first calls": _first_calls(_group(results, "fused")),
        "scaling": scaling(results),
    }


def summary(results):
    rows = []
    for group in GROUPS:
        by_workload = {name: leads(row) for name, row in _group(results, group).items()}
        for engine, ours in OURS.items():
            if found := {name: lead[engine] for name, lead in by_workload.items() if engine in lead}:
                least, mean = min(found, key=found.get), statistics.geometric_mean(found.values())
                ran = f"{len(found)} of {len(by_workload)}"
                rows.append([group, ours.title, ran, f"{mean:.2f}x", f"{found[least]:.2f}x ({least})"])
    return _table(["group", "engine", "ran", "lead over the best peer, geometric mean", "least"], rows)


def scaling(results):
    head = ["function", "more kernels for 200 new shapes", "for 200 new numbers", "memory over the result's"]
    rows = [
        [name, row["new_shapes"], row["new_numbers"], f"{row['memory']:.2f}x"]
        + [_number(seconds, 1e9) for seconds in row["seconds_an_element"]]
        for name, row in results["scaling"].items()
    ]
    return _table([*head, "ns an element, 128 MiB", "1,280 MiB"], rows)


def _machine(results):
    versions = {
        PEERS[engine].distribution: version for engine, version in results["versions"].items() if engine in PEERS
    }
    return f"Measured on: {results['machine']}.\nPeers: {', '.join(map(' '.join, versions.items()))}."


def _times(workloads, engines):
    rows = []
    for name, row in workloads.items():
        seconds, lead = row["seconds"], leads(row)
        cells = {engine: _number(seconds.get(engine), 1e6) for engine in engines}
        cells = [f"**{cell}**" if engine == best_peer(row) else cell for engine, cell in cells.items()]
        ratios = [*map(lead.get, OURS), _ratio(seconds.get("lanewise"), seconds.get("copy"))]
        rows.append([name, *(f"{ratio:.2f}x" if ratio else "-" for ratio in ratios), *cells])
    titles = [ENGINES[engine].title for engine in engines]
    return _table(["workload", "lead", "lead, fast", "time over a copy's", *titles], rows)


def _losses(workloads):
    rows = [
        [name, OURS[engine].title, PEERS[best_peer(row)].title, f"{lead:.2f}x"]
        for name, row in workloads.items()
        for engine, lead in leads(row).items()
        if lead < 1
    ]
    return _table(["workload", "engine", "faster peer", "our speed over its"], rows) if rows else "None in this run."


def _first_calls(workloads):
    rows, ratios = [], []
    for name, row in workloads.items():
        if warm := row["warm"]:
            ours, jax, inductor = map(row["first_call"].get, ("lanewise", "jax", "inductor"))
            ratios += [ours / jax] if jax else []
            rows.append([name, *(_number(x, 1e3) for x in (ours, jax, inductor, warm["seconds"])), warm["compiled"]])
    head = [
        "workload",
        "Lanewise, empty cache",
        "JAX",
        "torch.compile",
        "Lanewise, warm cache",
        "kernels compiled then",
    ]
    mean = f"\n\nOurs over JAX's, geometric mean: {statistics.geometric_mean(ratios):.2f}." if ratios else ""
    return _table(head, rows) + mean


def _group(results, group):
    return {name: row for name, row in results["workloads"].items() if row["group"] == group}


def _ratio(first, second):
    return first and second and first / second


def _number(value, scale):
    if value is None:
        return "-"
    return f"{value * scale:,.0f}" if value * scale >= 100 else f"{value * scale:.3g}"


def _table(head, rows):
    return "\n".join(f"| {' | '.join(map(str, cells))} |" for cells in (head, ["---"] * len(head), *rows))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.race.page", description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON that the race saved")
    write(json.loads(parser.parse_args().results.read_text(encoding="utf-8")), PAGE)
