"""What torch_npu launches for each torch function, and for its gradient. It follows op-plugin on Atlas A2."""

from cases.models.mapping.table import look_up
from cases.modules import modules_in

__all__ = ["look_up"]

modules_in(__name__)
