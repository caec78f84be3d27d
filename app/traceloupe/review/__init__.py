"""Labels, the queue and sampling."""
