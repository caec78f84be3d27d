"""Judges, one per failure category: drafting, validation against labels, and export."""
