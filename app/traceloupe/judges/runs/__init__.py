"""Judge runs: on one conversation (`executor`), on a project (`runner`) and on a stream (`stream`)."""
