"""Parse trace files into conversations, in layers: containers, envelopes and message dialects."""
