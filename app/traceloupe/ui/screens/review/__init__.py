"""The Review screen: the queue, conversation and feedback panes."""
