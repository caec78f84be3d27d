"""The dialog that maps the fields of an unrecognized file to input, output and labels."""
