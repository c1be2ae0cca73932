/* What the engine and its operations know of each other. Not for callers. */
#ifndef FW_OPS_H
#define FW_OPS_H

#include "fw_fixed.h"

/* MISRA 15.5, whole core: a guard that returns early reads better than nested conditions, and no
 * function holds anything that it must release.
 * MISRA 5.7, whole core: cppcheck takes unnamed enums and structs for tags that repeat.
 * MISRA 10.4, whole core: cppcheck gives an unnamed enum's constant an enum type, where the
 * standard makes it signed, and misreads a comparison of two truth values. The compiler's
 * -Wconversion and -Wsign-conversion guard against real mixing.
 * MISRA 12.1, whole core: cppcheck misses the brackets around the arms of some conditionals, and
 * sizeof goes without. */

/* One bit for each opcode to build in. The linker drops the rest. */
#ifndef FW_OPS_BUILT
#define FW_OPS_BUILT 0xFFFFFFFFUL
#endif

/* One operation with its data in reach. `x`, `y` and `state` are NULL while it is being checked. */
typedef struct {
    const fw_op_t *op;
    const int32_t *params;
    const int16_t *weights;
    const int32_t *x;
    int32_t *y;
    int32_t *state; /* all zero after a reset */
    int32_t least;  /* the least input: a mark if any input is one */
} fw_call_t;

typedef struct {
    /* True only if `run` is then safe for every input. Inputs and outputs are at least one. */
    bool (*is_sound)(const fw_call_t *call);
    void (*run)(const fw_call_t *call);
    /* Otherwise a marked input skips `run`: the state freezes and the outputs take the mark. */
    bool sees_marks;
    /* The state is a record of consecutive ticks, and is cleared when a tick is missed. */
    bool needs_every_tick;
} fw_kind_t;

/* By opcode; NULL for one that this build leaves out. */
extern const fw_kind_t *const fw_kinds[FW_OPCODES];

extern const fw_kind_t fw_kind_delay;
extern const fw_kind_t fw_kind_lowpass;
extern const fw_kind_t fw_kind_median;
extern const fw_kind_t fw_kind_unchanged;
extern const fw_kind_t fw_kind_affine;
extern const fw_kind_t fw_kind_network;
extern const fw_kind_t fw_kind_curve;
extern const fw_kind_t fw_kind_membership;
extern const fw_kind_t fw_kind_rules;
extern const fw_kind_t fw_kind_guard;
extern const fw_kind_t fw_kind_cusum;
extern const fw_kind_t fw_kind_check;
extern const fw_kind_t fw_kind_window;
extern const fw_kind_t fw_kind_logic;
extern const fw_kind_t fw_kind_episodes;
extern const fw_kind_t fw_kind_rank;
extern const fw_kind_t fw_kind_norm;
extern const fw_kind_t fw_kind_ratio;
extern const fw_kind_t fw_kind_log;
extern const fw_kind_t fw_kind_hold;
extern const fw_kind_t fw_kind_settle;
extern const fw_kind_t fw_kind_kalman;
extern const fw_kind_t fw_kind_pole;
extern const fw_kind_t fw_kind_product;

static inline bool fw_has_shape(const fw_op_t *op, uint32_t inputs, uint32_t outputs,
                                uint64_t param_count, uint32_t state_words)
{
    return (op->inputs == inputs) && (op->outputs == outputs) &&
           (op->param_count == param_count) && (op->state_words == state_words);
}

/* A row is a shift, a bias and `count` weights: round(weights . x / 2^shift) + bias. */
enum { FW_ROW_SHIFT, FW_ROW_BIAS, FW_ROW_WEIGHTS };

/* True if the row's sum fits 63 bits for every input. */
bool fw_row_is_sound(const int32_t *row, uint32_t count);

static inline int32_t fw_row(const int32_t *row, const int32_t *x, uint32_t count)
{
    int64_t sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        sum += (int64_t)row[FW_ROW_WEIGHTS + i] * x[i];
    }
    return fw_saturate(fw_round_shift(sum, row[FW_ROW_SHIFT]) + row[FW_ROW_BIAS]);
}

#endif
