"""The records of the family index."""

from cases.operators import index_embedding, index_gather, index_repeat, index_scatter, index_slices

RECORDS = [
    record
    for module in (index_gather, index_scatter, index_slices, index_embedding, index_repeat)
    for record in module.RECORDS
]
