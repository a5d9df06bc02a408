"""MPFR, through gmpy2, as an independent source of truth."""

import gmpy2


def mpfr_format(fmt):
    return gmpy2.context(
        precision=fmt.precision, emax=fmt.emax + 1, emin=fmt.emin - fmt.precision + 2, subnormalize=True
    )
