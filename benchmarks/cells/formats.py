"""One table of sales in each format and dialect, so that each can be compared with plain CSV as well as DuckDB."""

import zipfile
from functools import partial

import workloads
from harness import HERE, SCALE, Cell, dqmap, generated, peer

ROWS = int(3_600_000 * SCALE)
RULES = HERE / "jobs" / "sales.yaml"
WIDTHS = {"txn_id": 9, "day": 11, "customer": 14, "email": 23, "sku": 10, "qty": 3, "price": 7, "note": 14}
NOTES = ["leave at door", "ring the bell", "gift wrap it", "call us first"]
PIPED = "DuckDB has no built-in reader for this, so Python's standard library unpacks it into a pipe."
SHEET = "DuckDB's Excel reader is an extension to download, so python-calamine loads the sheet for it."


def blocks(rows, notes=NOTES, size=workloads.BLOCK):
    """The table, as text columns. One row in a thousand has a quantity of 0."""
    names = [f"{a} {b}" for a in ("Asha", "Ravi", "Omar", "Mia", "Kenji") for b in ("Rao", "Chen", "Silva", "Okafor")]
    days = [f"2026-{month:02}-{day:02}" for month in range(1, 13) for day in range(1, 29)]
    for start in range(0, rows, size):
        g = workloads.Columns(start, min(size, rows - start))
        columns = [
            g.serial(10**7),
            g.pick(days),
            g.pick(names),
            g.join("", "user", g.digits(0, 10**6), "@example.com"),
            g.join("", "SKU-", g.digits(10**4, 10**5)),
            g.pc.if_else(g.chance(0.001), "0", g.digits(1, 20)),
            g.join(".", g.digits(1, 1000), g.digits(10, 100)),
            g.pick(notes),
        ]
        yield g, columns


def write_lines(out, g, lines, end="\n"):
    out.write((end.join(lines.to_pylist()) + end).encode())


def delimited(path, notes=NOTES, quote="", end="\n"):
    with path.open("wb") as out:
        out.write((",".join(quote + name + quote for name in WIDTHS) + end).encode())
        for g, columns in blocks(ROWS, notes):
            write_lines(out, g, g.join("", quote, g.join(f"{quote},{quote}", *columns), quote), end)


def fixed_width(path):
    with path.open("wb") as out:
        for g, columns in blocks(ROWS):
            write_lines(out, g, g.join("", *map(g.pc.ascii_rpad, columns, WIDTHS.values())))


def fixed_width_rules(path):
    path.write_text(f"input: {{header: false, widths: {WIDTHS}}}\n{RULES.read_text()}")


def typed(g, columns):
    types = {"txn_id": "int64", "day": "date32", "qty": "int64", "price": g.pa.decimal128(18, 2)}
    return g.pa.table({name: c.cast(types.get(name, "string")) for name, c in zip(WIDTHS, columns, strict=True)})


def parquet(path):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.concat_tables(typed(*block) for block in blocks(ROWS)), path)


def sheet(path):
    import xlsxwriter

    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        cells = workbook.add_worksheet()
        cells.write_row(0, 0, WIDTHS)
        for number, row in enumerate(typed(*next(blocks(int(200_000 * SCALE)))).to_pylist(), 1):
            cells.write_row(number, 0, row.values())


def packed(path, source):
    import pyarrow as pa

    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(source, source.name)
    else:
        with pa.input_stream(source) as content, pa.output_stream(path) as out:
            out.upload(content)


def wide(path):
    """The table, and undeclared columns of numbers up to 1,000."""
    extras = [f"m{place}" for place in range(1000 - len(WIDTHS))]
    with path.open("wb") as out:
        out.write((",".join([*WIDTHS, *extras]) + "\n").encode())
        for g, columns in blocks(int(80_000 * SCALE), size=10_000):
            write_lines(out, g, g.join(",", *columns, *(g.digits(0, 1000) for _ in extras)))


def small_files(folder):
    folder.mkdir()
    for number, (g, columns) in enumerate(blocks(int(5000 * SCALE) * 100, size=100)):
        with (folder / f"{number:05}.csv").open("wb") as out:
            out.write((",".join(WIDTHS) + "\n").encode())
            write_lines(out, g, g.join(",", *columns))


def plain():
    return generated("sales.csv", delimited)


def clean(source, format="parquet", rules=RULES):
    return {
        "dqmap": dqmap("clean", source, "-r", rules, "-o", "out", "--format", format),
        "DuckDB": peer("duckdb_formats.py", source, format, *(WIDTHS.values() if source.suffix == ".txt" else ())),
    }


def made(name, *recipe):
    return lambda: clean(generated(name, *recipe))


def compressed(suffix):
    return clean(generated(f"sales.csv.{suffix}", packed, plain()))


def fixed():
    return clean(generated("sales.txt", fixed_width), rules=generated("sales_fixed.yaml", fixed_width_rules))


CELLS = [
    Cell("format-plain", lambda: clean(plain())),
    Cell("format-csv-out", lambda: clean(plain(), "csv")),
    Cell("format-quoted", made("sales_quoted.csv", partial(delimited, quote='"'))),
    Cell("format-crlf", made("sales_crlf.csv", partial(delimited, end="\r\n"))),
    Cell("format-line-breaks", made("sales_breaks.csv", delimited, [f'"{n.replace(" ", chr(10), 1)}"' for n in NOTES])),
    Cell("format-inch-marks", made("sales_inches.csv", delimited, [f'the {n}" size' for n in (7, 10, 12, 14)])),
    Cell("format-1000-columns", made("sales_wide.csv", wide)),
    Cell("format-5000-files", made("sales_files", small_files)),
    Cell("format-gzip", partial(compressed, "gz")),
    Cell("format-zstd", partial(compressed, "zst")),
    Cell("format-bzip2", partial(compressed, "bz2"), PIPED),
    Cell("format-zip", partial(compressed, "zip"), PIPED),
    Cell("format-parquet", made("sales.parquet", parquet)),
    Cell("format-fixed-width", fixed),
    Cell("format-sheet", made("sales.xlsx", sheet), SHEET),
]
