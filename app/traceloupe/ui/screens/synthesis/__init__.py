"""The Synthesize screen, and the coverage of a generated dataset."""
