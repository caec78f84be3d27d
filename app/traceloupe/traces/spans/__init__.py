"""Convert spans to a conversation: attribute conventions, the span tree, and the steps of each span."""
