"""Pictures of a `Result`."""
