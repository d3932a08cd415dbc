"""From a SOURCE to events and labels: recognising it, and reading what is not a public data set."""
