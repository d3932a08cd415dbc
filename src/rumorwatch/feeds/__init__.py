"""Live feeds: from a platform's stream to the events topic. `pipeline.Pipeline.pass_on` has the commit order."""
