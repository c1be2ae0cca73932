/* Just enough of IEEE 754 binary64, in integers, to scale a bus signal as a ground tool does.
 *
 * Every result has 53 significant bits, rounded to the nearest with ties to even. The exponent
 * never overflows, so only the final conversion to binary32 can. */
#ifndef FW_REAL_H
#define FW_REAL_H

#include <stdbool.h>
#include <stdint.h>

/* magnitude * 2^exponent. A magnitude is zero, or has its leading one at bit 62. */
typedef struct {
    uint64_t magnitude;
    int16_t exponent;
    bool negative;
    bool finite;
} fw_real_t;

void fw_real_from_integer(fw_real_t *x, uint64_t magnitude, bool negative);

/* `width` is 32 or 64. */
void fw_real_from_ieee(fw_real_t *x, uint64_t bits, uint32_t width);

/* Each leaves its result in `x`. */
void fw_real_multiply(fw_real_t *x, const fw_real_t *y);
void fw_real_add(fw_real_t *x, const fw_real_t *y);

/* Infinity if `x` is too large, or came of a NaN or an infinity. */
uint32_t fw_real_to_binary32(const fw_real_t *x);

#endif
