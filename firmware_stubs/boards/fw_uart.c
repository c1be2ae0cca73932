/* Frames over a board's UART. */
#include "fw_board.h"

/* Reads no more than a frame's length, so that endless junk never holds up the main loop. */
bool fw_board_receive(fw_frame_t *frame)
{
    static fw_serial_t decoder;
    uint8_t bytes[FW_SERIAL_BYTES];
    size_t count = 0;
    size_t at = 0;
    while ((count < sizeof bytes) && fw_uart_read(&bytes[count])) {
        count++;
        if (bytes[count - 1U] == 0U) {
            break; /* a frame ends here */
        }
    }
    return fw_serial_decode(&decoder, bytes, count, &at, frame);
}

void fw_board_send(const fw_frame_t *frame)
{
    uint8_t bytes[FW_SERIAL_BYTES];
    fw_serial_encode(frame, bytes);
    fw_uart_write(bytes, sizeof bytes);
}
