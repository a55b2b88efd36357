"""The work of examples/canteen.py:Cleaner as a bare loop that writes Parquet: python_loop.py FILE."""

import sys
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

SCHEMA = pa.schema({"order_id": pa.int64(), "item": pa.string(), "amount": pa.int64()})


def main(source):
    counts, rows = Counter(), []
    Path("out").mkdir()
    with Path(source).open() as lines, pq.ParquetWriter("out/0.parquet", SCHEMA) as writer:
        for line in lines:
            fields = line.rstrip("\n").split(",")
            if fields[0] == "order_id":
                counts["HEADER"] += 1
            elif len(fields) != 3:
                counts["WRONG_FIELDS"] += 1
            elif not fields[2].isdecimal() or int(fields[2]) <= 0:
                counts["BAD_AMOUNT"] += 1
            else:
                counts["GOOD"] += 1
                rows.append({"order_id": int(fields[0]), "item": fields[1].strip().lower(), "amount": int(fields[2])})
                if len(rows) == 65_536:
                    writer.write_batch(pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(SCHEMA))))
                    rows.clear()
        writer.write_batch(pa.RecordBatch.from_struct_array(pa.array(rows, pa.struct(SCHEMA))))
    print(f'{{"clean": {counts.total()}, "rejected": 0}}')  # as dqmap counts them: the Mapper rejects nothing


main(sys.argv[1])
