"""The application layer: the only package in which a workflow is assembled."""
