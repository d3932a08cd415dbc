"""Cross-validation: tasks, splits, figures with their controls, and the Kernel of Truth's studies."""
