"""Live feeds: from a platform's stream to the events topic. `pipeline.Pipeline.process` has the commit order."""
