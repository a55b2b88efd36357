"""What the HTML report adds to a run with a million rejects."""

import workloads
from harness import RULES, SCALE, Cell, dqmap, generated


def spoiled(path, rows):
    """Orders of which a quarter are bad, at random."""

    def block(g):
        faults = [fault for fault in workloads.FAULTS if not fault.startswith(("Vada", "order_id"))]
        return g.join(",", g.serial(1001), g.pc.if_else(g.chance(0.25), g.pick(faults), g.pick(workloads.MENU)))

    workloads.write(path, workloads.HEADER, rows, block)


def programs():
    check = ["check", generated("spoiled.csv", spoiled, int(4_000_000 * SCALE)), "-r", RULES / "orders.yaml"]
    return {"dqmap": dqmap(*check), "dqmap --report": dqmap(*check, "--report", "out/report.html")}


CELLS = [Cell("report-million-rejects", programs)]
