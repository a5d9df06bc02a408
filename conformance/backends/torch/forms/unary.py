"""The operators with one input."""

from conformance.backends.torch.form import with_in_place

FORMS = {
    **with_in_place("Sin", "sin"),
}
