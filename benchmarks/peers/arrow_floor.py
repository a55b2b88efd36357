"""No rules at all: pyarrow parses the file as text and writes Parquet. arrow_floor.py FILE."""

import sys
from pathlib import Path

import pyarrow.csv as csv
import pyarrow.parquet as pq

with Path(sys.argv[1]).open() as lines:
    header = lines.readline().strip()
delimiter = ";" if ";" in header else ","
reader = csv.open_csv(
    sys.argv[1],
    csv.ReadOptions(block_size=4 << 20),
    csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, invalid_row_handler=lambda row: "skip"),
    csv.ConvertOptions(column_types=dict.fromkeys(header.split(delimiter), "string")),
)
Path("out").mkdir()
with pq.ParquetWriter("out/0.parquet", reader.schema) as writer:
    for batch in reader:
        writer.write_batch(batch)
print("{}")
