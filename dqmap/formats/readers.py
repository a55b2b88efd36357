"""Chooses the reader for a file."""

from dqmap.formats.columns import Request
from dqmap.formats.delimited import DelimitedSource
from dqmap.formats.files import InputFile
from dqmap.formats.source import Source


def open_source(file: InputFile, request: Request) -> Source:
    """Learns the layout of `file`, reading no more than that takes. Raises `UnreadableFile`."""
    return DelimitedSource(file, request)
