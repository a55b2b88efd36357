"""What the past costs a nightly pipeline: many known files, and a year of runs."""

import sys

from cells.jobs import ten_line_file
from harness import RULES, SCALE, Cell, dqmap, generated

PIPELINE = """
steps:
  orders:
    clean: {input: landing/*.csv, rules: orders.yaml, output: clean, incremental: true, settle: 0}
    gates: [{metric: clean, min: 80%, of: history}]
"""
# Each time that it runs, one file is new. The shell adds the same to both sides of the comparison.
NEXT_NIGHT = """
(echo order_id,item,amount; seq -f "$(date +%s%N | cut -c6-)%g,chai,10" 10) > "$1/landing/$(date +%s%N).csv"
exec "$2" -m dqmap run "$1/nightly.yaml" --json
"""


def write_orders(path, number):
    path.write_text("order_id,item,amount\n" + "".join(f"{10 * number + row},chai,10\n" for row in range(10)))


def zone(path, nights, files_a_night):
    """A landing zone, its output and its work folder after so many nights."""
    import dqmap

    (path / "landing").mkdir(parents=True)
    (path / "orders.yaml").write_text((RULES / "orders.yaml").read_text())
    (path / "nightly.yaml").write_text(PIPELINE)
    for night in range(nights):
        for number in range(night * files_a_night, (night + 1) * files_a_night):
            write_orders(path / "landing" / f"orders-{number:05}.csv", number)
        if not dqmap.run(path / "nightly.yaml").passed:
            sys.exit("a night failed")


def quiet_night():
    known = generated("known_files", zone, 1, int(10_000 * SCALE))
    return {
        "check of ten lines": dqmap("check", ten_line_file(), "-r", RULES / "orders.yaml"),
        "nothing new": dqmap("run", known / "nightly.yaml"),
    }


def next_night(name, nights):
    return ["sh", "-c", NEXT_NIGHT, "sh", generated(name, zone, nights, 1), sys.executable]


CELLS = [
    Cell("night-quiet", quiet_night, "10,000 known files; the two read different input", ("nothing new",)),
    Cell(
        "night-after-a-year",
        lambda: {"second night": next_night("one_night", 1), "after a year": next_night("year", int(365 * SCALE))},
    ),
]
