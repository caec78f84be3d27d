"""Account for all text: find the text in the source records that no step or metadata field holds."""
