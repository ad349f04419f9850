"""The suites that time augcfg beside its peers. Each returns Markdown."""

import statistics
from typing import NamedTuple

from benchmarks.albumentations_cases import CASES, INPUTS
from benchmarks.operator_cases import BESIDE_ALBUMENTATIONS, BESIDE_DALI, MEDIANS
from benchmarks.race import Library, Race, export
from benchmarks.report import ms, table

OURS = "augcfg", ""


class Workload(NamedTuple):
    inputs: str
    samples: int
    """In each round."""
    rounds: int
    outputs: tuple
    required: float


def tensor(extent):
    return (3, extent, extent), "float32"


WORKLOADS = {
    "classify": Workload("encoded", 48, 11, (tensor(224),), 1.5),
    "segment": Workload("with_masks", 24, 7, (tensor(512), ((512, 512), "uint8")), 5),
    "clip": Workload("nv12", 16, 15, (tensor(224),), 6),
    "tile": Workload("mosaic", 2, 3, (((256, 256, 3), "uint8"),), 20),
    "tiny": Workload("thumbnails", 1024, 15, (tensor(28),), 1),
    "tiny batch": Workload("thumbnails", 2048, 15, (tensor(28),), 10),
}


def rankings(case, entries):
    """The contenders that do the same work, called in the same way; and again with those that have a crop added."""
    rivals = [
        (library, variant)
        for library, variant in entries
        if library not in ("augcfg", "floor")
        and variant != "no antialiasing"
        and (case != "tiny batch" or library.startswith("Albumentations"))
    ]
    yield case, [entry for entry in rivals if "by hand" not in entry[1]], f"{WORKLOADS[case].required}×"
    if any("by hand" in variant for _, variant in rivals):
        yield f"{case}, peer cropped first", rivals, ""


def workloads(run):
    summary, details = [], []
    with Race(run.libraries(), run.inputs.folder) as race:
        for case in run.chosen(WORKLOADS):
            workload = WORKLOADS[case]
            run.inputs.publish(case, workload.inputs, workload.samples, *workload.outputs)
            times = race.time(case, workload.rounds)
            ours, floor = times[OURS], next(entry for entry in times if entry[0] == "floor")
            for title, rivals, target in rankings(case, times):
                fastest = min(rivals, key=times.get)
                peer, ratio = fastest[0], times[fastest] / ours
                least = f"{ms(times[floor])} ({floor[1]})"
                summary.append((title, ms(ours), peer, ms(times[fastest]), f"**{ratio:.1f}×**", target, least))
            for entry in sorted(times.keys() - {OURS, floor}, key=times.get):
                details.append((case, ", ".join(filter(None, entry)), ms(times[entry]), f"{times[entry] / ours:.1f}×"))
        versions = [f"{name} {version}" for name, version in race.versions().items() if name not in ("augcfg", "floor")]
    return "\n\n".join(
        [
            table(("workload", "augcfg, ms", "fastest peer", "its ms", "ratio", "target", "floor, ms"), summary),
            table(("workload", "contender", "ms", "over augcfg"), details),
            f"Versions: {', '.join(versions)}.",
        ]
    )


def _alone(run, peer, inputs_by_case, rounds=7):
    rows, ratios = [], []
    with Race(run.libraries("augcfg", peer), run.inputs.folder) as race:
        for case in run.chosen(inputs_by_case):
            run.inputs.publish(case, inputs_by_case[case], 8, (None, None))
            times = race.time(case, rounds)
            ratios.append(times[peer, ""] / times[OURS])
            rows.append((case, ms(times[OURS]), ms(times[peer, ""]), f"{ratios[-1]:.2f}×"))
    summary = f"Geometric mean {statistics.geometric_mean(ratios):.2f}×; lowest {min(ratios):.2f}×."
    return f"{summary}\n\n" + table(("operator", "augcfg, ms", f"{peer}, ms", "ratio"), rows)


def beside_dali(run):
    return _alone(run, "DALI", {name: case.inputs for name, case in BESIDE_DALI.items()})


def beside_albumentations(run):
    """The second table's transforms include Albumentations' slowest, so it has smaller photos and fewer rounds."""
    more = {name: INPUTS[needs] for name, (_, needs) in sorted(CASES.items())}
    heading = "On the photos at 640×480, with any boxes, mask or partners that they need, or on 64×128×128 volumes:"
    parts = []
    if run.chosen(BESIDE_ALBUMENTATIONS):
        parts.append(_alone(run, "Albumentations", dict.fromkeys(sorted(BESIDE_ALBUMENTATIONS), "some_photos")))
    if run.chosen(more):
        parts += heading, _alone(run, "Albumentations", more, rounds=5)
    return "\n\n".join(parts)


def medians(run):
    return _alone(run, "Albumentations", {name: f"as_{dtype}" for name, (_, dtype) in MEDIANS.items()})


def beside_commit(run, commit):
    """The workloads and DALI's operators, alternated with the augcfg of an earlier commit."""
    tree = export(commit, run.inputs.folder / "earlier")
    cases = WORKLOADS | {name: Workload(case.inputs, 8, 7, ((None, None),), 0) for name, case in BESIDE_DALI.items()}
    rows = []
    with Race([Library("augcfg", "ours"), Library(commit, "ours", tree=tree)], run.inputs.folder) as race:
        for case in run.chosen(cases):
            run.inputs.publish(case, cases[case].inputs, cases[case].samples, *cases[case].outputs)
            times = race.time(case, 3 * cases[case].rounds)
            now, then = times[OURS], times[commit, ""]
            rows.append((case, ms(now), ms(then), f"{now / then:.2f}"))
    return table(("case", "now, ms", f"{commit}, ms", "now over then"), rows)
