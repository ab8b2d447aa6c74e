"""Golden results: what a release computes from the bundle and the tables in a `format-N` directory.

Run this file with the release that wrote the bundle to create the directory's `golden/`:

    python tests/stored/golden.py tests/stored/format-N

It uses only the documented interface, and records no message text.
"""

import sys
from pathlib import Path

import pandas as pd

import procshift

# Lengths of the windows given to `diagnose`: shorter than, equal to and longer than the model's.
WINDOW_LENGTHS = (5, 20, 60)
DIAGNOSIS_STRIDE = 80
DECOMPOSITION_STRIDE = 10


def compute_results(directory):
    """Return each result as CSV text, by its file name in `golden/`."""
    monitor = procshift.load(directory / "reactor.procshift")
    results = {}
    for path in sorted(directory.glob("*.csv")):
        table = procshift.read_table(path)
        scores, events = monitor.backtest(table)
        frames = {
            "scores": scores.reset_index(),
            "events": pd.DataFrame([flatten_event(event) for event in events]),
            "diagnoses": compute_diagnoses(monitor, table),
            "channels": pd.concat(monitor.decompose(table), axis=1)[::DECOMPOSITION_STRIDE].reset_index(),
        }
        results |= {f"{path.stem}-{name}.csv": frame.to_csv(index=False) for name, frame in frames.items()}
    return results


def compute_diagnoses(monitor, table):
    return pd.DataFrame(
        {
            "end_row": end,
            "row_count": length,
            **flatten_diagnosis(monitor.diagnose(table[end - length : end])),
        }
        for end in range(DIAGNOSIS_STRIDE, len(table) + 1, DIAGNOSIS_STRIDE)
        for length in WINDOW_LENGTHS
    )


def flatten_event(event):
    fields = {name: getattr(event, name) for name in ("onset", "raised", "end", "kind", "peak")}
    return fields | flatten_suspects(event.suspects)


def flatten_diagnosis(diagnosis):
    fields = {name: getattr(diagnosis, name) for name in ("state", "since", "factor", "mode")}
    fields |= {name: " ".join(getattr(diagnosis, name)) for name in ("missing", "frozen", "moved_constants")}
    for kind in ("covariate", "concept"):
        if shift := getattr(diagnosis, kind):
            fields |= {f"{kind}.score": shift.score, f"{kind}.distance": shift.distance}
            fields |= shift.profile.add_prefix(f"{kind}.profile.").to_dict()
    if diagnosis.position:
        fields |= {"x": diagnosis.position.x, "y": diagnosis.position.y}
    return fields | flatten_suspects(diagnosis.suspects)


def flatten_suspects(suspects):
    return {
        f"suspect{rank}.{name}": getattr(suspect, name)
        for rank, suspect in enumerate(suspects, 1)
        for name in ("tag", "share", "observed", "expected")
    }


def write_results(directory):
    (directory / "golden").mkdir()
    for name, text in compute_results(directory).items():
        (directory / "golden" / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_results(Path(sys.argv[1]))
