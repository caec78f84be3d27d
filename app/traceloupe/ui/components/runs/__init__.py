"""Model runs for any screen: confirmation, progress and cancellation, or a copied prompt and a pasted answer."""
