"""Great Expectations 1.x: suites in and out, and validation results."""
