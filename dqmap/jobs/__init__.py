"""Whole jobs: find the files, run the Mapper, judge the gates, publish."""
