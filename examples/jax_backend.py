"""A plug-in that tests JAX: aclnn-conform accuracy --backend jax_backend:JaxBackend

On a CPU, XLA replaces subnormals by zero, which fails with the cause subnormal-lost. To accept
that, add --waivers jax_waivers.toml. The report still lists it, and any other error still fails.
"""

import jax
import jax.numpy as jnp
import numpy as np

from conformance import Backend, Call, Description, Outcome

jax.config.update("jax_enable_x64", True)
FUNCTIONS = {
    "aclnnExpm1": jnp.expm1,
    "aclnnLog1p": jnp.log1p,
    "aclnnExp2": jnp.exp2,
    "aclnnSin": jnp.sin,
    "aclnnTanh": jnp.tanh,
}


class JaxBackend(Backend):
    def describe(self) -> Description:
        dtypes = ("float16", "bfloat16", "float32", "float64")
        versions = {"jax": jax.__version__, "device": jax.default_backend()}
        return Description("jax", aclnn=False, dtypes=dtypes, versions=versions)

    def run(self, call: Call) -> Outcome:
        if call.api not in FUNCTIONS:
            return Outcome(skipped="the plug-in has no such operator")
        # JAX compiles once for each shape, so the input is made flat and padded to a power of two.
        x = call.input.view()
        result = FUNCTIONS[call.api](np.resize(x, 1 << x.size.bit_length()))
        with np.errstate(all="ignore"):
            call.output.view()[...] = np.asarray(result)[: x.size].reshape(x.shape)
        return Outcome()
