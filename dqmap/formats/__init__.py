"""Inputs cut into splits and read as blocks of records, and the writers of part files."""
