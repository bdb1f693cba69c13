"""The options `--set` and `--save`, and the writers of the files that `--save` makes."""
