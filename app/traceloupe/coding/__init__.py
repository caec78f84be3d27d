"""Open codes, failure categories and the statistics derived from them."""
