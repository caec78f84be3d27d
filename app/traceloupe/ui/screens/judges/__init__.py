"""The Judges screen: a tab for each category."""
