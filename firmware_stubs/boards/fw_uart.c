/* Frames over a board's UART. */
#include "fw_board.h"

/* Reads no more than a frame's length, so that endless junk never holds up the main loop. */
bool fw_board_receive(fw_frame_t *frame)
{
    static fw_serial_t decoder;
    uint8_t byte;
    for (uint32_t i = 0; (i < (uint32_t)FW_SERIAL_BYTES) && fw_uart_read(&byte); i++) {
        size_t at = 0;
        if (fw_serial_decode(&decoder, &byte, 1, &at, frame)) {
            return true;
        }
    }
    return false;
}

void fw_board_send(const fw_frame_t *frame)
{
    uint8_t bytes[FW_SERIAL_BYTES];
    fw_serial_encode(frame, bytes);
    fw_uart_write(bytes, sizeof bytes);
}
