"""The Privacy screen: what is hidden, and a place to try it."""
