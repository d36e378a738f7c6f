"""Files, catalogues and partitions, turned into a graph and its agents' data."""
