"""Where batches of trials run."""
