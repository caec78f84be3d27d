"""The monitor report as charts and as a file."""
