"""The provider, its key and prices; the reviewer; about this app."""
