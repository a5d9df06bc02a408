"""What follows from a run's records: findings, tables, the verdict and comparisons."""
