/* The two halves of a vector's length. */
#include "fw_norm.h"

int64_t fw_sum_of_squares(const int32_t *x, uint32_t count)
{
    int64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum = fw_clamp(sum + ((int64_t)x[i] * x[i]), 0, (int64_t)FW_MAX * FW_MAX);
    }
    return sum;
}

int32_t fw_square_root(int64_t x)
{
    uint64_t rest = (uint64_t)x;
    uint64_t root = 0;
    for (uint64_t bit = (uint64_t)1 << 60; bit != 0U; bit >>= 2) {
        if (bit <= (uint64_t)x) {
            const uint64_t trial = root + bit;
            const uint64_t taken = (rest >= trial) ? UINT64_MAX : 0U;
            rest -= trial & taken;
            root = (root >> 1) + (bit & taken);
        }
    }
    return (int32_t)root;
}
