"""The default detector, `fused`: base learners on each source of evidence, combined by stacking."""
