"""Reusable views shared by several screens."""
