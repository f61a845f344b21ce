#include "gps.h"

float param_get(const char *name, float fallback);

bool arming_allowed(const struct gps *gps, uint32_t now_ms)
{
    return gps_healthy(gps, now_ms, param_get("GPS_TIMEOUT", 0.5f));
}
