/* Arm's MPS2 board at 25 MHz, as QEMU's mps2-an386 models it. The link is UART 0.
 * Interrupts stay masked and serve only to end a sleep, so no handler ever takes stack. */
#include "fw_board.h"

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define UART_DATA REGISTER(0x40004000U)
#define UART_STATE REGISTER(0x40004004U)
#define UART_CONTROL REGISTER(0x40004008U)
#define UART_CLEAR REGISTER(0x4000400CU)
#define UART_DIVIDER REGISTER(0x40004010U)
#define WATCHDOG_LOAD REGISTER(0x40008000U)
#define WATCHDOG_CONTROL REGISTER(0x40008008U)
#define WATCHDOG_CLEAR REGISTER(0x4000800CU)
#define COUNTER REGISTER(0x40028018U)
#define COUNTER_PRESCALE REGISTER(0x4002801CU)
#define SYSTICK_CONTROL REGISTER(0xE000E010U)
#define SYSTICK_RELOAD REGISTER(0xE000E014U)
#define NVIC_ENABLE REGISTER(0xE000E100U)
#define NVIC_UNPEND REGISTER(0xE000E280U)
#define SYSTEM_INTERRUPTS REGISTER(0xE000ED04U)

enum { CLOCK_HZ = 25000000, BAUD = 115200, WAKES_PER_S = 1000, WATCHDOG_S = 30 };
enum { UART_TX_FULL = 1, UART_RX_FULL = 2 };
enum { UART_TX_ON = 1, UART_RX_ON = 2, UART_RX_INTERRUPTS = 8, UART_RX_IRQ_BIT = 1 };
enum { WATCHDOG_RESETS = 3, SYSTICK_INTERRUPTS = 7, SYSTICK_UNPEND = 1 << 25 };

void fw_board_start(void)
{
    __asm__ volatile("cpsid i");
    UART_DIVIDER = CLOCK_HZ / BAUD;
    UART_CONTROL = UART_TX_ON | UART_RX_ON | UART_RX_INTERRUPTS;
    NVIC_ENABLE = UART_RX_IRQ_BIT;
    COUNTER_PRESCALE = (CLOCK_HZ / 1000000) - 1;
    SYSTICK_RELOAD = (CLOCK_HZ / WAKES_PER_S) - 1;
    SYSTICK_CONTROL = SYSTICK_INTERRUPTS;
    WATCHDOG_LOAD = WATCHDOG_S * CLOCK_HZ;
    WATCHDOG_CONTROL = WATCHDOG_RESETS;
}

static bool has_byte(void) { return (UART_STATE & UART_RX_FULL) != 0U; }

bool fw_uart_read(uint8_t *byte)
{
    if (!has_byte()) {
        /* A byte that comes after the test leaves its interrupt pending, which ends the sleep. */
        __asm__ volatile("wfi");
        UART_CLEAR = UART_RX_FULL;
        NVIC_UNPEND = UART_RX_IRQ_BIT;
        SYSTEM_INTERRUPTS = SYSTICK_UNPEND;
        if (!has_byte()) {
            return false;
        }
    }
    *byte = (uint8_t)UART_DATA;
    return true;
}

void fw_uart_write(const uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        while ((UART_STATE & UART_TX_FULL) != 0U) {
        }
        UART_DATA = bytes[i];
    }
}

uint32_t fw_board_microseconds(void) { return COUNTER; }

void fw_board_feed_watchdog(void) { WATCHDOG_CLEAR = 1; }

void fw_board_fail(void) { UART_CONTROL = 0; }
