"""The texts of conditions that several families have."""

from cases.messages import msg

UNLISTED_MIX = "the page does not list this mix of dtypes"
UNLISTED_FORM = "the page does not list this form of a call"
NOT_OFFERED = "the page does not offer these sizes and modes together"
EMPTY_INPUT = "an input is empty"
EMPTY_AXIS = "an axis other than the batch is empty"
LARGE_KERNEL = "the kernel is larger than the padded input"
WRONG_OUT_SHAPE = msg("{output} does not have the result's shape", output="out")
OUT_OF_REACH = msg("out's dtype cannot hold the arguments")


def misfit_text(name: str) -> str:
    return msg("the shape of {name} does not fit the other arguments", name=name)


def not_allowed_text(name: str) -> str:
    return msg("{name} has a value that is not allowed", name=name)
