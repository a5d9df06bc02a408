"""The comparisons, and the operators with three inputs."""

from conformance.backends.torch.form import with_in_place

FORMS = {
    **with_in_place("GtTensor", "gt", "{1}"),
}
