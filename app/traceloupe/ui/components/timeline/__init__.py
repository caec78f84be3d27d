"""Renders a conversation as a chat."""
