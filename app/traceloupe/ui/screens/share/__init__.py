"""Making a share, and opening one."""
