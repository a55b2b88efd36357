"""Other tools' rule formats, to and from rules. None of those tools is imported."""
