"""The rule language: a YAML model, bound to its columns' types, compiled into a BatchMapper."""
