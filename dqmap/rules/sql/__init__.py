"""SQL over one row, run by DuckDB. Only rules that hold SQL import this."""
