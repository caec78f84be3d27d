"""The failure analysis as figures and as a static HTML report."""
