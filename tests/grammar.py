"""The record grammar, stated plainly and slowly, for the reader to be compared with."""

import re
from dataclasses import dataclass

LINE_END = re.compile(rb"\r\n|\r|\n")


@dataclass(frozen=True)
class Grammar:
    width: int
    delimiter: bytes = b","
    escape: bytes = b""
    comment: bytes = b""
    skip_spaces: bool = False
    limit: int = 1 << 30

    def read(self, data, start):
        """Each record from `start` on, as (counter, line, offset, its values or its raw bytes)."""
        while start < len(data):
            line_end, after_line = self.line(data, start)
            text = data[start:line_end]
            if self.comment and text.startswith(self.comment):
                counter, fields, end, after = "COMMENT", [], line_end, after_line
            elif re.fullmatch(rb"(?:[ \t]|%s)*" % re.escape(self.delimiter), text):
                counter, fields, end, after = "BLANK", [], line_end, after_line
            elif not (record := self.fields(data, start)) or record[1] - start > self.limit:
                counter, fields, end, after = "BAD_QUOTES", [], line_end, after_line
            else:
                fields, end = record
                counter, after = self.judge(fields, data[start:end]), self.line(data, end)[1]
            if counter == "GOOD":
                yield counter, line_number(data, start), start, [value.decode() for value, _ in fields]
            elif counter == "BAD_ENCODING":
                yield counter, line_number(data, start), start, data[start:end]
            else:
                while start < after:
                    line_end, after_line = self.line(data, start)
                    yield counter, line_number(data, start), start, data[start:line_end]
                    start = after_line
            start = after

    def judge(self, fields, raw):
        odd = [quotes for _, quotes in fields if quotes and quotes["count"] % 2]
        if any(quotes["closes"] for quotes in odd[1:]):
            return "BAD_QUOTES"
        if len(fields) != self.width:
            return "WRONG_FIELDS"
        return "GOOD" if raw.decode(errors="ignore").encode() == raw else "BAD_ENCODING"

    def line(self, data, at):
        """Where the line ends, and where the next starts."""
        while at < len(data):
            if found := LINE_END.match(data, at):
                return found.span()
            at += 2 if data[at : at + 1] == self.escape else 1
        return len(data), len(data)

    def fields(self, data, at):
        """The fields of the record at `at` and where it ends, or None if a quoted field does not close."""
        fields = []
        while True:
            while self.skip_spaces and data[at : at + 1] == b" ":
                at += 1
            value, quotes = b"", None
            if data[at : at + 1] == b'"':
                at += 1
                while data[at : at + 1] != b'"' or data[at : at + 2] == b'""':
                    if at >= len(data):
                        return None
                    piece, at = (b'"', at + 2) if data[at : at + 2] == b'""' else self.character(data, at)
                    value += piece
                at += 1
                if not self.ends_field(data, at):
                    return None
            else:
                quotes = {"count": 0, "closes": False}
                while not self.ends_field(data, at):
                    is_quote = data[at : at + 1] == b'"'
                    quotes = {"count": quotes["count"] + is_quote, "closes": is_quote and not value[-1:].isdigit()}
                    piece, at = self.character(data, at)
                    value += piece
            fields.append((value, quotes))
            if not data.startswith(self.delimiter, at):
                return fields, at
            at += len(self.delimiter)

    def ends_field(self, data, at):
        return at >= len(data) or data[at] in b"\r\n" or data.startswith(self.delimiter, at)

    def character(self, data, at):
        if data[at : at + 1] != self.escape:
            return data[at : at + 1], at + 1
        following = data[at + 1 : at + 2]
        is_special = following in (self.escape, b'"', self.delimiter[:1], b"\r", b"\n")
        return following if is_special else self.escape + following, min(at + 2, len(data))


def line_number(data, offset):
    return 1 + len(LINE_END.findall(data[:offset]))
