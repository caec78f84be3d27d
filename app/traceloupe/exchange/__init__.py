"""Export and import of project data: feedback files, CSV, backups and shares."""
