"""Judge workflows: editing a project's judges (`versions`), running them (`runs`), and exported judges (`streams`)."""
