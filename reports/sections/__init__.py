"""One module for each part of a report: evidence in, blocks out."""
