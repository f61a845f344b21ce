#include "gps.h"

bool arming_allowed(const struct gps *gps, uint32_t now_ms)
{
    return gps_healthy(gps, now_ms, 500);
}
