"""Speed beside the peers. Each figure is a ratio from one run, with the two sides taking turns."""
