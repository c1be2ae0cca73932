/* From tests to a diagnosis: truth table, episodes and ranking.
 * A signal is true above zero, false otherwise, and unknown while it is a mark. */
#include "fw_ops.h"

/* Each output is an OR of clauses, and each clause an AND of conditions low <= x <= high.
 * Parameters: low and high for each input. Weights: +(1 + input) asks that its condition hold,
 * -(1 + input) that it not; LOGIC_OR ends a clause, and LOGIC_END ends a clause and an output.
 * An output that unknown inputs leave open takes their mark. */
enum { LOGIC_OR = 0, LOGIC_END = INT16_MIN };

static bool logic_is_sound(const fw_call_t *call)
{
    const fw_op_t *op = call->op;
    uint32_t ends = 0;
    bool sound = fw_has_shape(op, op->inputs, op->outputs, 2U * (uint32_t)op->inputs, 0);
    for (uint32_t i = 0; sound && (i < op->weight_count); i++) {
        ends += (call->weights[i] == LOGIC_END) ? 1U : 0U;
        sound = (call->weights[i] == LOGIC_END) ||
                (fw_abs(call->weights[i]) <= (int64_t)op->inputs);
    }
    return sound && (ends == op->outputs);
}

static int32_t condition(const fw_call_t *call, int32_t literal)
{
    const int32_t input = ((literal < 0) ? -literal : literal) - 1;
    const int32_t x = call->x[input];
    const bool holds = (x >= call->params[2 * input]) && (x <= call->params[(2 * input) + 1]);
    const int32_t truth = (holds == (literal > 0)) ? 1 : 0;
    return fw_is_mark(x) ? x : truth;
}

/* AND if `decisive` is 0, OR if it is 1. Short of that value the lesser wins: any mark. */
static int32_t combine(int32_t left, int32_t right, int32_t decisive)
{
    const int32_t lesser = (left < right) ? left : right;
    return ((left == decisive) || (right == decisive)) ? decisive : lesser;
}

static void logic_run(const fw_call_t *call)
{
    uint32_t output = 0;
    int32_t any = 0;
    int32_t all = 1;
    for (uint32_t i = 0; i < call->op->weight_count; i++) {
        const int32_t word = call->weights[i];
        if ((word != LOGIC_OR) && (word != LOGIC_END)) {
            all = (all == 0) ? 0 : combine(all, condition(call, word), 0);
        } else {
            any = combine(any, all, 1);
            all = 1;
        }
        if (word == LOGIC_END) {
            call->y[output] = any;
            output++;
            any = 0;
        }
    }
}

const fw_kind_t fw_kind_logic = {logic_is_sound, logic_run, true, false};

/* Debounces each input, and remembers it for a while after it clears. One that comes back in that
 * time is intermittent, and stays so until it has been absent for that long.
 * Outputs: for each input, steady and intermittent; FW_MAX if so, which outranks any score. */
enum { EPISODE_PERSISTENCE, EPISODE_MEMORY, EPISODE_PARAMS };
enum { AT_PHASE, AT_DISAGREED, AT_ABSENT, EPISODE_STATE };
enum { QUIET, STEADY, REMEMBERED, BACK, AWAY };

static bool episodes_is_sound(const fw_call_t *call)
{
    const uint32_t inputs = call->op->inputs;
    return fw_has_shape(call->op, inputs, 2U * inputs, EPISODE_PARAMS, EPISODE_STATE * inputs);
}

static void episode_step(const int32_t *params, int32_t *state, bool seen)
{
    static const int8_t flipped[AWAY + 1] = {
        [QUIET] = STEADY, [STEADY] = REMEMBERED, [REMEMBERED] = BACK, [BACK] = AWAY, [AWAY] = BACK};
    const bool present = (state[AT_PHASE] == STEADY) || (state[AT_PHASE] == BACK);
    state[AT_DISAGREED] = (seen != present) ? (state[AT_DISAGREED] + 1) : 0;
    state[AT_ABSENT] = present ? 0 : fw_saturate((int64_t)state[AT_ABSENT] + 1);
    if (state[AT_ABSENT] > params[EPISODE_MEMORY]) {
        state[AT_PHASE] = QUIET;
    }
    if ((seen != present) && (state[AT_DISAGREED] >= params[EPISODE_PERSISTENCE])) {
        state[AT_PHASE] = flipped[state[AT_PHASE]];
        state[AT_DISAGREED] = 0;
    }
}

static void episodes_run(const fw_call_t *call)
{
    for (uint32_t i = 0; i < call->op->inputs; i++) {
        int32_t *state = &call->state[i * EPISODE_STATE];
        const int32_t x = call->x[i];
        const int32_t otherwise = fw_is_mark(x) ? x : 0;
        if (!fw_is_mark(x)) {
            episode_step(call->params, state, x > 0);
        }
        call->y[2U * i] = (state[AT_PHASE] == STEADY) ? FW_MAX : otherwise;
        call->y[(2U * i) + 1U] = (state[AT_PHASE] >= BACK) ? FW_MAX : otherwise;
    }
}

const fw_kind_t fw_kind_episodes = {episodes_is_sound, episodes_run, true, false};

/* Outputs: 1 + the number of each input above zero, largest first and ties in order; then zeros. */
static bool rank_is_sound(const fw_call_t *call)
{
    return fw_has_shape(call->op, call->op->inputs, call->op->outputs, 0, 0);
}

/* The best input of those that come after `last` in the ranking, counting from one. */
static uint32_t next_best(const fw_call_t *call, uint32_t last)
{
    const int32_t ceiling = (last == 0U) ? INT32_MAX : call->x[last - 1U];
    uint32_t best = 0;
    int32_t best_score = 0;
    for (uint32_t i = 1; i <= call->op->inputs; i++) {
        const int32_t score = call->x[i - 1U];
        if ((score > best_score) && ((score < ceiling) || ((score == ceiling) && (i > last)))) {
            best = i;
            best_score = score;
        }
    }
    return best;
}

static void rank_run(const fw_call_t *call)
{
    uint32_t last = 0;
    for (uint32_t j = 0; j < call->op->outputs; j++) {
        last = ((j == 0U) || (last != 0U)) ? next_best(call, last) : 0U;
        call->y[j] = (int32_t)last;
    }
}

const fw_kind_t fw_kind_rank = {rank_is_sound, rank_run, true, false};
