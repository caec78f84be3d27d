"""Project persistence: conversations, tables, undo history and the storage protocols."""
