"""How geometry's loops are compiled. The cache on disk sees edits only to a loop's own file."""

from numba import njit

compiled = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
