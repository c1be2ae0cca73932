/* Your board. Fill in each hook; boards/fw_board.h has their contracts, and boards/mps2.c is a
 * worked example. `faultwing firmware` never writes over this file, or over my_board.ld. */
#include "fw_board.h"

/* 1 for CAN, 0 for a UART. */
#ifndef LINK_IS_CAN
#define LINK_IS_CAN 0
#endif

void fw_board_start(void)
{
    /* Start the clocks, a microsecond timer, and the UART (8N1) or the CAN controller.
     * Start the watchdog, with time for the self-test: MONITOR_SELF_TEST_TICKS ticks. */
}

#if LINK_IS_CAN

bool fw_board_receive(fw_frame_t *frame)
{
    /* If a data frame is waiting, fill in its id (see fw_frame_t), length and data; return true.
     * A tick's samples come in a burst, so queue them in the receive interrupt. */
    (void)frame;
    return false;
}

void fw_board_send(const fw_frame_t *frame)
{
    /* Wait for a free mailbox, and send the 8 bytes under the 11-bit identifier. */
    (void)frame;
}

#else

#include "fw_uart.c"

bool fw_uart_read(uint8_t *byte)
{
    /* If a byte is waiting, store it and return true. Bytes go on coming while a tick runs, so
     * collect them by interrupt or DMA, with room for 12 for each channel and for the sync. */
    (void)byte;
    return false;
}

void fw_uart_write(const uint8_t *bytes, size_t count)
{
    /* Send the bytes, or queue them. */
    (void)bytes;
    (void)count;
}

#endif

uint32_t fw_board_microseconds(void)
{
    /* Return the timer's count. */
    return 0;
}

void fw_board_feed_watchdog(void)
{
    /* Restart the watchdog. */
}

void fw_board_fail(void)
{
    /* Show that the unit is out of service, with a lamp or a discrete output. */
}
