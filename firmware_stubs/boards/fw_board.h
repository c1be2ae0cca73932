/* All that the firmware asks of a board. No hook is called from an interrupt. */
#ifndef FW_BOARD_H
#define FW_BOARD_H

#include "fw_frame.h"

/* Set up the clock, the link, the timer and the watchdog. The self-test comes next, and the
 * watchdog is first fed after it. */
void fw_board_start(void);

/* The next frame that has come, or false. May sleep for about 1 ms while there is none. */
bool fw_board_receive(fw_frame_t *frame);

/* Queue a frame, waiting for room if need be. Frames must leave in the order given. */
void fw_board_send(const fw_frame_t *frame);

/* A clock that wraps at 2^32. It times ticks, and tells when syncs have stopped. */
uint32_t fw_board_microseconds(void);

/* Called on every turn of the main loop. */
void fw_board_feed_watchdog(void);

/* The table was refused or failed its self-test, so the monitor will never answer. If this
 * returns, so does main. */
void fw_board_fail(void);

/* On a UART, write these two in place of fw_board_receive and fw_board_send, and link fw_uart.c.
 * Reading may sleep as receiving may. */
bool fw_uart_read(uint8_t *byte);
void fw_uart_write(const uint8_t *bytes, size_t count);

#endif
