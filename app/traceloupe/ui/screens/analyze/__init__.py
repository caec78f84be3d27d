"""The Analyze screen: codes, categories and failure statistics."""
