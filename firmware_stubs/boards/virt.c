/* An RV32 core with the memory map of QEMU's virt board: a 16550 UART, polled, and a 10 MHz
 * machine timer. The board has no watchdog. */
#include "fw_board.h"

#define UART_DATA (*(volatile uint8_t *)0x10000000U)
#define UART_FORMAT (*(volatile uint8_t *)0x10000003U)
#define UART_STATE (*(volatile uint8_t *)0x10000005U)
#define TIMER_LOW (*(volatile uint32_t *)0x0200BFF8U)

enum { UART_8N1 = 3, UART_RX_READY = 0x01, UART_TX_READY = 0x20, TIMER_COUNTS_PER_US = 10 };

void fw_board_start(void) { UART_FORMAT = UART_8N1; }

bool fw_uart_read(uint8_t *byte)
{
    if ((UART_STATE & UART_RX_READY) == 0U) {
        return false;
    }
    *byte = UART_DATA;
    return true;
}

void fw_uart_write(const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        while ((UART_STATE & UART_TX_READY) == 0U) {
        }
        UART_DATA = bytes[i];
    }
}

/* The timer's low word wraps in seven minutes, and the main loop asks far more often. */
uint32_t fw_board_microseconds(void)
{
    static uint32_t microseconds;
    microseconds += (TIMER_LOW - (microseconds * TIMER_COUNTS_PER_US)) / TIMER_COUNTS_PER_US;
    return microseconds;
}

void fw_board_feed_watchdog(void) {}

void fw_board_fail(void) {}
