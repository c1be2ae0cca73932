/* The operations in this build. */
#include "fw_ops.h"

/* MISRA 10.1: an opcode, which is below 32, is a bit's number. */

#define BUILT(opcode, kind) [opcode] = ((((FW_OPS_BUILT) >> (opcode)) & 1U) != 0U) ? &(kind) : NULL

const fw_kind_t *const fw_kinds[FW_OPCODES] = {
    BUILT(FW_OP_DELAY, fw_kind_delay),
    BUILT(FW_OP_LOWPASS, fw_kind_lowpass),
    BUILT(FW_OP_MEDIAN, fw_kind_median),
    BUILT(FW_OP_UNCHANGED, fw_kind_unchanged),
    BUILT(FW_OP_AFFINE, fw_kind_affine),
    BUILT(FW_OP_NETWORK, fw_kind_network),
    BUILT(FW_OP_CURVE, fw_kind_curve),
    BUILT(FW_OP_MEMBERSHIP, fw_kind_membership),
    BUILT(FW_OP_RULES, fw_kind_rules),
    BUILT(FW_OP_GUARD, fw_kind_guard),
    BUILT(FW_OP_CUSUM, fw_kind_cusum),
    BUILT(FW_OP_CHECK, fw_kind_check),
    BUILT(FW_OP_WINDOW, fw_kind_window),
    BUILT(FW_OP_LOGIC, fw_kind_logic),
    BUILT(FW_OP_EPISODES, fw_kind_episodes),
    BUILT(FW_OP_RANK, fw_kind_rank),
    BUILT(FW_OP_NORM, fw_kind_norm),
    BUILT(FW_OP_RATIO, fw_kind_ratio),
    BUILT(FW_OP_LOG, fw_kind_log),
    BUILT(FW_OP_HOLD, fw_kind_hold),
    BUILT(FW_OP_SETTLE, fw_kind_settle),
    BUILT(FW_OP_KALMAN, fw_kind_kalman),
    BUILT(FW_OP_POLE, fw_kind_pole),
    BUILT(FW_OP_PRODUCT, fw_kind_product),
};
