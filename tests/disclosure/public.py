"""A study's public tables, read by name."""

from generator.core.tables import TABLES
from generator.disclosure import suppressor_of


class PublicTables:
    """`public(name)` gives a table as a public edition has it, and `context[name]` gives the exact one."""

    def __init__(self, context):
        self.context, self.suppressor = context, suppressor_of(context)
        self.may_judge = self.suppressor.may_judge

    def public(self, name):
        return self.suppressor.public(TABLES[name])
