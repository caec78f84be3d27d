"""App state, actions, routes, jobs and DOM patches: what every screen is built on."""
