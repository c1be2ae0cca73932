/* The main loop. Each sync frame runs one tick, exactly as in faultwing-onboard. */
#include "fw_board.h"
#include "fw_link.h"
#include "monitor.h"

#define LONGEST_TIMED_US (UINT32_MAX / 1000U)

static void send_reply(fw_link_t *link)
{
    fw_frame_t frame;
    while (fw_link_reply(link, &frame)) {
        fw_board_send(&frame);
    }
}

static void serve(fw_link_t *link)
{
    uint32_t synced_at_us = fw_board_microseconds();
    for (;;) {
        fw_frame_t frame = {0};
        const bool heard = fw_board_receive(&frame);
        const uint32_t now_us = fw_board_microseconds();
        if (heard && (fw_link_receive(link, &frame) == FW_REPLY_TICK)) {
            const uint32_t took_us = fw_board_microseconds() - now_us;
            fw_link_elapsed(link, (took_us < LONGEST_TIMED_US) ? (took_us * 1000U) : UINT32_MAX);
            synced_at_us = now_us;
        }
        send_reply(link);
        if ((now_us - synced_at_us) >= MONITOR_SILENCE_US) {
            synced_at_us = now_us;
            fw_link_silence(link);
            send_reply(link);
        }
        fw_board_feed_watchdog();
    }
}

int main(void)
{
    static monitor_t monitor;
    static fw_link_t link;
    static uint16_t counters[MONITOR_CHANNELS];

    fw_board_start();
    if (monitor_start(&monitor) &&
        (fw_link_open(&link, &monitor.engine, counters, MONITOR_CHANNELS) == FW_OK)) {
        serve(&link);
    }
    fw_board_fail();
    return 1;
}
