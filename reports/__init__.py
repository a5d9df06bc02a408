"""What people read: the run folder's records, tables, pages, and the comparison of runs."""
