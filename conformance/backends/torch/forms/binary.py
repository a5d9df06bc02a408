"""The arithmetic operators with two inputs, of which one may be a scalar."""

from conformance.backends.torch.form import with_in_place

FORMS = {
    **with_in_place("Add", "add", "{1}, alpha={2}"),
    **with_in_place("Adds", "add", "{1}, alpha={2}"),
}
