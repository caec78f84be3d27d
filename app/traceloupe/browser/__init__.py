"""The only package that touches the browser: the DOM, storage, fetch, files and workers."""
