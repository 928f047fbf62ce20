import numba


@numba.njit(parallel=True)
def crossings(signal):
    count = 0
    for i in numba.prange(len(signal) - 1):
        count += signal[i] < 0 <= signal[i + 1]
    return count
