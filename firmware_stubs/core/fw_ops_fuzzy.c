/* Sugeno inference. Memberships travel as costs, -log2(membership) in Q20, so a rule's product
 * is a sum and nothing underflows however far the input lies from every rule. */
#include "fw_ops.h"

/* MISRA 10.1: the one signed value shifted is 1.
 * MISRA 11.8: no const is lost; cppcheck takes a const call's state to be const as well. */

/* z = (x - centre) * gain / 2^shift, in Q20. With no power the cost is z^2, a Gaussian.
 * Otherwise it is log2(1 + |z|^power), a generalised bell; the power is in Q20. */
enum { SET_CENTRE, SET_GAIN, SET_SHIFT, SET_POWER, SET_STRIDE };

static bool membership_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    bool sound = fw_has_shape(op, op->inputs, op->inputs, (uint32_t)SET_STRIDE * op->inputs, 0);
    for (uint32_t i = 0; sound && (i < op->inputs); i++) {
        const int32_t *set = &call->params[i * SET_STRIDE];
        sound = fw_is_shift(set[SET_SHIFT]) && (fw_abs(set[SET_GAIN]) <= FW_Q30) &&
                (set[SET_POWER] >= 0);
    }
    return sound;
}

static int64_t bell_cost(int32_t z, int32_t power)
{
    if (z == 0) {
        return 0;
    }
    const int64_t log_z = (int64_t)fw_log2((uint32_t)fw_abs(z)) - (20 * FW_Q20);
    const int64_t t = fw_round_shift(log_z * power, 20);
    /* log2(1 + 2^t) = max(t, 0) + log2(1 + 2^-|t|) */
    const uint32_t one_plus = (uint32_t)FW_Q30 + (uint32_t)fw_exp2_negative(fw_abs(t));
    return ((t > 0) ? t : 0) + fw_log2(one_plus) - (30 * FW_Q20);
}

static void membership_run(const fw_call_t *call)
{
    for (uint32_t i = 0; i < call->op->inputs; i++) {
        const int32_t *set = &call->params[i * SET_STRIDE];
        const int64_t distance = (int64_t)call->x[i] - set[SET_CENTRE];
        const int32_t z = fw_saturate(fw_round_shift(distance * set[SET_GAIN], set[SET_SHIFT]));
        call->y[i] = fw_saturate((set[SET_POWER] == 0) ? fw_round_shift((int64_t)z * z, 20)
                                                       : bell_cost(z, set[SET_POWER]));
    }
}

const fw_kind_t fw_kind_membership = {membership_is_sound, membership_run, false, false};

/* Inputs: the variables, then the costs. Weights: for each rule, the input numbers of its costs.
 * Parameters: the two sizes below, then for each value and rule a row over the variables.
 * Outputs: the values, then the number of the strongest rule. State: one word a rule. */
enum { RULES_VARIABLES, RULES_TERMS, RULES_ROWS };

static bool rules_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    if ((op->param_count < (uint32_t)RULES_ROWS) || (op->state_words == 0U)) {
        return false;
    }
    const uint32_t variables = (uint32_t)call->params[RULES_VARIABLES];
    const uint32_t terms = (uint32_t)call->params[RULES_TERMS];
    const uint32_t rows = ((uint32_t)op->outputs - 1U) * op->state_words;
    const uint32_t stride = (uint32_t)FW_ROW_WEIGHTS + variables;
    bool sound = (variables <= op->inputs) && (terms <= op->inputs) &&
                 (op->weight_count == (terms * op->state_words)) &&
                 (op->param_count == (RULES_ROWS + ((uint64_t)rows * stride)));
    for (uint32_t i = 0; sound && (i < op->weight_count); i++) {
        sound = (call->weights[i] >= 0) && (call->weights[i] < (int32_t)op->inputs);
    }
    for (uint32_t i = 0; sound && (i < rows); i++) {
        sound = fw_row_is_sound(&call->params[RULES_ROWS + (i * stride)], variables);
    }
    return sound;
}

/* Leave each rule's cost in the state, and return the cheapest rule. */
static uint32_t cost_rules(const fw_call_t *call)
{
    const uint32_t terms = (uint32_t)call->params[RULES_TERMS];
    uint32_t strongest = 0;
    for (uint32_t rule = 0; rule < call->op->state_words; rule++) {
        int64_t cost = 0;
        for (uint32_t i = 0; i < terms; i++) {
            cost += call->x[call->weights[(rule * terms) + i]];
        }
        call->state[rule] = fw_saturate(cost);
        strongest = (call->state[rule] < call->state[strongest]) ? rule : strongest;
    }
    return strongest;
}

/* Turn the costs into firing strengths in Q30 that add up to one. */
static void share_out(int32_t *rules, uint32_t count, int32_t least_cost)
{
    int64_t total = 0;
    for (uint32_t rule = 0; rule < count; rule++) {
        rules[rule] = fw_exp2_negative((int64_t)rules[rule] - least_cost);
        total += rules[rule];
    }
    /* The strongest rule alone brings the total to 2^30. */
    const int64_t reciprocal = ((int64_t)1 << 61) / fw_clamp(total, FW_Q30, INT64_MAX);
    for (uint32_t rule = 0; rule < count; rule++) {
        rules[rule] = (int32_t)fw_round_shift(rules[rule] * reciprocal, 31);
    }
}

static void rules_run(const fw_call_t *call)
{
    const uint32_t rules = call->op->state_words;
    const uint32_t values = (uint32_t)call->op->outputs - 1U;
    const uint32_t variables = (uint32_t)call->params[RULES_VARIABLES];
    const uint32_t strongest = cost_rules(call);
    const int32_t *row = &call->params[RULES_ROWS];
    share_out(call->state, rules, call->state[strongest]);
    for (uint32_t j = 0; j < values; j++) {
        int64_t sum = 0;
        for (uint32_t rule = 0; rule < rules; rule++) {
            sum += (int64_t)call->state[rule] * fw_row(row, call->x, variables);
            row = &row[FW_ROW_WEIGHTS + variables];
        }
        call->y[j] = fw_saturate(fw_round_shift(sum, 30));
    }
    call->y[values] = (int32_t)strongest;
}

const fw_kind_t fw_kind_rules = {rules_is_sound, rules_run, false, false};
