"""A Mapper with a Reducer.

dqmap map examples/wordcount.py:Words README.md --input-format text --reducer examples/wordcount.py:Sum -o build/words
"""

import dqmap


class Words(dqmap.Mapper):
    def map(self, offset, line, ctx):
        for word in line.lower().split():
            ctx.write(1, key=word)


class Sum(dqmap.Reducer):
    def combine(self, word, counts):
        return [sum(counts)]

    def reduce(self, word, counts, ctx):
        ctx.write({"word": word, "count": sum(counts)})
