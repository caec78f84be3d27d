"""Extract JSON documents and table rows from archives, JSON streams and CSV."""
