"""Conditions for the deviations of the family linear-algebra."""

from cases.abi.call import Call
from cases.abi.products import Target


def lacks_only_the_copy(call: Call, target: Target) -> bool:
    return [name for name, each in call.args.items() if each is None] == ["mOut"]
