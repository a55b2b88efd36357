"""A module for each command, holding a function named `command`. Arrow is imported only once one runs."""
