#include <stdbool.h>
#include <stdint.h>

#define TIMEOUT_MS 500u

/* Both times come from a 32-bit millisecond counter. */
bool link_lost(uint32_t now_ms, uint32_t last_packet_ms)
{
    return now_ms - last_packet_ms > TIMEOUT_MS;
}
