"""Charts and static HTML reports, shared by the page and the command."""
