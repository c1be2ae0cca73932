/* A POSIX process whose serial line is its standard input and output. It ends when the input does.
 *
 *     stty -F /dev/ttyUSB0 raw -echo 115200 && build/posix <>/dev/ttyUSB0 >&0 */
#define _POSIX_C_SOURCE 200809L

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "fw_board.h"

enum { SLEEP_MS = 1 };

static void lose_link(void)
{
    perror("The link is lost");
    exit(EXIT_FAILURE);
}

void fw_board_start(void) { (void)setvbuf(stdout, NULL, _IOFBF, BUFSIZ); }

bool fw_uart_read(uint8_t *byte)
{
    static uint8_t buffer[4096];
    static ssize_t at, length;
    if (fflush(stdout) != 0) {
        lose_link();
    }
    if (at == length) {
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&input, 1, SLEEP_MS) <= 0) {
            return false;
        }
        at = 0;
        length = read(STDIN_FILENO, buffer, sizeof buffer);
        if (length < 0) {
            lose_link();
        }
        if (length == 0) {
            exit(EXIT_SUCCESS);
        }
    }
    *byte = buffer[at++];
    return true;
}

/* A reply leaves in one piece, at the next read. */
void fw_uart_write(const uint8_t *bytes, size_t count) { (void)fwrite(bytes, 1, count, stdout); }

uint32_t fw_board_microseconds(void)
{
    struct timespec now;
    (void)clock_gettime(CLOCK_MONOTONIC, &now);
    return ((uint32_t)now.tv_sec * 1000000U) + (uint32_t)(now.tv_nsec / 1000);
}

void fw_board_feed_watchdog(void) {}

void fw_board_fail(void) { (void)fputs("The table is damaged, or fails its self-test.\n", stderr); }
