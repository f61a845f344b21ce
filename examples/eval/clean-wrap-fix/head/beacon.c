#include <stdbool.h>
#include <stdint.h>

bool beacon_due(uint32_t now_ms, uint32_t sent_ms)
{
    return now_ms - sent_ms >= 1000u;
}
