"""The LLM client, its provider adapters and the batch runner."""
