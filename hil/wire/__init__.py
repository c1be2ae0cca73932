"""CAN and UART in virtual time, and the bounds that they never exceed. Times are nanoseconds."""

from hil.wire.can_bus import CanBus
from hil.wire.frames import BitTiming, Delivery, Message, Stream, Wire
from hil.wire.response import bus_load, response_times
from hil.wire.uart import Uart

__all__ = [
    "BitTiming",
    "CanBus",
    "Delivery",
    "Message",
    "Stream",
    "Uart",
    "Wire",
    "bus_load",
    "response_times",
]
