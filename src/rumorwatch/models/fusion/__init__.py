"""The default detector: an expert on each source of evidence, weighed by how it does on unseen cascades."""
