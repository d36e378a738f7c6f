"""Statistics, storage, figures and the report. Each needs only a `Result`."""
