#include "gps.h"

bool gps_healthy(const struct gps *gps, uint32_t now_ms, float timeout_s)
{
    return now_ms - gps->last_fix_ms < (uint32_t)(timeout_s * 1000);
}
