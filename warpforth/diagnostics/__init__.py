"""Source text, places in it, and the reports that point at those places."""
