/* The two halves of a vector's length. */
#ifndef FW_NORM_H
#define FW_NORM_H

#include "fw_fixed.h"

/* Saturates at FW_MAX squared. No input may be a mark. */
int64_t fw_sum_of_squares(const int32_t *x, uint32_t count);

/* Rounded down, for 0 <= x < 2^62. */
int32_t fw_square_root(int64_t x);

#endif
