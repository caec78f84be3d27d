"""Production failure rates: the flagged fraction, corrected for the judge's measured error rates."""
