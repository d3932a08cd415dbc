"""The state of a worker's partitions, and its layout in the Faust table. It does no I/O."""
