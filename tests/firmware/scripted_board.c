/* A board whose clock wraps and stalls on cue, and on which syncs never stop coming.
 * It prints each tick's number and the second in which it ran. */
#include <stdio.h>
#include <stdlib.h>

#include "fw_board.h"
#include "fw_link.h"

enum { BASE_ID = 0x400 };

static const uint32_t script_ms[] = {0,    0,    500,  1000,  1999,  2000,  4500,
                                     4500, 4500, 5000, 20400, 20900, 21000, 21001};
static size_t turn;

void fw_board_start(void) {}

bool fw_board_receive(fw_frame_t *frame)
{
    const fw_payload_t sync = {1000, (uint8_t)turn, 0};
    fw_frame_seal(frame, BASE_ID + FW_ID_SYNC, FW_ID_SYNC, &sync);
    return true;
}

void fw_board_send(const fw_frame_t *frame)
{
    fw_payload_t payload;
    if ((frame->id == (BASE_ID + FW_ID_TICK)) && fw_frame_open(frame, FW_ID_TICK, &payload)) {
        printf("%u %u\n", (unsigned)payload.word, (unsigned)(script_ms[turn] / 1000U));
    }
}

uint32_t fw_board_microseconds(void) { return (script_ms[turn] * 1000U) - 1500000U; }

void fw_board_feed_watchdog(void)
{
    if (++turn == (sizeof script_ms / sizeof script_ms[0])) {
        exit(EXIT_SUCCESS);
    }
}

void fw_board_fail(void) {}
