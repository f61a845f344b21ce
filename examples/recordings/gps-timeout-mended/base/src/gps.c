#include "gps.h"

bool gps_healthy(const struct gps *gps, uint32_t now_ms, uint32_t timeout_ms)
{
    return now_ms - gps->last_fix_ms < timeout_ms;
}
